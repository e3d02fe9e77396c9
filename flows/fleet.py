"""Several clusters at once, each in a flow run of its own, so that one that is blocked holds up no other."""

import contextvars
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from kube_teardown.clusters.due import Unattended
from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.flows import backend, observer
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.tasks.run import Teardown, new_report

CONCURRENCY = 8
CHECK_SECONDS = 2
LAST_STATE_SECONDS = 60


class Fleet(observer.Observer):
    def __init__(self, onlooker: observer.Observer | None = None, unattended: Unattended | None = None):
        self._unattended = unattended
        self._concluded: dict[str, float] = {}
        self._onlooker = onlooker or observer.Observer()
        self._runs: dict[str, Teardown] = {}
        self._stopped = threading.Event()
        self._reason = ""

    def delete(self, targets: Mapping[str, Options], concurrency: int = CONCURRENCY) -> Iterator[Report]:
        """Yields each report as its run ends."""
        with ThreadPoolExecutor(concurrency, "cluster") as pool:
            try:
                runs = (partial(self._one, target, options) for target, options in targets.items())
                futures = [pool.submit(contextvars.copy_context().run, run) for run in runs]
                yield from (future.result() for future in as_completed(futures))
            finally:
                self.stop("the run was cancelled")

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

    def _one(self, target: str, options: Options) -> Report:
        if self._stopped.is_set():
            return new_report(target).end_with(StoppedError(self._reason))
        observer.current.set(self)
        problems: list[str | None] = []

        def call_flow() -> None:
            try:
                problems.append(delete_cluster(target, options, self._unattended, return_state=True).message)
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
        return new_report(target).end_with(TeardownError(f"Prefect did not start the run: {problems[0]}"))

    def _is_worth_waiting_for(self, target: str) -> bool:
        if target not in self._concluded:
            return True
        return time.monotonic() - self._concluded[target] < LAST_STATE_SECONDS and not backend.trouble()
