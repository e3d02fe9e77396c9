"""Karpenter's termination. Its controller needs a Ready Node that is not one of its own."""

from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, key_of, new, now, uid_of
from kube_teardown.sandbox.standins.base import Item
from kube_teardown.sandbox.standins.machines import Host, MachineController
from kube_teardown.sandbox.standins.nodes import evict, has_attachments, pods_on, tolerates

API = "karpenter.sh/v1"
PREFIX = "karpenter-"
CLASS_APIS = {"EC2NodeClass": "karpenter.k8s.aws/v1", "KWOKNodeClass": "karpenter.kwok.sh/v1alpha1"}
TAINT = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
_WAITING = "AwaitingVolumeDetachment"


class Karpenter(MachineController):
    name = "karpenter"
    watches = ("NodePool", "NodeClaim", *CLASS_APIS)
    finalizer = "karpenter.sh/termination"

    def can_work(self) -> bool:
        return super().can_work() and any(not name.startswith(PREFIX) for name in list(self.site.ready_nodes))

    def finalizer_of(self, body: Object) -> str:
        return "karpenter.k8s.aws/termination" if body["kind"] == "EC2NodeClass" else self.finalizer

    def add_pool(self, name: str, count: int, class_kind: str = "EC2NodeClass") -> list[Host]:
        """The claims are NAME-0, NAME-1 and so on; their Nodes have `karpenter-` before that."""
        api = CLASS_APIS[class_kind]
        self.make(new(api, class_kind, name), held=class_kind == "EC2NodeClass")
        spec = {"nodeClassRef": {"group": api.partition("/")[0], "kind": class_kind, "name": name}, "requirements": []}
        pool = self.make(new(API, "NodePool", name, spec={"template": {"spec": spec}}), held=False)
        hosts = [Host(f"{name}-{n}", f"{PREFIX}{name}-{n}") for n in range(count)]
        for host in hosts:
            claim = self.make(new(API, "NodeClaim", host.machine, spec=spec), pool)
            self.set_status(claim, {"nodeName": host.node, "providerID": self.boot(claim, host.node)})
            self.plane.patch("Node", host.node, {"metadata": {"finalizers": [self.finalizer]}})
        return hosts

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind != "NodeClaim":
            claims = list(self.plane.informer("NodeClaim").objects.values())
            return all(claim["spec"]["nodeClassRef"]["name"] != item.key for claim in claims)
        nodes = self.nodes_of(found)
        if not all(self._is_drained(item, found, node) and self._is_detached(found, node) for node in nodes):
            return False
        self.end_instances(found)
        for node in nodes:
            self.plane.patch("Node", key_of(node), {"metadata": {"finalizers": None}})
        return True

    def _is_drained(self, item: Item, claim: Object, node: Object) -> bool:
        if not is_deleting(node):
            self.plane.delete("Node", key_of(node))
        if self.finalizer not in finalizers_of(node):
            return True
        if not dig(node, "spec", "taints"):
            self.plane.patch("Node", key_of(node), {"spec": {"taints": [TAINT]}})
        pods = [pod for pod in pods_on(self.plane, node) if not _is_spared(pod)]
        evict(self.plane, (p for p in pods if not dig(p, "metadata", "annotations", "karpenter.sh/do-not-disrupt")))
        if pods:
            self.set_condition(claim, "Drained", "Unknown", "Draining", "Draining")
        return self.has_taken_its_time(item, uid_of(claim)) and not pods

    def _is_detached(self, claim: Object, node: Object) -> bool:
        last_moment = dig(claim, "metadata", "annotations", "karpenter.sh/nodeclaim-termination-timestamp")
        if not has_attachments(self.plane, node) or (last_moment and last_moment < now()):
            return True
        self.set_condition(claim, "VolumesDetached", "Unknown", _WAITING, _WAITING)
        return False


def _is_spared(pod: Object) -> bool:
    is_mirror = any(owner["kind"] == "Node" for owner in pod["metadata"].get("ownerReferences", ()))
    return is_mirror or tolerates(pod, TAINT) or dig(pod, "status", "phase") in ("Succeeded", "Failed")
