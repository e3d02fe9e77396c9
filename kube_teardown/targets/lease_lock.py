"""A lock made of Leases: one for the record, and one for the cluster, by whichever record a run reaches it.

A server may have them in two namespaces (see `kube/places.py`). A run takes its Leases in one and then looks into the
other, so of two runs at least one sees the other. If both do, the one in `kube-system` goes on.
"""

from collections.abc import Iterable
from concurrent import futures
from typing import Any

from kube_teardown.call_threads import in_background
from kube_teardown.errors import RefusedError
from kube_teardown.kube import lease, places
from kube_teardown.kube.access import Need, in_either_place
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.kube.lease import Lease
from kube_teardown.kube.places import OWN, SYSTEM, NoPlaceError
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
        self._twins: list[Lease] = []
        """Leases in our own namespace that were taken over from another run, beside ours in `kube-system`."""
        self._settled: set[Lease] = set()
        """Those for which the other namespace was looked into."""
        self._has_news = False
        self._home: Api | None = record.api
        """None if a tenant may hold no Lease there. The one in the workload is then the only lock."""

    def needs(self) -> Iterable[Need]:
        if self._record.is_tenants:
            return []
        api = self._record.api
        reading = Need(api, lease.LEASES, "get list watch", SYSTEM)
        return [in_either_place(Need(api, lease.LEASES, "get list watch create patch delete", SYSTEM), also=[reading])]

    def acquire(self, say: Say) -> None:
        """The record's Lease, which is all that an older release looks at."""
        try:
            self._take(self._first, say)
        except (ForbiddenError, AdmissionError, NoPlaceError) as error:
            if self._record.is_tenants and not isinstance(error, AdmissionError):
                self._home = None
            elif self._record.is_about_to_go and not isinstance(error, ForbiddenError):
                say(f"going on without a Lease, since the nodes have gone: {error}")
            else:
                raise
        if self._first.is_held and self._first.namespace == OWN:
            self._refuse_if_out_of_reach()

    def _refuse_if_out_of_reach(self) -> None:
        record = self._record
        if not record.obj.uid or record.obj.namespace != SYSTEM or record.is_about_to_go:
            return
        try:
            record.api.patch(record.obj, {}, dry_run=True)
        except (ForbiddenError, AdmissionError) as error:
            raise RefusedError(
                f"this cluster's record is {record.obj}, which you may not write: {error}. Use credentials that may, "
                "or register the cluster as a ManagedCluster, which obeys that record's choices to keep"
            ).because("forbidden") from None

    def extend(self, uids: Iterable[str], workload: Api | None, say: Say) -> list[str]:
        """The cluster's Lease: beside the record, and in the workload, where every way to it meets.

        Returns lines for `not_checked`.
        """
        uid = min(uids, default="")
        for api in dict.fromkeys(filter(None, (self._home, workload if uid else None))):
            is_denied = bool(uid) and not self._take_the_clusters(api, PREFIX + uid, say)
            self._settle(api, say)
            if is_denied:
                where = f"{lease.LEASES.resource} in {self._others[api].namespace} of {api.transport.host}"
                return [f"that no run by another record is at work: not allowed to get, create and patch {where}"]
        return []

    def _take_the_clusters(self, api: Api, name: str, say: Say) -> bool:
        if api not in self._others:
            namespace = self._first.namespace if api is self._home else SYSTEM
            self._others[api] = Lease(api, name, self._purpose, self._first, namespace)
        try:
            self._take(self._others[api], say)
        except (ForbiddenError, AdmissionError, NoPlaceError):
            return False
        return True

    def _take(self, wanted: Lease, say: Say) -> None:
        def take_in(namespace: str) -> None:
            wanted.namespace = namespace
            wanted.acquire(say)

        if wanted.namespace == OWN:
            wanted.acquire(say)
        else:
            places.write(wanted.api, take_in)

    def settle(self, say: Say) -> None:
        if self._home:
            self._settle(self._home, say)

    def _settle(self, api: Api, say: Say) -> None:
        """Looks into the other namespace of that server, once for each Lease."""
        held = [each for each in (self._first, *self._others.values()) if each.api is api and each.is_held]
        if new := [each for each in held if each not in self._settled]:
            self._give_precedence([each for each in held if each.namespace == OWN], say)
            self._take_precedence(api, [each for each in new if each.namespace == SYSTEM], say)
            self._settled.update(new)

    def _give_precedence(self, ours: list[Lease], say: Say) -> None:
        """Lets go while it waits for a holder in `kube-system`, since that one may be waiting for us."""
        while contested := next((each for each in ours if each.is_contested()), None):
            for each in reversed(ours):
                each.release()
            contested.wait_for_rival(say)
            for each in ours:
                each.acquire(say)

    def _take_precedence(self, api: Api, ours: list[Lease], say: Say) -> None:
        was_in_use = places.was_own_in_use(api)
        if not ours or not places.look(api):
            return
        self._has_news |= was_in_use is False  # A record may have been made there since we looked for one.
        try:
            contested = [each for each in ours if each.is_contested()]
        except ForbiddenError:
            seconds = api.ctx.waits.lease
            say(f"waiting {seconds:.0f}s for any run with a Lease in {OWN} to stop: we may not read those")
            api.ctx.sleep(seconds)
            self._has_news = True
            return
        for each in contested:
            self._twins.append(twin := Lease(api, each.name, self._purpose, self._first, OWN))
            each.wait_for_rival(say, twin)

    def has_changed_hands(self) -> bool:
        waited = [each for each in (self._first, *self._others.values()) if each.has_waited]
        for each in waited:
            each.has_waited = False
        has_news, self._has_news = self._has_news, False
        return bool(waited) or has_news

    def leave_workload(self) -> None:
        """Waits only briefly, since that server may be gone already."""
        home = self._record.api
        inside = [each for each in (*self._twins, *self._others.values()) if each.api is not home]
        self._twins = [each for each in self._twins if each.api is home]
        self._others = {api: each for api, each in self._others.items() if api is home}
        futures.wait([in_background(each.release, "lease") for each in inside], RELEASE_SECONDS)

    def release(self) -> None:
        self.leave_workload()
        for each in (*self._twins, *self._others.values(), self._first):
            each.release()

    def abandon(self) -> None:
        for each in (*self._twins, *self._others.values(), self._first):
            each.abandon()
