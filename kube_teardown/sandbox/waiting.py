"""Waiting for the sandbox to settle."""

import time
from collections.abc import Callable
from typing import TypeVar

from kube_teardown.errors import TeardownError

T = TypeVar("T")


def until(probe: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TeardownError(f"the sandbox waited {seconds:g}s in vain for {what}")
        time.sleep(pause)
        pause = min(0.05, pause * 1.5)
    return result
