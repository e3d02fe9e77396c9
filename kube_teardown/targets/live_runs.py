"""Which runs are alive, by their Leases."""

from collections.abc import Iterable
from typing import Any

from kube_teardown.kube import lease, places
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.lease import LeaseObject
from kube_teardown.targets import lease_lock, notes
from kube_teardown.targets.stored_record import StoredRecord


class LiveRuns:
    def __init__(self, api: Api):
        """One list for each namespace, however many records are asked about."""
        self.denied = ""
        """A line for `not_checked`, if some Leases cannot be read."""
        listed: list[LeaseObject] = []
        for namespace in (places.OWN, places.SYSTEM) if places.look(api) else (places.SYSTEM,):
            try:
                listed += api.list(lease.LEASES, namespace)
            except ForbiddenError:
                self.denied = f"whether a run is alive: not allowed to list {lease.LEASES.resource} in {namespace}"
        self.is_known = not self.denied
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
