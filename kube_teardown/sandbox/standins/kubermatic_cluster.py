"""The end of Kubermatic's own deletion: the finalizers that only it understands, then the credentials."""

from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, key_of, uid_of
from kube_teardown.sandbox.records import KubermaticRecord
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.site import Site


class KubermaticCluster(StandIn):
    name = "kubermatic"
    lives_in_management = True
    needs_node = False
    needs_credentials = False

    def __init__(self, site: Site, record: KubermaticRecord):
        super().__init__(site)
        self.watches = (record.kind,)
        self._record = record

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        if key_of(found) == self._record.key:
            super().changed(kind, found, gone)

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None or not is_deleting(found) or dig(found, "spec", "pause"):
            return
        record, finalizers = self._record, finalizers_of(found)
        if f"{record.prefix}delete-nodes" in finalizers:
            return
        if not self.has_taken_its_time(item, (uid_of(found), *finalizers)):
            return
        namespace, credentials = f"{record.prefix}cleanup-namespace", f"{record.prefix}cleanup-credentials-secrets"
        of_the_cloud = f"{record.prefix}cleanup-{record.dialect.provider}"
        if provider := [name for name in finalizers if name.startswith(of_the_cloud)]:
            if self.site.holds(self.site.has_credentials, item):
                if record.account:
                    record.account.clean_up_as_kubermatic()
                self.remove_finalizers(found, *provider)
        elif namespace in finalizers and set(finalizers) <= {namespace, credentials}:
            self.plane.delete("Secret", record.kubeconfig_key)
            self.remove_finalizers(found, namespace)
        elif finalizers == [credentials]:
            self.plane.delete("Secret", record.credentials_key)
            self.remove_finalizers(found, *finalizers)
