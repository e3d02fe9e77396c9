"""Kubermatic's machine controller: deployment, set, machine, instance, Node.

It runs beside the control plane, so it needs the credentials and no node. The real garbage collector
deletes what an owner leaves.
"""

import secrets
from collections import defaultdict

from kube_teardown.sandbox.objects import (
    Object,
    dig,
    finalizers_of,
    is_deleting,
    key_of,
    new,
    reference_to,
    uid_of,
)
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.nodes import drain, new_node
from kube_teardown.sandbox.standins.site import Site

API = "cluster.k8s.io/v1alpha1"
FINALIZERS = ("machine-delete-finalizer", "machine-node-delete-finalizer")
SKIP_EVICTION = "kubermatic.io/skip-eviction"
_OWNED_BY = "machine-controller/owned-by"
_DRAIN_SECONDS = 0.2


class KubermaticMachines(StandIn):
    name = "machines"
    watches = ("MachineDeployment", "MachineSet", "Machine")
    needs_node = False

    def __init__(self, site: Site):
        super().__init__(site)
        self._children: dict[str, set[str]] = defaultdict(set)
        """By owner's UID. A child is noted before it is made, so a slow watch cannot cause a second one."""
        self._instances: dict[str, str] = {}

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        super().changed(kind, found, gone)
        for owner in found["metadata"].get("ownerReferences", []):
            if owner["kind"] not in self.watches:
                continue
            if gone or is_deleting(found):
                self._children[owner["uid"]].discard(key_of(found))
                self.enqueue(owner["kind"], f"{found['metadata']['namespace']}/{owner['name']}")
            else:
                self._children[owner["uid"]].add(key_of(found))

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None:
            return
        if item.kind == "Machine":
            self._dismantle(item, found) if is_deleting(found) else self._build(found)
        elif is_deleting(found):
            return
        elif item.kind == "MachineSet":
            self._scale(item, found, "Machine", found["spec"]["replicas"], dig(found, "spec", "template", "spec"))
        else:
            self._scale(item, found, "MachineSet", 1, found["spec"])
            for key in list(self._children[uid_of(found)]):
                if dig(self.cached("MachineSet", key), "spec", "replicas") != found["spec"]["replicas"]:
                    self.plane.patch("MachineSet", key, {"spec": {"replicas": found["spec"]["replicas"]}})

    def _scale(self, item: Item, owner: Object, kind: str, wanted: int, spec: Object) -> None:
        children = self._children[uid_of(owner)]
        for key in sorted(children)[wanted:]:
            self.plane.delete(kind, key)
        if len(children) >= wanted:
            return
        fresh = self.plane.get(item.kind, item.key)
        if fresh is None or is_deleting(fresh) or uid_of(fresh) != uid_of(owner):
            return
        reference = reference_to(owner) | {"controller": True, "blockOwnerDeletion": True}
        del reference["namespace"]
        metadata = {
            "ownerReferences": [reference],
            "labels": dig(owner, "spec", "template", "metadata", "labels"),
        }
        for _ in range(wanted - len(children)):
            children.add(key := f"{item.key}-{secrets.token_hex(4)}")
            try:
                self.plane.create(new(API, kind, key, metadata, spec=spec or {}))
            except Exception:
                children.discard(key)
                raise

    def _build(self, machine: Object) -> None:
        if dig(machine, "status", "nodeRef"):
            return
        self.add_finalizers(machine, *FINALIZERS)
        uid, cloud = uid_of(machine), self.site.cloud
        if uid not in self._instances:
            self._instances[uid] = cloud.create("instance", machine["metadata"]["name"])
        name, provider_id = _node_name(machine), f"aws:///{cloud.region}a/{self._instances[uid]}"
        node = self.plane.get("Node", name) or self.plane.create(new_node(name, provider_id, {_OWNED_BY: uid}))
        patch = {"spec": {"providerID": provider_id}, "status": {"nodeRef": reference_to(node)}}
        self.plane.patch("Machine", key_of(machine), patch)

    def _dismantle(self, item: Item, machine: Object) -> None:
        if not set(FINALIZERS) & set(finalizers_of(machine)):
            return
        uid = uid_of(machine)
        node = self.cached("Node", _node_name(machine)) or self.plane.get("Node", _node_name(machine))
        if dig(node, "metadata", "labels", _OWNED_BY) != uid:
            node = None
        if node and self._must_drain(node) and not drain(self.plane, node):
            self.site.queue.add(item, _DRAIN_SECONDS)
            return
        if not self.cloud_allows(item, machine, "DeleteMachineFailed") or not self.has_taken_its_time(item, uid):
            return
        if uid in self._instances:
            self.site.cloud.delete("instance", self._instances[uid])
            del self._instances[uid]
        if node:
            self.plane.delete("Node", key_of(node), uid=uid_of(node))
        self.remove_finalizers(machine, *FINALIZERS)

    def _must_drain(self, node: Object) -> bool:
        return bool(dig(node, "metadata", "annotations", SKIP_EVICTION) != "true")


def _node_name(machine: Object) -> str:
    return f"node-{machine['metadata']['name']}"
