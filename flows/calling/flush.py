"""Sends the last logs and events to the Prefect server. At the process's exit a temporary server would be gone."""

import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from kube_teardown.call_threads import in_background
from kube_teardown.flows.runtime import pace, runs

FLUSH_SECONDS = 30
POLL_SECONDS = 0.1


def flush(may_wait: Callable[[], bool] = lambda: True) -> bool:
    """Returns whether all was sent."""

    def drain() -> None:
        APILogWorker.drain_all()
        EventsWorker.drain_all()

    return wait_while_it_answers(in_background(drain, "flush"), FLUSH_SECONDS, may_wait)


def wait_while_it_answers(work: futures.Future[Any], seconds: float, may_wait: Callable[[], bool]) -> bool:
    """Returns whether work that needs the server has ended. Prefect itself would retry a dead one for minutes."""
    began = probed = time.monotonic()
    probe: futures.Future[str | None] | None = None
    while not futures.wait([work], POLL_SECONDS).done:
        now = time.monotonic()
        if now - began > seconds or not may_wait() or (probe and probe.done() and probe.result()):
            return False
        if now - probed > pace.current().probe and (not probe or probe.done()):
            probe, probed = in_background(runs.trouble, "probe"), now
    return True
