"""The scheduler and every node's kubelet: pods are bound, run and finished, with no container anywhere."""

import random
from functools import partial

from kube_teardown.sandbox.objects import Object, dig, is_deleting, is_ready, key_of, new, now, uid_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.nodes import tolerates


class Kubelet(StandIn):
    name = "kubelet"
    watches = ("Pod",)
    needs_credentials = False

    def start(self) -> None:
        site = self.site
        site.listen(self.plane.informer("Node"), lambda node, gone: None if gone else site.wake("nodes"))
        site.listen(
            self.plane.informer("PersistentVolumeClaim"),
            lambda claim, gone: site.wake(("claim", key_of(claim))),
        )
        super().start()

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found is None:
            return
        if not (node := found["spec"].get("nodeName")):
            self._schedule(item, found)
        elif not self.site.holds(lambda: node in self.site.ready_nodes, item):
            return
        elif is_deleting(found):
            if found["metadata"].get("deletionGracePeriodSeconds") and self.has_taken_its_time(item, uid_of(found)):
                self.plane.delete("Pod", item.key, uid=uid_of(found), grace_seconds=0)
        elif dig(found, "status", "phase") == "Pending":
            conditions = [{"type": type, "status": "True"} for type in ("PodScheduled", "ContainersReady", "Ready")]
            patch = {
                "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
                "status": {"phase": "Running", "conditions": conditions, "startTime": now()},
            }
            self.plane.patch("Pod", item.key, patch, "status")

    def _schedule(self, item: Item, pod: Object) -> None:
        if is_deleting(pod):
            return
        for claim in _claims_of(pod):
            if not self.site.holds(partial(self._is_usable, claim), item, ("claim", claim)):
                return
        if self.site.holds(lambda: self._pick_node(pod), item, "nodes") and (node := self._pick_node(pod)):
            binding = new("v1", "Binding", item.key, {"uid": uid_of(pod)}, target={"kind": "Node", "name": node})
            self.plane.request("POST", self.plane.path("Pod", item.key, "binding"), body=binding)

    def _is_usable(self, key: str) -> bool:
        claim = self.cached("PersistentVolumeClaim", key)
        return claim is not None and not is_deleting(claim) and dig(claim, "status", "phase") == "Bound"

    def _pick_node(self, pod: Object) -> str | None:
        nodes = list(self.plane.informer("Node").objects.values())
        start = random.randrange(len(nodes) or 1)
        return next((key_of(node) for node in nodes[start:] + nodes[:start] if _fits(pod, node)), None)


def _claims_of(pod: Object) -> list[str]:
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    return [
        f"{namespace}/{dig(volume, 'persistentVolumeClaim', 'claimName') or name + '-' + volume['name']}"
        for volume in pod["spec"].get("volumes", [])
        if "persistentVolumeClaim" in volume or "ephemeral" in volume
    ]


def _fits(pod: Object, node: Object) -> bool:
    if not is_ready(node) or not all(tolerates(pod, taint) for taint in dig(node, "spec", "taints") or ()):
        return False
    affinity = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = dig(affinity, "nodeSelectorTerms") or []
    # This is how a DaemonSet names its pod's node, cordoned or not.
    if named := [name for term in terms for field in term.get("matchFields", []) for name in field["values"]]:
        return key_of(node) in named
    labels = node["metadata"].get("labels", {})
    return not dig(node, "spec", "unschedulable") and pod["spec"].get("nodeSelector", {}).items() <= labels.items()
