"""Whole teardowns under each machine system, through the command."""

import pytest

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox.objects import dig, new
from kube_teardown.sandbox.standins import cluster_api, gardener
from kube_teardown.sandbox.tke import MACHINE, Tke
from tests.support.blocking import blocked
from tests.support.machines import (
    SECRET,
    add_pod_on,
    add_pod_under_budget,
    all_that_prefect_holds,
    is_refused_with_the_secret,
    names,
    quote_the_object_on,
    snapshot_of,
    with_cluster_api,
    with_gardener,
    with_karpenter,
)
from tests.support.order import assert_before, assert_order
from tests.support.seen import blocker, deleted, left, machines_untouched, writes
from tests.support.waiting import eventually


def test_gardeners_machines_go_before_their_classes_and_those_before_their_secrets(sandbox, teardown, prefect_server):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12")
    shoot, management = with_gardener(cluster), sandbox.management
    shoot.add_pool("small", 2, secret=SECRET)
    shoot.add_pool("large", 1, secret=SECRET)
    with_gardener(neighbour).add_pool("theirs", 2)
    cluster.add_load_balancer("shop/web")
    add_pod_under_budget(cluster, "small-0")
    before = snapshot_of(management, "ci-12"), left(neighbour)
    allow = quote_the_object_on(management, gardener.GROUP, "machineclasses", "DELETE", "oldObject.providerSpec.key")
    path = management.path(gardener.CLASS, f"{shoot.namespace}/small")
    eventually(lambda: is_refused_with_the_secret(lambda: management.request("DELETE", path, {"dryRun": "All"})))

    planned = teardown("plan", cluster.target)
    vetoed = teardown("delete", cluster.target, "--yes")
    assert (vetoed.exit_code, "'quoting'" in vetoed.stderr, SECRET in vetoed.output) == (4, True, False)
    refused = blocked(teardown, cluster, "ValidatingAdmissionPolicy 'quoting'", "--defer-vetoes", steps_ahead=5)
    allow()
    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert any("Gardener's to delete" in line for line in result.report["not_checked"])
    assert not left(cluster)
    assert_order(cluster)
    assert_before(sandbox, "MachineDeployment shoot--ci--ci-1/small", "MachineSet shoot--ci--ci-1/small", "deleted")
    assert_before(sandbox, ("Machine ", "MachineSet ", "MachineDeployment "), "MachineClass ")
    assert_before(sandbox, "MachineClass ", f"Secret {shoot.namespace}/")
    assert names(management, "Secret", shoot.namespace) == ["cloudprovider"]
    assert names(cluster.workload, "Node") == ["theirs-0", "theirs-1"]
    agents = [name for name in names(cluster.workload, "Lease", "kube-system") if name.startswith("gardener")]
    assert agents == ["gardener-node-agent-theirs-0", "gardener-node-agent-theirs-1"]
    assert (snapshot_of(management, "ci-12"), left(neighbour)) == before
    eventually(lambda: "ValidatingAdmissionPolicy 'quoting'" in all_that_prefect_holds(prefect_server))
    assert SECRET not in planned.output + refused.output + result.output + all_that_prefect_holds(prefect_server)


def test_tkes_machines_are_marked_then_lose_their_node_then_their_token(sandbox, teardown, prefect_server):
    cluster, management = sandbox.cluster("ci-1"), sandbox.management
    tke = Tke(cluster)
    tke.add_machine("mc-a", "10.0.0.1", password=SECRET)
    tke.add_machine("mc-b", "10.0.0.2", node="host-b", privateKey=SECRET, password=SECRET)
    tke.add_machine("mc-theirs", "10.0.0.3", clusterName="ci-12")
    cluster.add_load_balancer("shop/web")
    before = snapshot_of(management, "mc-theirs")
    allow = quote_the_object_on(management, "platform.tkestack.io", "machines", "UPDATE", "object.spec.password")
    path, patch = management.path(MACHINE, "mc-a"), {"body": {}, "content_type": "application/merge-patch+json"}
    eventually(
        lambda: is_refused_with_the_secret(lambda: management.request("PATCH", path, {"dryRun": "All"}, **patch))
    )

    planned = teardown("plan", cluster.target, json=False)
    refused = blocked(teardown, cluster, "could not finalize", steps_ahead=3)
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
def test_a_cluster_api_cluster_goes_after_its_workers_and_its_namespace_mate_stays(sandbox, teardown):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12")
    ours, theirs = with_cluster_api(cluster, topology=True), with_cluster_api(neighbour)
    ours.add_deployment(2)
    ours.add_pool(2)
    theirs.add_deployment(1)
    theirs.add_pool(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    add_pod_under_budget(cluster, "ci-1-md-0")
    before = snapshot_of(sandbox.management, "ci-12"), left(neighbour)

    result = teardown("delete", ours.target, "--yes")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert not left(cluster)
    assert_order(cluster)
    assert_before(sandbox, ("Machine fleet/ci-1-md", "MachinePool ", "Node ci-1-md", "Node ci-1-pool"), "Cluster ")
    assert_before(sandbox, "Cluster ", "Machine fleet/ci-1-cp", "deleted")
    assert "ci-1-cp" not in deleted(sandbox, "machines")
    assert (
        sum(c.subject.startswith("MachineDeployment fleet/ci-1-") for c in sandbox.history() if c.event == "added") == 1
    )
    assert names(sandbox.management, cluster_api.CLUSTER) == ["ci-12"]
    assert not sandbox.management.get("ManagedCluster", "fleet.ci-1")
    assert (snapshot_of(sandbox.management, "ci-12"), left(neighbour)) == before
    assert teardown("delete", ours.target, "--yes").exit_code == 2


@pytest.mark.without_prefect
def test_karpenter_goes_first_while_the_other_systems_nodes_still_run_it(sandbox, cluster, teardown):
    karpenter, neighbour = with_karpenter(cluster), sandbox.cluster("ci-12", plane="neighbour")
    karpenter.add_pool("spot", 2)
    karpenter.add_pool("fake", 1, "KWOKNodeClass")
    with_karpenter(neighbour).add_pool("spot", 1)
    cluster.add_load_balancer("shop/web")
    add_pod_under_budget(cluster, "karpenter-spot-0")
    add_pod_on(cluster, "karpenter-spot-1", "shop/job", {"annotations": {"karpenter.sh/do-not-disrupt": "true"}})
    add_pod_on(cluster, "karpenter-spot-1", "shop/plain")
    before = snapshot_of(neighbour.workload, "spot"), left(neighbour)

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert not left(cluster)
    assert_order(cluster)
    assert_before(sandbox, "NodePool spot", "NodeClaim spot")
    assert_before(sandbox, ("NodeClaim ", "Node karpenter-"), ("EC2NodeClass ", "KWOKNodeClass "))
    assert_before(sandbox, "KWOKNodeClass ", "MachineDeployment ")
    assert_before(sandbox, "EC2NodeClass ", "MachineDeployment ")
    assert sorted(deleted(sandbox, "pods")) == ["db", "job"]
    assert (snapshot_of(neighbour.workload, "spot"), left(neighbour)) == before


@pytest.mark.without_prefect
def test_a_context_loses_karpenters_nodes_only_and_a_rerun_still_knows_their_classes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_machines(1)
    with_karpenter(cluster).add_pool("fake", 2, "KWOKNodeClass")
    pool = cluster.workload.get("NodePool", "fake")
    cluster.workload.patch("Node", "karpenter-fake-0", {"metadata": {"labels": {"provisioner.cast.ai/node-id": "a"}}})
    cluster.pause("karpenter")

    stuck = blocked(teardown, cluster, "karpenter.sh/termination", steps_ahead=2)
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


@pytest.mark.without_prefect
def test_a_gardener_machine_that_fails_to_delete_is_named_at_once(sandbox, teardown):
    cluster = sandbox.cluster("ci-1")
    shoot = with_gardener(cluster)
    shoot.add_pool("small", 2)
    cluster.stick(f"{shoot.namespace}/small-1")

    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: "small-1: Gardener failed to delete it: AccessDenied" in run.output, 60)
    eventually(lambda: len(left(cluster)) == 1)

    assert "AccessDenied" in blocker(teardown("status", cluster.target))
    assert not deleted(sandbox, "machineclasses")
    cluster.unstick(f"{shoot.namespace}/small-1")
    assert run.wait().exit_code == 0
