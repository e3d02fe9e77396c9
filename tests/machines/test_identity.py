import pytest

from kube_teardown.kube.core import Node
from kube_teardown.machines.identity import NODE_ID, NodeIndex, node_key


def node(uid, node_id="", provider_id=""):
    metadata = {"name": "worker", "uid": uid, "labels": {NODE_ID: node_id} if node_id else {}}
    return Node.model_validate({"metadata": metadata, "spec": {"providerID": provider_id}})


@pytest.mark.parametrize(
    ("was", "now", "still_there"),
    [
        (node("1", "a"), None, False),
        (node("1", "a", "p"), node("2", "b", "p"), False),
        (node("1", "a"), node("2", "a"), True),
        (node("1", "a"), node("2"), True),
        (node("1", "a", "p"), node("2", "", "q"), False),
        (node("1", "", "p"), node("2", "", "p"), True),
        (node("1"), node("1", "a", "p"), True),
        (node("1"), node("2"), False),
    ],
)
def test_a_node_is_gone_when_its_name_is_free_or_another_machines(was, now, still_there):
    nodes = NodeIndex([now] if now else [], [node_key(was), "*"])

    assert bool(nodes.remaining()) == bool(nodes.of_machine("worker")) == still_there


def test_a_machine_does_not_claim_a_node_that_it_knows_to_be_another():
    nodes = NodeIndex([node("1", "", "p")], [])

    assert nodes.of_machine("worker", "p", uid="0")
    assert nodes.of_machine("", "p")
    assert not nodes.of_machine("worker", "q")
    assert not nodes.of_machine("worker", uid="0")
    assert not nodes.of_machine("")
