"""The one rule for "the Node is gone": a Node of the same name that is another machine is not ours."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from kube_teardown.kube.core import Node
from kube_teardown.kube.objects import Object

NODE_ID = "provisioner.cast.ai/node-id"
_UNKNOWN = "-"
_SHORT_ID_PARTS = 3
_UID_LENGTH = 8
"""Enough to tell apart the Nodes of one name, and the record's annotations are small."""


@dataclass(frozen=True)
class Machine:
    obj: Object
    provider_id: str = ""
    node: Node | None = None
    """None if it has none, or if the Node of that name is another machine."""


class Identity(NamedTuple):
    """What tells a Node from another of its name. It has three ids, since a new Node gets two of them late."""

    name: str
    node_id: str
    provider_id: str
    uid: str

    def __str__(self) -> str:
        return " ".join(part.replace(" ", "+") or _UNKNOWN for part in self)

    @classmethod
    def of(cls, node: Node) -> Self:
        provider_id = node.spec.provider_id.replace(" ", "+")
        return cls(node.name, node.labels.get(NODE_ID, ""), provider_id, node.uid[:_UID_LENGTH])

    def is_still(self, node: Node) -> bool:
        """Whether this is the same machine. It is, if only its kubelet has registered the Node again."""
        now = self.of(node)
        if self.node_id and now.node_id:
            return self.node_id == now.node_id
        if self.provider_id and now.provider_id:
            return self.provider_id == now.provider_id
        return bool(self.node_id) or self.uid == now.uid


def node_key(node: Node) -> str:
    """How the record notes a Node."""
    return str(Identity.of(node))


def _are_one(provider_id: str, other: str) -> bool:
    """A controller and the kubelet may spell all but an instance's id differently.

    An ID of more parts than a zone and an id ends in a name, which other projects and groups may have too.
    """
    ours, theirs = ([part for part in each.lower().split("/") if part] or [""] for each in (provider_id, other))
    return ours == theirs if len(ours) == len(theirs) > _SHORT_ID_PARTS else ours[-1] == theirs[-1]


class NodeIndex:
    """The Nodes that are there now, beside those that were noted as our machines'."""

    def __init__(self, nodes: Iterable[Node], noted: Iterable[str]):
        self.by_name = {node.name: node for node in nodes}
        self._by_provider_id = {node.spec.provider_id.lower(): node for node in self.by_name.values()}
        self._by_provider_id.pop("", None)
        self.noted: dict[str, list[Identity]] = defaultdict(list)
        for parts in map(str.split, noted):
            if len(parts) == len(Identity._fields):
                self.noted[parts[0]].append(Identity(*("" if part == _UNKNOWN else part for part in parts)))

    def is_noted(self, node: Node) -> bool:
        return any(identity.is_still(node) for identity in self.noted.get(node.name, ()))

    def remaining(self) -> list[Node]:
        return [node for node in self.by_name.values() if self.is_noted(node)]

    def of_machine(self, name: str, provider_id: str = "", uid: str = "") -> Node | None:
        """The Node that a machine names, unless the machine or our notes show that it is another."""
        node = self.by_name.get(name) if name else self._by_provider_id.get(provider_id.lower())
        if not node:
            return None
        if provider_id and node.spec.provider_id and not _are_one(provider_id, node.spec.provider_id):
            return None
        if node.name in self.noted:
            return node if self.is_noted(node) else None
        return node if (provider_id and node.spec.provider_id) or uid in ("", node.uid) else None
