"""Waiting for the sandbox to settle."""

import time
from collections.abc import Callable
from typing import TypeVar

from kube_teardown.errors import TeardownError

T = TypeVar("T")


def until(probe: Callable[[], T | None], what: str, seconds: float = 60, pause: float = 0.005) -> T:
    """The probe's first true result. `pause` is the first pause between two tries; short ones grow."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TeardownError(f"the sandbox waited {seconds:g}s in vain for {what}")
        time.sleep(pause)
        pause = max(pause, min(0.05, pause * 1.5))
    return result
