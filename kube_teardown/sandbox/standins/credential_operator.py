"""OpenShift's cloud credential operator: a cloud user for each request, which other controllers work with."""

from kube_teardown.sandbox.objects import Object, dig, is_deleting, uid_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.site import Site

FINALIZER = "cloudcredential.openshift.io/deprovision"


class CredentialOperator(StandIn):
    name = "credentials"
    watches = ("CredentialsRequest",)

    def __init__(self, site: Site):
        super().__init__(site)
        self._users: dict[str, str] = {}

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None:
            return
        self._revoke(item, found) if is_deleting(found) else self._grant(item, found)

    def _grant(self, item: Item, request: Object) -> None:
        request = self.add_finalizers(request, FINALIZER)
        if uid_of(request) not in self._users:
            self._users[uid_of(request)] = self.site.cloud.create("user", request["metadata"]["name"])
            self.site.revoked_requests.discard(item.key)
            self.site.wake()
        if not dig(request, "status", "provisioned"):
            self.set_status(request, {"provisioned": True, "lastSyncGeneration": request["metadata"]["generation"]})

    def _revoke(self, item: Item, request: Object) -> None:
        if user := self._users.get(uid_of(request)):
            if not self.cloud_allows(item, request, "DeprovisionFailed") or not self.has_taken_its_time(item, user):
                return
            self.site.revoked_requests.add(item.key)
            self.site.cloud.delete("user", user)
            del self._users[uid_of(request)]
        self.remove_finalizers(request, FINALIZER)
