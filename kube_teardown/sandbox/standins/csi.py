"""A CSI driver with its provisioner: a disk and a volume for each claim, deleted as the policy says."""

from contextlib import suppress

from kube_teardown.kube.errors import ConflictError
from kube_teardown.sandbox.objects import Object, dig, is_deleting, new, reference_to, uid_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.site import Site

DRIVER = "ebs.csi.aws.com"
FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
PROVISIONING = "provisioning"
"""The key in `latency` for the time that a new disk takes; none by default."""


def storage_classes() -> list[Object]:
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    return [
        new("storage.k8s.io/v1", "StorageClass", name, metadata, provisioner=DRIVER, reclaimPolicy=policy)
        for name, policy, metadata in (("delete", "Delete", default), ("retain", "Retain", None))
    ]


class Csi(StandIn):
    name = "csi"
    watches = ("PersistentVolumeClaim", "PersistentVolume")
    needs_requests = True

    def __init__(self, site: Site):
        super().__init__(site)
        self._orders: dict[Item, tuple[Object, str]] = {}
        """Claims being provisioned, with their policy. The disk arrives even if the claim goes meanwhile."""
        self._disks: dict[str, str] = {}
        site.listen(self.plane.informer("StorageClass"), lambda found, gone: site.wake("storage"))

    def reconcile(self, item: Item, found: Object | None) -> None:
        if item.kind == "PersistentVolumeClaim":
            self._provision(item, found)
        elif found and dig(found, "metadata", "annotations", PROVISIONED_BY) == DRIVER:
            self._reclaim(item, found)

    def _provision(self, item: Item, claim: Object | None) -> None:
        if item not in self._orders:
            if not claim or is_deleting(claim) or claim["spec"].get("volumeName") or uid_of(claim) in self._disks:
                return
            if not self.site.holds(lambda: self._policy(claim), item, "storage"):
                return
            self._orders[item] = claim, self._policy(claim)
        ordered, policy = self._orders[item]
        uid = uid_of(ordered)
        if self.has_taken_its_time(item, uid, self.site.latency.get(PROVISIONING, 0)):
            if uid not in self._disks:
                self._disks[uid] = self.site.cloud.create("disk", f"pvc-{uid}")
            with suppress(ConflictError):
                self.plane.create(_volume(ordered, policy, self._disks[uid]))
            del self._orders[item]
            if claim and uid_of(claim) != uid:
                self.site.queue.add(item)

    def _policy(self, claim: Object) -> str:
        storage_class = self.cached("StorageClass", claim["spec"].get("storageClassName", "")) or {}
        return str(storage_class["reclaimPolicy"]) if storage_class.get("provisioner") == DRIVER else ""

    def _reclaim(self, item: Item, volume: Object) -> None:
        if volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
            self.remove_finalizers(volume, FINALIZER)
            return
        if dig(volume, "status", "phase") != "Released":
            return
        claim = volume["spec"].get("claimRef", {})
        if not self.cloud_allows(item, volume, "VolumeFailedDelete", f"{claim.get('namespace')}/{claim.get('name')}"):
            return
        if not self.has_taken_its_time(item, uid_of(volume)):
            return
        # A stale copy must never cost a disk that has since been set to Retain.
        fresh = self.plane.get(item.kind, item.key)
        if fresh and fresh["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            self.site.cloud.delete("disk", _disk_of(fresh))
            if not is_deleting(self.remove_finalizers(fresh, FINALIZER)):
                self.plane.delete(item.kind, item.key, uid=uid_of(fresh))


def _disk_of(volume: Object) -> str:
    """The driver also serves migrated in-tree volumes, which may spell a disk `aws://ZONE/ID`."""
    in_tree = dig(volume, "spec", "awsElasticBlockStore", "volumeID")
    return str(in_tree.rpartition("/")[2] if in_tree else dig(volume, "spec", "csi", "volumeHandle"))


def _volume(claim: Object, policy: str, disk: str) -> Object:
    return new(
        "v1",
        "PersistentVolume",
        f"pvc-{uid_of(claim)}",
        {"annotations": {PROVISIONED_BY: DRIVER}, "finalizers": [FINALIZER] if policy == "Delete" else []},
        spec={
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": reference_to(claim),
            "csi": {"driver": DRIVER, "volumeHandle": disk},
            "persistentVolumeReclaimPolicy": policy,
            "storageClassName": claim["spec"]["storageClassName"],
            "volumeMode": claim["spec"]["volumeMode"],
        },
    )
