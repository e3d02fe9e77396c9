"""Memory settings, only for a process of our own: a library must leave these to its caller."""

import atexit
import gc
from contextlib import suppress

_M_ARENA_MAX = -8


def collect_rarely() -> None:
    """Makes Python's collector run less often. By default it takes a fifth of the time in which Prefect loads."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # Spares the last collections, of a heap that is about to go anyway.


def share_among_threads() -> None:
    """Makes glibc keep one pool of memory. With one for each thread, each holds on to the largest page it parsed."""
    with suppress(ImportError, OSError, AttributeError):  # A Python with no ctypes, or another C library.
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
