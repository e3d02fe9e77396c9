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


VM = "azure:///subscriptions/s/resourceGroups/{}/providers/p/virtualMachineScaleSets/{}/virtualMachines/0"


@pytest.mark.parametrize(
    ("of_machine", "of_node", "is_one"),
    [
        ("aws:///eu-central-1/i-1", "aws:///eu-central-1a/i-1", True),
        ("gce:///shop/europe-west3-a/worker", "gce://shop/europe-west3-a/worker", True),
        ("gce://blog/europe-west3-a/worker", "gce://shop/europe-west3-a/worker", False),
        (VM.format("Shop", "pool"), VM.format("shop", "pool"), True),
        (VM.format("blog", "pool"), VM.format("shop", "pool"), False),
        (VM.format("shop", "other"), VM.format("shop", "pool"), False),
    ],
)
def test_an_instances_name_counts_only_in_its_own_project_or_group(of_machine, of_node, is_one):
    assert bool(NodeIndex([node("1", "", of_node)], []).of_machine("worker", of_machine)) == is_one


def test_a_pool_finds_its_node_whatever_the_case_of_its_group():
    assert NodeIndex([node("1", "", VM.format("shop", "pool"))], []).of_machine("", VM.format("Shop", "pool"))
