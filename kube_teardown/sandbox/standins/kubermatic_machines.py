"""Kubermatic's machine controller: deployment, set, machine, instance, Node.

It runs beside the control plane, so it needs the credentials and no node. The real garbage collector
deletes what an owner leaves.
"""

import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from kube_teardown.sandbox.dialect import AWS, Dialect
from kube_teardown.sandbox.manifests import MACHINES_API
from kube_teardown.sandbox.objects import (
    Object,
    dig,
    finalizers_of,
    is_deleting,
    is_ready,
    key_of,
    new,
    reference_to,
    uid_of,
)
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.nodes import drain, new_node
from kube_teardown.sandbox.standins.site import Site

API = MACHINES_API
FINALIZERS = INSTANCE_FINALIZER, NODE_FINALIZER = "machine-delete-finalizer", "machine-node-delete-finalizer"
FOREGROUND = "foregroundDeletion"
SKIP_EVICTION = "kubermatic.io/skip-eviction"
OWNED_BY = "machine-controller/owned-by"
INITIALIZERS = "machine-controller.kubermatic.io/initializers"
_REJECTED = "AWS rejects these invalid credentials. Please manually delete the finalizer."
_DRAIN_SECONDS = 0.2


class KubermaticMachines(StandIn):
    name = "machines"
    watches = ("MachineDeployment", "MachineSet", "Machine")
    needs_node = False
    expects_cloud_controller = True
    """If not, it makes up a provider ID for each Machine. If so, it leaves that empty."""
    evicts_for = timedelta(hours=2)

    def __init__(self, site: Site):
        super().__init__(site)
        self._children: dict[str, set[str]] = defaultdict(set)
        """By owner's UID. A child is noted before it is made, so a slow watch cannot cause a second one."""
        self._instances: dict[str, str] = {}
        self._has_keys = True

    def revoke_keys(self) -> None:
        self._has_keys = False
        self.site.wake()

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
            if not dig(found, "metadata", "annotations", INITIALIZERS):
                self._dismantle(item, found) if is_deleting(found) else self._build(found)
            return
        if is_deleting(found):
            return
        self.add_finalizers(found, FOREGROUND)
        if item.kind == "MachineSet":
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
            # The real one adds a Machine's just after, which would cost every test a request.
            "finalizers": list(FINALIZERS) if kind == "Machine" else [FOREGROUND],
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
        if _provider(machine) == "external":
            return
        uid, cloud = uid_of(machine), self.site.cloud
        if uid not in self._instances:
            self._instances[uid] = cloud.create("instance", _instance_name(machine, cloud.dialect))
        name, provider_id = _node_name(machine), cloud.provider_id(self._instances[uid])
        if not (node := self.plane.get("Node", name)):
            node = self.plane.create(new_node(name, provider_id, {OWNED_BY: uid}))
            cloud.node_joined(self._instances[uid], node)
        spec = {} if self.expects_cloud_controller else {"providerID": f"kubermatic://{_provider(machine)}/{uid}"}
        self.plane.patch("Machine", key_of(machine), {"spec": spec, "status": {"nodeRef": reference_to(node)}})

    def _dismantle(self, item: Item, machine: Object) -> None:
        if not set(FINALIZERS) & set(finalizers_of(machine)):
            return
        name = dig(machine, "status", "nodeRef", "name")
        node = name and (self.cached("Node", name) or self.plane.get("Node", name))
        if node and ((self._must_drain(machine, node) and not drain(self.plane, node)) or self._holds(machine, name)):
            self.site.queue.add(item, _DRAIN_SECONDS)
            return
        if INSTANCE_FINALIZER in finalizers_of(machine) and not self._end_instance(item, machine):
            return
        for each in [node] if name else self.plane.list("Node", labels=f"{OWNED_BY}={uid_of(machine)}"):
            if each:
                self.plane.delete("Node", key_of(each), uid=uid_of(each))
        self.remove_finalizers(machine, *FINALIZERS)

    def _must_drain(self, machine: Object, node: Object) -> bool:
        if SKIP_EVICTION in node["metadata"].get("annotations", {}) or not is_ready(node):
            return False
        if datetime.now(UTC) - datetime.fromisoformat(machine["metadata"]["deletionTimestamp"]) > self.evicts_for:
            return False
        nodes, machines = (list(self.plane.informer(kind).objects.values()) for kind in ("Node", "Machine"))
        has_room = any(key_of(other) != key_of(node) and not dig(other, "spec", "unschedulable") for other in nodes)
        return has_room or not all(dig(other, "status", "nodeRef") for other in machines)

    def _holds(self, machine: Object, node: str) -> bool:
        """Whether a volume holds the machine, which it does only on vSphere."""
        attachments = self.plane.list("VolumeAttachment") if _provider(machine) == "vsphere" else ()
        return any(each["spec"]["nodeName"] == node for each in attachments)

    def _end_instance(self, item: Item, machine: Object) -> bool:
        uid = uid_of(machine)
        if _provider(machine) == "external":
            return False
        if not self._has_keys:
            status = {"errorReason": "DeleteError", "errorMessage": _REJECTED}
            self.plane.patch("Machine", item.key, {"status": status})
            return False
        if not self.cloud_allows(item, machine, "ReconcilingError") or not self.has_taken_its_time(item, uid):
            return False
        if uid in self._instances:
            self.site.cloud.delete("instance", self._instances[uid])
            del self._instances[uid]
        return True


def _provider(machine: Object) -> str:
    return str(dig(machine, "spec", "providerSpec", "value", "cloudProvider"))


def _instance_name(machine: Object, dialect: Dialect) -> str:
    """Other clouds than AWS find a Node's instance by its name."""
    return str(machine["metadata"]["name"]) if dialect is AWS else _node_name(machine)


def _node_name(machine: Object) -> str:
    return f"node-{machine['metadata']['name']}"
