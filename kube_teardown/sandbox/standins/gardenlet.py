"""Gardener's deletion of a Shoot: it empties the cluster, heeding no sign, and then ends the workers and the server."""

from collections.abc import Callable

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, uid_of
from kube_teardown.sandbox.standins.base import DENIED, Item, StandIn
from kube_teardown.sandbox.standins.site import Site

FINALIZER = "gardener"
OPERATION = "gardener.cloud/operation"
_CLEANED = ("VolumeSnapshot", "Ingress", "Service", "StatefulSet", "Pod", "PersistentVolumeClaim")


class Gardenlet(StandIn):
    name = "gardenlet"
    watches = ("Shoot",)
    lives_in_management = True
    needs_node = False
    needs_credentials = False

    def __init__(self, site: Site, key: str, stop_server: Callable[[], None]):
        """While `key` is stuck, the deletion of the infrastructure fails, and then waits to be told to try again."""
        super().__init__(site)
        self._key, self._stop_server = key, stop_server

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        if key_of(found) == self._key:
            super().changed(kind, found, gone)

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None or not is_deleting(found):
            return
        if dig(found, "status", "lastOperation", "state") == "Failed":
            if dig(found, "metadata", "annotations", OPERATION) == "retry":
                self._report(found, "Processing", 0, "Trying again")
                self.plane.patch("Shoot", item.key, {"metadata": {"annotations": {OPERATION: None}}})
        elif self._delete_all(_CLEANED):
            self._report(found, "Processing", 30, "Cleaning up inside the cluster")
            self.enqueue(item.kind, item.key, 0.1)
        elif self.has_taken_its_time(item, uid_of(found)):
            self._end_workers()
            self._delete_all(("Node",))
            self._stop_server()
            if item.key in self.site.stuck:
                error = {"description": DENIED, "codes": ["ERR_INFRA_UNAUTHORIZED"]}
                self._report(found, "Failed", 80, "Destroying the infrastructure", [error])
            else:
                self.remove_finalizers(found, FINALIZER)

    def _end_workers(self) -> None:
        cloud = self.site.cloud
        made = {cloud.provider_id(id): id for kind, id in cloud.inventory() if kind == "instance"}
        for node in self.site.workload.list("Node"):
            if provider_id := dig(node, "spec", "providerID"):  # On AWS, a test may have made it by hand.
                cloud.delete("instance", made.get(provider_id) or provider_id.rpartition("/")[2])

    def _delete_all(self, kinds: tuple[str, ...]) -> bool:
        """Returns whether there was anything."""
        workload = self.site.workload
        left = [(kind, each) for kind in kinds for each in workload.list(kind) if key_of(each) != "default/kubernetes"]
        for kind, each in left:
            if not is_deleting(each):
                workload.delete(kind, key_of(each))
        return bool(left)

    def _report(self, shoot: Object, state: str, progress: int, text: str, errors: list[Object] | None = None) -> None:
        operation = {"type": "Delete", "state": state, "progress": progress, "description": text}
        self.set_status(shoot, {"lastOperation": operation, "lastErrors": errors})
