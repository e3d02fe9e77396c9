"""Karpenter's termination. Its controller needs a Ready Node that is not one of its own."""

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new
from kube_teardown.sandbox.standins.base import Item
from kube_teardown.sandbox.standins.machines import MachineController
from kube_teardown.sandbox.standins.nodes import drain

API = "karpenter.sh/v1"
PREFIX = "karpenter-"
CLASS_APIS = {"EC2NodeClass": "karpenter.k8s.aws/v1", "KWOKNodeClass": "karpenter.kwok.sh/v1alpha1"}


class Karpenter(MachineController):
    name = "karpenter"
    watches = ("NodePool", "NodeClaim", *CLASS_APIS)
    finalizer = "karpenter.sh/termination"

    def can_work(self) -> bool:
        return super().can_work() and any(not name.startswith(PREFIX) for name in list(self.site.ready_nodes))

    def add_pool(self, name: str, count: int, class_kind: str = "EC2NodeClass") -> None:
        """The claims are NAME-0, NAME-1 and so on; their Nodes have `karpenter-` before that."""
        api = CLASS_APIS[class_kind]
        self.make(new(api, class_kind, name))
        spec = {"nodeClassRef": {"group": api.partition("/")[0], "kind": class_kind, "name": name}, "requirements": []}
        pool = self.make(new(API, "NodePool", name, spec={"template": {"spec": spec}}), held=False)
        for n in range(count):
            claim, node = self.make(new(API, "NodeClaim", f"{name}-{n}", spec=spec), pool), f"{PREFIX}{name}-{n}"
            self.set_status(claim, {"nodeName": node, "providerID": self.boot(claim, node)})
            self.plane.patch("Node", node, {"metadata": {"finalizers": [self.finalizer]}})

    def clean_up(self, item: Item, found: Object) -> bool:
        if item.kind != "NodeClaim":
            claims = list(self.plane.informer("NodeClaim").objects.values())
            return all(claim["spec"]["nodeClassRef"]["name"] != item.key for claim in claims)
        for node in self.nodes_of(found):
            if not is_deleting(node):
                self.plane.patch("Node", key_of(node), {"spec": {"unschedulable": True}})
                self.plane.delete("Node", key_of(node))
            pods = self.plane.list("Pod", fields=f"spec.nodeName={key_of(node)}")
            if any(dig(pod, "metadata", "annotations", "karpenter.sh/do-not-disrupt") for pod in pods):
                return False
            if not drain(self.plane, node):
                return False
            self.plane.patch("Node", key_of(node), {"metadata": {"finalizers": None}})
        return self.shut_down(found, must_drain=False)
