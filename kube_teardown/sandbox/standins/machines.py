"""What the machine controllers have in common: an instance and a Node for each machine, and a drain before they go."""

from typing import NamedTuple

from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, key_of, now, reference_to, uid_of
from kube_teardown.sandbox.planes.plane import kind_of
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.nodes import drain, new_node, node_status
from kube_teardown.sandbox.standins.site import Site
from kube_teardown.sandbox.waiting import until

AGAIN_SECONDS = 0.1


class Host(NamedTuple):
    machine: str
    node: str


class MachineController(StandIn):
    """A machine controller that only deletes. Its `add_` methods make what a running controller would have made."""

    finalizer: str
    needs_node = False

    def __init__(self, site: Site):
        super().__init__(site)
        self._made: set[str] = set()
        self._hosts: dict[str, list[tuple[str, Object]]] = {}
        """By the UID of a machine or pool: its instances, each with its Node."""

    def reconcile(self, item: Item, found: Object | None) -> None:
        if not found or uid_of(found) not in self._made or not is_deleting(found):
            return
        if (finalizer := self.finalizer_of(found)) in finalizers_of(found):
            if self.clean_up(item, found):
                self.remove_finalizers(found, finalizer)
            else:
                self.site.queue.add(item, AGAIN_SECONDS)

    def finalizer_of(self, body: Object) -> str:
        return self.finalizer

    def clean_up(self, item: Item, found: Object) -> bool:
        """Tries once to end the machine. True once the finalizer may come off."""
        raise NotImplementedError

    def make(self, body: Object, owner: Object | None = None, held: bool = True) -> Object:
        if held:
            body["metadata"]["finalizers"] = [self.finalizer_of(body)]
        if owner:
            reference = {key: value for key, value in reference_to(owner).items() if key != "namespace"}
            body["metadata"]["ownerReferences"] = [reference | {"controller": True}]
        made = self.plane.create(body)
        self._made.add(uid_of(made))
        until(lambda: self.cached(kind_of(made), key_of(made)), f"the watch to see {key_of(made)}")
        return made

    def boot(self, holder: Object, node_name: str) -> str:
        """Returns the providerID."""
        site = self.site
        instance = site.cloud.create("instance", node_name)
        provider_id = site.cloud.provider_id(instance)
        node = site.workload.create(new_node(node_name, provider_id))
        site.cloud.node_joined(instance, node)
        self._hosts.setdefault(uid_of(holder), []).append((instance, node))
        until(lambda: node_name in site.ready_nodes, f"Node {node_name}")
        return provider_id

    def nodes_of(self, holder: Object) -> list[Object]:
        named = (
            (node, self.site.workload.get("Node", key_of(node))) for _, node in self._hosts.get(uid_of(holder), ())
        )
        return [now for node, now in named if now and uid_of(now) == uid_of(node)]

    def shut_down(self, holder: Object, must_drain: bool) -> bool:
        nodes, workload = self.nodes_of(holder), self.site.workload
        if must_drain and not all(drain(workload, node) for node in nodes):
            return False
        self.end_instances(holder)
        for node in nodes:
            workload.delete("Node", key_of(node), uid=uid_of(node))
        return True

    def end_instances(self, holder: Object) -> None:
        for instance, _ in self._hosts.get(uid_of(holder), ()):
            self.site.cloud.delete("instance", instance)

    def abandon_nodes(self, holder: Object) -> None:
        """Ends the instances and leaves their Nodes, which then stop being Ready."""
        self.end_instances(holder)
        for node in self.nodes_of(holder):
            self.site.workload.patch("Node", key_of(node), {"status": node_status(False)}, "status")

    def set_condition(self, found: Object, type: str, status: str, reason: str, message: str) -> None:
        present = {each["type"]: each for each in dig(found, "status", "conditions") or ()}
        wanted = {"type": type, "status": status, "reason": reason, "message": message}
        if not wanted.items() <= present.get(type, {}).items():
            self.set_status(
                found, {"conditions": [*(present | {type: wanted | {"lastTransitionTime": now()}}).values()]}
            )

    def delete_children(self, owner: Object, *kinds: str) -> bool:
        """True once there is none."""
        children = [
            child
            for kind in kinds
            for child in list(self.plane.informer(kind).objects.values())
            if any(ref["uid"] == uid_of(owner) for ref in child["metadata"].get("ownerReferences", ()))
        ]
        for child in children:
            if not is_deleting(child):
                self.plane.delete(kind_of(child), key_of(child), uid=uid_of(child))
        return not children
