"""Python's collector, tuned for processes that load Prefect: by default it takes a fifth of their start."""

import atexit
import gc


def collect_rarely() -> None:
    """Makes the collector run less often. Only for a process of our own: a library must leave this to its caller."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # Spares the last collections, of a heap that is about to go anyway.
