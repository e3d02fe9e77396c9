"""A CSI driver with its provisioner: a disk and a volume for each claim, deleted as the policy says."""

from contextlib import suppress

from kube_teardown.kube.errors import ConflictError
from kube_teardown.sandbox.dialect import AWS
from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, new, reference_to, uid_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.site import Site

DRIVER = AWS.csi_driver
FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
PROVISIONING = "provisioning"
"""The key in `latency` for the time that a new disk takes; none by default."""
_FAILED = "VolumeFailedDelete"
_STRATEGIC = "application/strategic-merge-patch+json"


def storage_classes(driver: str = DRIVER) -> list[Object]:
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    return [
        new("storage.k8s.io/v1", "StorageClass", name, metadata, provisioner=driver, reclaimPolicy=policy)
        for name, policy, metadata in (("delete", "Delete", default), ("retain", "Retain", None))
    ]


class Csi(StandIn):
    name = "csi"
    watches = ("PersistentVolumeClaim", "PersistentVolume")
    needs_requests = True

    def __init__(self, site: Site):
        super().__init__(site)
        self._driver = site.cloud.dialect.csi_driver
        self._orders: dict[Item, tuple[Object, str]] = {}
        """Claims being provisioned, with their policy. The disk arrives even if the claim goes meanwhile."""
        self._disks: dict[str, str] = {}
        site.listen(self.plane.informer("StorageClass"), lambda found, gone: site.wake("storage"))
        self._attachments = self.plane.informer("VolumeAttachment")
        site.listen(self._attachments, lambda found, gone: site.wake("attachments"))

    def reconcile(self, item: Item, found: Object | None) -> None:
        if item.kind == "PersistentVolumeClaim":
            self._provision(item, found)
        elif found and _provisioner(found) == self._driver:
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
                self._disks[uid] = self.site.cloud.create("disk", f"pvc-{uid}", ordered)
            with suppress(ConflictError):
                self.plane.create(_volume(ordered, policy, self._driver, self._disks[uid]))
            del self._orders[item]
            if claim and uid_of(claim) != uid:
                self.site.queue.add(item)

    def _policy(self, claim: Object) -> str:
        storage_class = self.cached("StorageClass", claim["spec"].get("storageClassName", "")) or {}
        return str(storage_class["reclaimPolicy"]) if storage_class.get("provisioner") == self._driver else ""

    def _reclaim(self, item: Item, volume: Object) -> None:
        if volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
            self.remove_finalizers(volume, FINALIZER)
            return
        if dig(volume, "status", "phase") == "Bound" and not is_deleting(volume):
            self.add_finalizers(volume, FINALIZER)
        if not _is_due(volume):
            return
        if not self.site.holds(lambda: not self._is_attached(item.key), item, "attachments"):
            self.warn(volume, _FAILED, f"{item.key} is still attached")
            return
        claim = volume["spec"].get("claimRef", {})
        if not self.cloud_allows(item, volume, _FAILED, f"{claim.get('namespace')}/{claim.get('name')}"):
            return
        if not self.has_taken_its_time(item, uid_of(volume)):
            return
        # A stale copy must never cost a disk that has since been set to Retain.
        if (fresh := self.plane.get(item.kind, item.key)) and _is_due(fresh):
            self.site.cloud.delete("disk", self.site.cloud.disk_of(fresh))
            self.plane.delete(item.kind, item.key, uid=uid_of(fresh))
            # Unlike a merge patch, this cannot conflict with the removal of the volume's protection.
            patch = {"metadata": {"uid": uid_of(fresh), "$deleteFromPrimitiveList/finalizers": [FINALIZER]}}
            self.plane.request("PATCH", self.plane.path(item.kind, item.key), body=patch, content_type=_STRATEGIC)

    def _is_attached(self, volume: str) -> bool:
        attachments = list(self._attachments.objects.values())
        return any(dig(each, "spec", "source", "persistentVolumeName") == volume for each in attachments)


def _provisioner(volume: Object) -> object:
    """A driver also reclaims the volumes that someone made for it by hand."""
    return dig(volume, "metadata", "annotations", PROVISIONED_BY) or dig(volume, "spec", "csi", "driver")


def _is_due(volume: Object) -> bool:
    """A volume that is being deleted and lacks the finalizer is taken for done, and its disk stays."""
    is_done = is_deleting(volume) and FINALIZER not in finalizers_of(volume)
    is_released = dig(volume, "status", "phase") == "Released"
    return is_released and not is_done and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"


def _volume(claim: Object, policy: str, driver: str, disk: str) -> Object:
    return new(
        "v1",
        "PersistentVolume",
        f"pvc-{uid_of(claim)}",
        {"annotations": {PROVISIONED_BY: driver}, "finalizers": [FINALIZER] if policy == "Delete" else []},
        spec={
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": reference_to(claim),
            "csi": {"driver": driver, "volumeHandle": disk},
            "persistentVolumeReclaimPolicy": policy,
            "storageClassName": claim["spec"]["storageClassName"],
            "volumeMode": claim["spec"]["volumeMode"],
        },
    )
