"""Several clusters at once, each in a flow run of its own, so that one that is blocked holds up no other."""

import contextvars
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from kube_teardown.clusters.due import Unattended
from kube_teardown.flows.caller import Caller
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.flows.observer import Observer
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.tasks.run import new_report

CONCURRENCY = 8


class Fleet(Caller):
    def __init__(self, onlooker: Observer | None = None, unattended: Unattended | None = None):
        super().__init__(onlooker)
        self._unattended = unattended

    def delete(self, targets: Mapping[str, Options], concurrency: int = CONCURRENCY) -> Iterator[Report]:
        """Yields each report as its run ends."""
        with ThreadPoolExecutor(concurrency, "cluster") as pool:
            try:
                runs = (partial(self._one, target, options) for target, options in targets.items())
                futures = [pool.submit(contextvars.copy_context().run, run) for run in runs]
                yield from (future.result() for future in as_completed(futures))
            finally:
                self.stop("the run was cancelled")

    def _one(self, target: str, options: Options) -> Report:
        unstarted = new_report(target)
        return self.call(unstarted, lambda: delete_cluster(target, options, self._unattended, return_state=True))
