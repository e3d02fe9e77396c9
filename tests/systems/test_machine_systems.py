"""Whole teardowns under each machine system, through the command."""

import pytest

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox.objects import dig, new
from kube_teardown.sandbox.standins import gardener
from kube_teardown.sandbox.tke import MACHINE, Tke
from tests.support.blocking import blocked
from tests.support.machines import (
    SECRET,
    all_that_prefect_holds,
    names,
    quote_the_object_on,
    snapshot_of,
    with_gardener,
    with_karpenter,
)
from tests.support.order import assert_order
from tests.support.seen import left, machines_untouched, writes
from tests.support.waiting import eventually


def test_a_veto_on_gardeners_classes_is_named_without_their_keys(sandbox, teardown, prefect_server):
    cluster, management = sandbox.cluster("ci-1"), sandbox.management
    shoot = with_gardener(cluster)
    shoot.add_pool("small", 1, SECRET)
    key, policy = f"{shoot.namespace}/small", "ValidatingAdmissionPolicy 'guard-machineclasses'"
    allow = quote_the_object_on(management, gardener.CLASS, key, "DELETE", "oldObject.providerSpec.key")

    planned = teardown("plan", cluster.target)
    vetoed = teardown("delete", cluster.target, "--yes")
    assert (vetoed.exit_code, policy in vetoed.stderr, SECRET in vetoed.output) == (4, True, False)
    refused = blocked(teardown, cluster, policy, "--defer-vetoes")
    allow()
    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    eventually(lambda: policy in all_that_prefect_holds(prefect_server))
    assert SECRET not in planned.output + refused.output + result.output + all_that_prefect_holds(prefect_server)


def test_tkes_machines_are_marked_then_lose_their_node_then_their_token(sandbox, teardown, prefect_server):
    cluster, management = sandbox.cluster("ci-1"), sandbox.management
    tke = Tke(cluster)
    tke.add_machine("mc-a", "10.0.0.1", password=SECRET)
    tke.add_machine("mc-b", "10.0.0.2", node="host-b", privateKey=SECRET, password=SECRET)
    tke.add_machine("mc-theirs", "10.0.0.3", clusterName="ci-12")
    cluster.add_load_balancer("shop/web")
    before = snapshot_of(management, "mc-theirs")
    allow = quote_the_object_on(management, MACHINE, "mc-a", "UPDATE", "object.spec.password")

    planned = teardown("plan", cluster.target, json=False)
    refused = blocked(teardown, cluster, "could not finalize")
    status = teardown("status", cluster.target)
    allow()
    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert_order(cluster)
    done = [r for r in writes(sandbox) if r.name in ("mc-a", "10.0.0.1") and (r.code < 300 or r.verb == "delete")]
    assert [(r.verb, r.resource, r.subresource) for r in done] == [
        ("delete", "machines", ""),
        ("update", "machines", "status"),
        ("delete", "nodes", ""),
        ("update", "machines", ""),  # The stand-in stores /finalize so.
        ("delete", "machines", ""),
    ]
    assert done[1].body["status"]["phase"] == "Terminating"
    assert done[3].body["spec"] == {"clusterName": "ci-1", "ip": "10.0.0.1", "finalizers": [], "password": SECRET}
    assert done[4].body["preconditions"]["uid"] == done[3].body["metadata"]["uid"]
    assert (names(management, MACHINE), names(cluster.workload, "Node")) == (["mc-theirs"], ["10.0.0.3"])
    assert snapshot_of(management, "mc-theirs") == before
    eventually(lambda: "could not finalize" in all_that_prefect_holds(prefect_server))
    outputs = planned.output + refused.output + status.output + result.output
    assert SECRET not in outputs + all_that_prefect_holds(prefect_server)


@pytest.mark.without_prefect
def test_a_context_loses_karpenters_nodes_only_and_a_rerun_still_knows_their_classes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_machines(1)
    with_karpenter(cluster).add_pool("fake", 2, "KWOKNodeClass")
    pool = cluster.workload.get("NodePool", "fake")
    cluster.workload.patch("Node", "karpenter-fake-0", {"metadata": {"labels": {"provisioner.cast.ai/node-id": "a"}}})
    cluster.pause("karpenter")

    stuck = blocked(teardown, cluster, "karpenter.sh/termination")
    assert stuck.blockers == ["NodeClaim fake-0", "NodeClaim fake-1"]
    cluster.resume("karpenter")
    eventually(lambda: not cluster.workload.list("NodeClaim"))
    cluster.add_node("karpenter-fake-0")
    cluster.workload.patch("Node", "karpenter-fake-0", {"metadata": {"labels": {"provisioner.cast.ai/node-id": "b"}}})
    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert not cluster.workload.list("KWOKNodeClass")
    assert machines_untouched(cluster)
    assert len(left(cluster)) == 1
    assert not dig(cluster.workload.get("Node", "karpenter-fake-0"), "metadata", "deletionTimestamp")
    for body in (
        new(pool["apiVersion"], "NodePool", "new", spec=pool["spec"]),
        new("karpenter.k8s.aws/v1", "EC2NodeClass", "new"),
    ):
        with pytest.raises(AdmissionError, match="being torn down"):
            cluster.workload.create(body, dry_run=True)
