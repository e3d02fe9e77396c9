"""OpenShift's cloud credential operator: a cloud user for each request, which other controllers work with."""

from kube_teardown.sandbox.objects import Object, dig, is_deleting, new, now, uid_of
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.standins.base import DENIED, Item, StandIn
from kube_teardown.sandbox.standins.site import Site

FINALIZER = "cloudcredential.openshift.io/deprovision"
_SETTINGS = (
    crds.Crd("operator.openshift.io", "v1", "CloudCredential", namespaced=False),
    crds.Crd("config.openshift.io", "v1", "Authentication", namespaced=False),
)


class CredentialOperator(StandIn):
    name = "credentials"
    watches = ("CredentialsRequest",)

    def __init__(self, site: Site):
        super().__init__(site)
        self._users: dict[str, str] = {}
        self._is_manual = self._has_tokens = False

    def set_manual(self, issuer: str = "") -> None:
        """In Manual mode it makes no user. Unless the cluster has an issuer of tokens, it ignores every request."""
        self._is_manual, self._has_tokens = True, bool(issuer)
        crds.serve(self.plane, [crds.minimal(crd) for crd in _SETTINGS])
        for crd, spec in zip(_SETTINGS, ({"credentialsMode": "Manual"}, {"serviceAccountIssuer": issuer}), strict=True):
            self.plane.apply(new(f"{crd.group}/{crd.version}", crd.kind, "cluster", spec=spec))
        self.site.wake()

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None or not self.site.holds(lambda: self._has_tokens or not self._is_manual, item):
            return
        self._revoke(item, found) if is_deleting(found) else self._grant(item, found)

    def _grant(self, item: Item, request: Object) -> None:
        request = self.add_finalizers(request, FINALIZER)
        if self._is_manual:
            return
        if uid_of(request) not in self._users:
            self._users[uid_of(request)] = self.site.cloud.create("user", request["metadata"]["name"])
            self.site.revoked_requests.discard(item.key)
            self.site.wake()
        if not dig(request, "status", "provisioned"):
            status = {"provisioned": True, "lastSyncGeneration": request["metadata"]["generation"]}
            self.set_status(request, status | {"providerStatus": {"user": self._users[uid_of(request)]}})

    def _revoke(self, item: Item, request: Object) -> None:
        if user := self._users.get(uid_of(request)):
            if not self.site.holds(lambda: item.key not in self.site.stuck, item):
                self._report_failure(request)
                return
            if not self.has_taken_its_time(item, user):
                return
            self.site.revoked_requests.add(item.key)
            self.site.cloud.delete("user", user)
            del self._users[uid_of(request)]
        self.remove_finalizers(request, FINALIZER)

    def _report_failure(self, request: Object) -> None:
        """The real operator emits no event."""
        if not dig(request, "status", "conditions"):
            failure = {"type": "CredentialsDeprovisionFailure", "status": "True", "lastTransitionTime": now()}
            failure |= {"reason": "CloudCredDeprovisionFailure", "message": DENIED}
            self.set_status(request, {"conditions": [failure]})
