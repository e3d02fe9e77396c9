"""Several clusters at once, each in a flow run of its own, so that one that is blocked holds up no other."""

import contextvars
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from prefect.client.schemas.objects import State

from kube_teardown.flows.calling.caller import Caller
from kube_teardown.flows.delete_cluster import delete_cluster
from kube_teardown.flows.runtime.observer import Observer
from kube_teardown.gate.teardown import new_report
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.targets.due import Unattended

CONCURRENCY = 8


class Fleet(Caller):
    def __init__(self, listener: Observer | None = None, unattended: Unattended | None = None):
        super().__init__(listener)
        self._unattended = unattended

    def delete(self, targets: Mapping[str, Options], concurrency: int = CONCURRENCY) -> Iterator[Report]:
        """Yields each report as its run ends."""
        with ThreadPoolExecutor(concurrency, "cluster") as pool:
            try:
                runs = (partial(self._one, target, options) for target, options in targets.items())
                futures = [pool.submit(contextvars.copy_context().run, run) for run in runs]
                yield from (future.result() for future in as_completed(futures))
            except BaseException:
                self.stop("the run was cancelled")
                raise

    def _one(self, target: str, options: Options) -> Report:
        def flow() -> State:
            return delete_cluster(target, options, self._unattended, return_state=True)

        return self.call(new_report(target), options.timeout, flow)
