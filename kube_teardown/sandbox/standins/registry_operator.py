"""OpenShift's image registry operator: a bucket or a claim for its Config, and a new Config whenever there is none."""

from kube_teardown.sandbox.objects import Object, dig, is_deleting, new, now, uid_of
from kube_teardown.sandbox.standins.base import DENIED, Item, StandIn
from kube_teardown.sandbox.standins.site import Site

FINALIZER = "imageregistry.operator.openshift.io/finalizer"
NAMESPACE = "openshift-image-registry"
Conditions = dict[str, tuple[str, str]]
_MANAGED: Conditions = {
    "Available": ("True", "Ready"),
    "Progressing": ("False", "Ready"),
    "Removed": ("False", ""),
    "StorageExists": ("True", "Creation Successful"),
}
# The real operator derives these from the spec and its Deployment. Only StorageExists speaks of the bucket.
_REMOVED: Conditions = {
    "Available": ("True", "Removed"),
    "Progressing": ("False", "Removed"),
    "Removed": ("True", "Removed"),
}


def new_config(claim: str = "") -> Object:
    """With `claim`, the images are in that claim of NAMESPACE, and there is no bucket."""
    storage: Object = {"managementState": "Managed", **({"pvc": {"claim": claim}} if claim else {})}
    spec = {"managementState": "Managed", "replicas": 1, "storage": storage}
    return new("imageregistry.operator.openshift.io/v1", "Config", "cluster", spec=spec)


class RegistryOperator(StandIn):
    name = "registry"
    watches = ("Config",)
    needs_requests = True

    def __init__(self, site: Site):
        super().__init__(site)
        self._buckets: dict[str, str] = {}

    def reconcile(self, item: Item, found: Object | None) -> None:
        if item.key != "cluster":
            return
        if found is None:
            # Only a Config that has gone gets here, so a cluster that never had a registry gets none.
            self.plane.create(new_config())
        elif is_deleting(found):
            if self._remove_bucket(item, found):
                self.remove_finalizers(found, FINALIZER)
        elif (state := found["spec"].get("managementState")) == "Removed":
            if self._remove_bucket(item, found):
                self._report(found, None, _REMOVED | {"StorageExists": ("False", "S3 Bucket Deleted")})
            elif item.key in self.site.stuck:
                bucket = self._buckets.get(uid_of(found))
                self._report(found, bucket, _REMOVED | {"StorageExists": ("Unknown", DENIED.partition(":")[0])})
        elif state != "Unmanaged":
            found = self.add_finalizers(found, FINALIZER)
            if uid_of(found) not in self._buckets and not dig(found, "spec", "storage", "pvc"):
                self._buckets[uid_of(found)] = self.site.cloud.create("bucket", f"registry-{uid_of(found)[:8]}")
            self._report(found, self._buckets.get(uid_of(found)), _MANAGED)

    def _remove_bucket(self, item: Item, config: Object) -> bool:
        if dig(config, "spec", "storage", "managementState") == "Unmanaged":
            return True
        if claim := dig(config, "spec", "storage", "pvc", "claim"):
            self.plane.delete("PersistentVolumeClaim", f"{NAMESPACE}/{claim}")
        if bucket := self._buckets.get(uid_of(config)):
            # The real operator emits no event, and writes no status for a Config that is being deleted.
            is_allowed = self.site.holds(lambda: item.key not in self.site.stuck, item)
            if not is_allowed or not self.has_taken_its_time(item, bucket):
                return False
            self.site.cloud.delete("bucket", bucket)
            del self._buckets[uid_of(config)]
        return True

    def _report(self, config: Object, bucket: str | None, conditions: Conditions) -> None:
        present = dig(config, "status", "conditions") or []
        generation = config["metadata"]["generation"]
        if dig(config, "status", "observedGeneration") == generation and conditions == {
            condition["type"]: (condition["status"], condition.get("reason", "")) for condition in present
        }:
            return
        status = {
            "observedGeneration": generation,
            "storage": {"s3": {"bucket": bucket, "region": self.site.cloud.region} if bucket else None},
            "storageManaged": dig(config, "spec", "storage", "managementState") != "Unmanaged",
            "conditions": [
                {"type": type, "status": value, "reason": reason, "lastTransitionTime": now()}
                | ({"message": DENIED} if value == "Unknown" else {})
                for type, (value, reason) in conditions.items()
            ],
        }
        self.set_status(config, status)
