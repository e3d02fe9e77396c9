"""The one rule for "the Node is gone": a Node of the same name that is another machine is not ours."""

from collections.abc import Mapping

from kube_teardown.kube.core import Node

NODE_ID = "provisioner.cast.ai/node-id"


def node_key(node: Node) -> str:
    """The same for a Node that its kubelet registered again, and another for a new machine of that name."""
    return f"{node.name} {node.labels.get(NODE_ID) or node.spec.provider_id or node.uid}"


def node_of(nodes: Mapping[str, Node], name: str, provider_id: str = "", uid: str = "") -> Node | None:
    """The Node that a machine names, unless what the machine knows of it shows that it is another."""
    if not (node := nodes.get(name)):
        return None
    if provider_id and node.spec.provider_id:
        return node if provider_id == node.spec.provider_id else None
    return node if uid in ("", node.uid) else None
