"""A lock made of Leases: one for the record, and one for the cluster, by whichever record a run reaches it."""

from collections.abc import Iterable
from concurrent import futures
from typing import Any

from kube_teardown.call_threads import in_background
from kube_teardown.kube import lease
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.kube.lease import Lease
from kube_teardown.targets.lock import Lock, Say
from kube_teardown.targets.stored_record import StoredRecord

PREFIX = "kube-teardown.cluster."
RELEASE_SECONDS = 2


class LeaseLock(Lock):
    def __init__(self, record: StoredRecord[Any]):
        self._record, self._purpose = record, record.api.ctx.name
        self._first = Lease(record.api, record.lease_name, self._purpose)
        self._first.is_dispensable = lambda: record.is_about_to_go
        self._others: dict[Api, Lease] = {}
        self._home: Api | None = record.api
        """None if a tenant may hold no Lease there. The one in the workload is then the only lock."""

    def needs(self) -> Iterable[Need]:
        if self._record.is_tenants:
            return []
        return [Need(self._record.api, lease.LEASES, "get list watch create patch delete", lease.NAMESPACE)]

    def acquire(self, say: Say) -> None:
        """The record's Lease, which is all that an older release looks at."""
        try:
            self._first.acquire(say)
        except ForbiddenError:
            if not self._record.is_tenants:
                raise
            self._home = None
        except AdmissionError as error:
            if not self._record.is_about_to_go:
                raise
            say(f"going on without a Lease, since the nodes have gone: {error}")

    def extend(self, uids: Iterable[str], workload: Api | None, say: Say) -> list[str]:
        """The cluster's Lease: beside the record, and in the workload, where every way to it meets.

        Returns lines for `not_checked`.
        """
        if not (uid := min(uids, default="")):
            return []
        for api in dict.fromkeys(filter(None, (self._home, workload))):
            if api not in self._others:
                self._others[api] = Lease(api, PREFIX + uid, self._purpose, self._first)
            try:
                self._others[api].acquire(say)
            except (ForbiddenError, AdmissionError):
                where = f"{lease.LEASES.resource} in {lease.NAMESPACE} of {api.transport.host}"
                return [f"that no run by another record is at work: not allowed to get, create and patch {where}"]
        return []

    def has_changed_hands(self) -> bool:
        waited = [each for each in (self._first, *self._others.values()) if each.has_waited]
        for each in waited:
            each.has_waited = False
        return bool(waited)

    def leave_workload(self) -> None:
        """Waits only briefly, since that server may be gone already."""
        for api in [api for api in self._others if api is not self._record.api]:
            futures.wait([in_background(self._others.pop(api).release, "lease")], RELEASE_SECONDS)

    def release(self) -> None:
        self.leave_workload()
        for each in (*self._others.values(), self._first):
            each.release()

    def abandon(self) -> None:
        for each in (*self._others.values(), self._first):
            each.abandon()
