"""Cluster API, on its stand-in and on its real core manager."""

import re

import pytest

from kube_teardown.sandbox.controllers.cluster_api import core
from kube_teardown.sandbox.controllers.cluster_api.cluster import RealClusterApi
from kube_teardown.sandbox.objects import dig, is_deleting, key_of, new
from kube_teardown.sandbox.standins.cluster_api import AKS_POOL, API, CLUSTER, GROUP, MACHINE, POOL, ClusterApi
from kube_teardown.systems.cluster_api import machines, members
from tests.support.direct import in_background, machine_run, running
from tests.support.machines import (
    add_attachment,
    add_pod_on,
    add_pod_under_budget,
    by_target,
    delete_one,
    identities,
    names,
    tear_down,
)
from tests.support.order import assert_before, assert_order
from tests.support.seen import annotate, deleted, left, rows, says, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

REQUIRES = core.REQUIRES
HOOK = f"pre-drain.delete.hook.machine.{GROUP}/backup"


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster("ci-1")


@pytest.fixture
def manage(sandbox, supply):
    """Puts a cluster under Cluster API."""
    manager = supply and core.start(sandbox, sandbox.management, sandbox.workload, supply)

    def manage(cluster, **shape):
        if supply:
            system = RealClusterApi(cluster, manager)
        else:
            cluster.run(system := ClusterApi(cluster.site))
        system.add_cluster(**shape)
        return system

    return manage


def subjects(hosts):
    return tuple(part for host in hosts for part in (f"Machine fleet/{host.machine}", f"Node {host.node}"))


@pytest.mark.without_prefect
@pytest.mark.parametrize("shape", [{}, {"topology": True, "control_plane": "hosted"}], ids=["plain", "cluster-class"])
def test_a_cluster_goes_after_its_workers_and_its_namespace_mate_stays(sandbox, cluster, manage, teardown, shape):
    neighbour = sandbox.cluster("ci-12")
    ours, theirs = manage(cluster, **shape), manage(neighbour)
    workers, pooled = ours.add_deployment(2), ours.add_pool(2, with_machines=bool(shape))
    others = () if shape else ("Machine fleet/ci-1-cp", f"Machine fleet/{ours.add_etcd().machine}")
    theirs.add_deployment(1)
    theirs.add_pool(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    add_pod_under_budget(cluster, workers[0].node)
    add_attachment(cluster, workers[1].node)
    before = identities(sandbox.management, "ci-12"), identities(sandbox.workload, "ci-12"), left(neighbour)

    result = teardown("delete", ours.target, "--yes")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert not left(cluster)
    assert not {*pooled, *(host.node for host in workers)} & set(names(cluster.workload, "Node"))
    assert_order(cluster)
    assert_before(sandbox, (*subjects(workers), "MachinePool ", *(f"Node {node}" for node in pooled)), "Cluster ")
    for other in others:
        assert_before(sandbox, "Cluster ", other, "deleted")
    assert set(deleted(sandbox, "machines")) <= {*(host.machine for host in workers), *pooled}
    added = [change.subject for change in sandbox.history() if change.event == "added"]
    assert sum(subject.startswith("MachineDeployment fleet/ci-1-") for subject in added) == 1
    assert (names(sandbox.management, CLUSTER), names(sandbox.management, "ManagedCluster")) == (
        ["ci-12"],
        ["ci-1", "ci-12"],
    )
    assert (identities(sandbox.management, "ci-12"), identities(sandbox.workload, "ci-12"), left(neighbour)) == before
    assert teardown("delete", ours.target, "--yes").exit_code == 2


@pytest.mark.parametrize("topology", [False, True], ids=["plain", "cluster-class"])
def test_a_last_pool_that_may_go_only_with_its_cluster_is_left_to_it(sandbox, cluster, manage, topology):
    system = manage(cluster, topology=topology, control_plane="hosted")
    workers = system.add_deployment(1)
    system.add_pool(1, AKS_POOL)
    cluster.add_load_balancer("shop/web")
    spec = {
        "kubeconfigSecretRef": {"namespace": "fleet", "name": "ci-1-kubeconfig", "key": "value"},
        "machines": {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-1"},
    }
    cluster.patch_record({"spec": spec})

    refused = tear_down(sandbox, cluster.target)
    assert (refused.exit_code, "only with the Cluster" in refused.message, writes(sandbox, leases=False)) == (
        4,
        True,
        [],
    )
    cluster.patch_record({"spec": {"controlPlane": {"type": "cluster-api"}}})
    (key,) = map(key_of, sandbox.management.list(AKS_POOL))
    annotate(sandbox.management, AKS_POOL, key, protect="true")
    refused = tear_down(sandbox, cluster.target)
    assert (refused.exit_code, f"{AKS_POOL} {key} is protected" in refused.message) == (4, True)
    annotate(sandbox.management, AKS_POOL, key, protect=None)
    report = tear_down(sandbox, cluster.target)

    assert (report.exit_code, left(cluster), names(sandbox.management, POOL)) == (0, [], [])
    assert_order(cluster)
    assert_before(sandbox, subjects(workers), "Cluster ")
    assert_before(sandbox, "Cluster ", "MachinePool ", "deleted")


def test_a_pool_that_an_unknown_provider_will_not_let_go_is_named_with_the_way_out(
    sandbox, cluster, manage, monkeypatch
):
    monkeypatch.setattr(members, "_BOUND_POOLS", re.compile("none"))
    monkeypatch.setattr(machines, "REACTION_SECONDS", 0)
    system = manage(cluster, control_plane="hosted")
    system.add_pool(1, AKS_POOL)

    with running(by_target(sandbox, system.target)) as run:
        remedy = run.blocker(f"has not deleted its {AKS_POOL}").remedy
        assert "-pool" in paste(sandbox, remedy, "if it is refused: ", check=False)
        paste(sandbox, remedy, "only with its Cluster: ")
        assert (run.wait().exit_code, left(cluster)) == (0, [])


def test_nodes_that_it_leaves_go_once_they_are_not_ready(sandbox, cluster, manage):
    """It leaves a Machine's Node, and skips the drain and its hooks, when it sees no control plane."""
    system = manage(cluster, control_plane="unreported")
    first, second = system.add_deployment(2)
    sandbox.management.patch(MACHINE, f"fleet/{second.machine}", {"metadata": {"annotations": {HOOK: "someone"}}})

    refused = delete_one(sandbox, f"cluster-api/{second.machine}", system.target)
    assert (refused.exit_code, "skips its hooks" in refused.message) == (4, True)
    report = delete_one(sandbox, f"cluster-api/{first.machine}", system.target)
    assert (report.exit_code, "has left it" in rows(report, "delete")[f"Node {first.node}"]) == (0, True)
    report = tear_down(sandbox, system.target)

    assert (report.exit_code, left(cluster), names(cluster.workload, "Node")) == (0, [], [])
    assert {first.node, second.node} <= set(deleted(sandbox, "nodes"))


def test_no_node_is_waited_for_once_someone_has_deleted_the_cluster(sandbox, cluster, manage):
    system = manage(cluster)
    (host,) = system.add_deployment(1)
    key, hook = f"fleet/{host.machine}", f"pre-terminate.delete.hook.machine.{GROUP}/a"
    for machine in (key, "fleet/ci-1-cp"):
        sandbox.management.patch(MACHINE, machine, {"metadata": {"annotations": {hook: "someone"}}})
    sandbox.management.delete(CLUSTER, system.key)

    with running(by_target(sandbox, system.target)) as run:
        run.blocker(hook)
        sandbox.management.patch(MACHINE, key, {"metadata": {"annotations": {hook: None}}})
        run.until_done("nodes")
        assert cluster.workload.get("Node", host.node)
        sandbox.management.patch(MACHINE, "fleet/ci-1-cp", {"metadata": {"annotations": {hook: None}}})
        assert (run.wait().exit_code, left(cluster)) == (0, [])


def test_one_machine_is_drained_by_us_unless_cluster_api_has_a_say(sandbox, cluster, manage):
    system, management, workload = manage(cluster), sandbox.management, cluster.workload
    plain, hooked, labelled, ruled = system.add_deployment(4)
    etcd = system.add_etcd()

    def name_of(host):
        return f"cluster-api/{host.machine}", system.target

    assert "is not a worker" in delete_one(sandbox, *name_of(etcd)).message

    rule = {"drain": {"behavior": "Skip"}, "pods": [{"selector": {"matchLabels": {"app": "monitor"}}}]}
    theirs = {"machines": [{"clusterSelector": {"matchLabels": {"team": "theirs"}}}]}
    management.create(new(API, "MachineDrainRule", "fleet/theirs", spec=rule | theirs))
    add_pod_on(cluster, plain.node, "shop/web")
    assert delete_one(sandbox, *name_of(plain)).exit_code == 0
    assert_before(sandbox, "Pod shop/web", f"Machine fleet/{plain.machine}")
    assert all(workload.get("Node", host.node) for host in (hooked, labelled, ruled, etcd))

    add_pod_under_budget(cluster, hooked.node)
    management.patch(MACHINE, f"fleet/{hooked.machine}", {"metadata": {"annotations": {HOOK: "someone"}}})
    with in_background(machine_run(sandbox, *name_of(hooked))) as run:
        run.blocker(HOOK)
        assert not dig(workload.get("Node", hooked.node), "spec", "unschedulable")
        management.patch(MACHINE, f"fleet/{hooked.machine}", {"metadata": {"annotations": {HOOK: None}}})
        eventually(lambda: "shop/db" in str(management.get(MACHINE, f"fleet/{hooked.machine}")["status"]), 60)
        assert "shop/db" in run.time_out_at().step("delete").blockers[0].reason
    workload.delete("Pod", "shop/db")
    eventually(lambda: not workload.get("Node", hooked.node), 60)

    add_pod_on(cluster, labelled.node, "shop/agent", {"labels": {f"{GROUP}/drain": "skip"}})
    report = delete_one(sandbox, *name_of(labelled))
    assert (report.exit_code, says(report.step("preflight").notes, "shop/agent", "left to Cluster API")) == (0, True)

    add_pod_on(cluster, ruled.node, "shop/monitor")
    management.create(new(API, "MachineDrainRule", "fleet/monitors", spec=rule))
    no_drain = f"machine.{GROUP}/exclude-node-draining"
    management.patch(MACHINE, f"fleet/{ruled.machine}", {"metadata": {"annotations": {no_drain: "true"}}})
    assert "does not drain" in delete_one(sandbox, *name_of(ruled)).message
    management.patch(MACHINE, f"fleet/{ruled.machine}", {"metadata": {"annotations": {no_drain: None}}})
    assert delete_one(sandbox, *name_of(ruled)).exit_code == 0
    evicted = [r.name for r in sandbox.audit() if r.subresource == "eviction"]
    assert set(evicted) == {"web", "db"}
    assert not is_deleting(management.get(CLUSTER, system.key))
