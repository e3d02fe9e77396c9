"""Calls flows for a command, and takes each report from the run itself, so that it is true whatever Prefect does."""

import contextvars
import threading
import time
from collections.abc import Callable

from prefect.client.schemas.objects import State

from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.flows import backend, observer
from kube_teardown.report import Report
from kube_teardown.tasks.run import Teardown

CHECK_SECONDS = 2
LAST_STATE_SECONDS = 60


class Caller(observer.Observer):
    def __init__(self, onlooker: observer.Observer | None = None):
        self._onlooker = onlooker or observer.Observer()
        self._runs: dict[str, Teardown] = {}
        self._concluded: dict[str, float] = {}
        self._stopped = threading.Event()
        self._reason = ""

    def call(self, unstarted: Report, flow: Callable[[], State]) -> Report:
        """`unstarted` names the target, and is the report if no run comes about."""
        target = unstarted.target
        if self._stopped.is_set():
            return unstarted.end_with(StoppedError(self._reason))
        problems: list[str | None] = []

        def call_flow() -> None:
            observer.current.set(self)
            try:
                problems.append(flow().message)
            except BaseException as error:  # Prefect's server failed us; the steps' own errors are in the report.
                problems.append(repr(error))

        # Prefect goes on for minutes at a server that has died, and the report must not wait for that.
        engine = threading.Thread(target=contextvars.copy_context().run, args=[call_flow], daemon=True)
        engine.start()
        engine.join(CHECK_SECONDS)
        while engine.is_alive() and self._is_worth_waiting_for(target):
            engine.join(CHECK_SECONDS)
        if run := self._runs.pop(target, None):
            return run.conclude()
        return unstarted.end_with(TeardownError(f"Prefect did not start the run: {problems[0]}"))

    def stop(self, reason: str) -> None:
        """May be called from a signal handler."""
        self._reason = self._reason or reason
        self._stopped.set()
        for run in list(self._runs.values()):
            run.brake.pull(reason)

    def started(self, run: Teardown) -> None:
        self._runs[run.target] = run
        if self._stopped.is_set():
            run.brake.pull(self._reason)
        self._onlooker.started(run)

    def said(self, run: Teardown, step: str, text: str) -> None:
        self._onlooker.said(run, step, text)

    def concluded(self, run: Teardown) -> None:
        self._concluded[run.target] = time.monotonic()

    def _is_worth_waiting_for(self, target: str) -> bool:
        if target not in self._concluded:
            return True
        return time.monotonic() - self._concluded[target] < LAST_STATE_SECONDS and not backend.trouble()
