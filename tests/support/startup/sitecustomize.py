"""Runs at the start of every Python process that a test starts, and makes it take less CPU time.

Prefect starts an interpreter for each flow run, so this is the only way to reach those.
"""

import atexit
import gc
import ssl

_create_default_context = ssl.create_default_context


def _with_a_cheap_curve(*args, **options):
    """Some systems prefer P-384. Every watch is a handshake, and on that curve they take a sixth of a teardown."""
    context = _create_default_context(*args, **options)
    context.set_ecdh_curve("prime256v1")
    return context


ssl.create_default_context = _with_a_cheap_curve
# As `kube_teardown.heap` does. A test of the packaging must be able to import another copy of that package.
gc.set_threshold(100_000, 10, 10)
atexit.register(gc.freeze)
