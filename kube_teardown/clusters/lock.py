"""One run at a time on a cluster, by whichever of its records: the record's Lease, and the cluster's own."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from kube_teardown.clusters.record import Record
from kube_teardown.kube import lease
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.kube.lease import Lease

PREFIX = "kube-teardown.cluster."
RELEASE_SECONDS = 2


class Lock:
    def __init__(self, record: Record[Any], purpose: str):
        """`purpose` is how the Leases name their holder."""
        self._record, self._purpose = record, purpose
        self._first = Lease(record.api, record.lease_name, purpose)
        self._others: dict[Api, Lease] = {}

    def acquire(self, say: Callable[[str], None]) -> None:
        """The record's Lease, which is all that an older release looks at."""
        self._first.acquire(say)

    def extend(self, uids: Iterable[str], workload: Api | None, say: Callable[[str], None]) -> list[str]:
        """The cluster's Lease: beside the record, and in the workload, where every way to it meets.

        Returns lines for `not_checked`.
        """
        if not (uid := min(uids, default="")):
            return []
        for api in dict.fromkeys(filter(None, (self._record.api, workload))):
            if api not in self._others:
                self._others[api] = Lease(api, PREFIX + uid, self._purpose, self._first)
            try:
                self._others[api].acquire(say)
            except (ForbiddenError, AdmissionError):
                where = f"{lease.LEASES.resource} in {lease.NAMESPACE} of {api.transport.host}"
                return [f"that no run by another record is at work: not allowed to get, create and patch {where}"]
        return []

    def leave_workload(self) -> None:
        """For when its API server may go. One that has gone already must not hold the run up."""
        for api in [api for api in self._others if api is not self._record.api]:
            releasing = threading.Thread(target=self._others.pop(api).release, name="lease", daemon=True)
            releasing.start()
            releasing.join(RELEASE_SECONDS)

    def release(self) -> None:
        self.leave_workload()
        for each in (*self._others.values(), self._first):
            each.release()

    def abandon(self) -> None:
        for each in (*self._others.values(), self._first):
            each.abandon()
