"""Which runs are alive, by their Leases."""

from collections.abc import Iterable
from typing import Any

from kube_teardown.kube import lease
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.lease import LeaseObject
from kube_teardown.targets import lease_lock, notes
from kube_teardown.targets.stored_record import StoredRecord

DENIED = f"whether a run is alive: not allowed to list {lease.LEASES.resource} in {lease.NAMESPACE}"


class LiveRuns:
    def __init__(self, api: Api):
        """One list, however many records are asked about."""
        self.is_known = True
        try:
            listed = api.list(lease.LEASES, lease.NAMESPACE)
        except ForbiddenError:
            listed, self.is_known = [], False
        now = api.transport.now()
        # A run writes its own clock's time. That may be ours, or in a pod much the same as the server's.
        self._held = {
            each.name: each
            for each in listed
            if each.spec.holder_identity and each.spec.renew_time
            if min(abs(each.age), abs((now - each.spec.renew_time).total_seconds())) < each.duration(api.ctx)
        }

    def on(self, record: StoredRecord[Any], uids: Iterable[str] = ()) -> LeaseObject | None:
        """The record's Lease, or that of its cluster, which a run holds by whichever record it came."""
        clusters = (lease_lock.PREFIX + uid for uid in {*uids, *record.noted(notes.WORKLOAD_UID)})
        return next(filter(None, map(self._held.get, (record.lease_name, *clusters))), None)
