"""Several clusters at once, each in a flow run of its own, so that one that is blocked holds up no other."""

import contextvars
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.flows import observer
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.tasks.run import Teardown, new_report

CONCURRENCY = 8


class Fleet(observer.Observer):
    def __init__(self, onlooker: observer.Observer | None = None):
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

    def _one(self, target: str, options: Options) -> Report:
        if self._stopped.is_set():
            return new_report(target).end_with(StoppedError(self._reason))
        observer.current.set(self)
        try:
            problem = delete_cluster(target, options, return_state=True).message
        except Exception as error:  # Prefect's server failed us; the steps' own errors are in the report.
            problem = repr(error)
        if run := self._runs.pop(target, None):
            return run.conclude()
        return new_report(target).end_with(TeardownError(f"Prefect did not start the run: {problem}"))
