"""Gardener's machine controller manager with its AWS provider."""

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.controllers import gardener
from kube_teardown.sandbox.objects import dig, finalizers_of, is_deleting
from kube_teardown.sandbox.standins.gardener import (
    CLASS,
    DRAIN,
    FINALIZER,
    MACHINE,
    NODE_FINALIZER,
    SECRET_FINALIZER,
    Gardener,
)
from tests.support.direct import running
from tests.support.machines import (
    add_pod_on,
    add_pod_under_budget,
    delete_one,
    names,
    snapshot_of,
    tear_down,
    vouch_for,
)
from tests.support.order import assert_before, assert_order
from tests.support.seen import annotate, deleted, left, says, writes
from tests.support.waiting import eventually

REQUIRES = gardener.REQUIRES


@pytest.fixture
def new_shoot(sandbox, supply):
    """Makes a cluster and its machine controllers. The record names no cloud, so only they can end an instance."""
    if supply:
        supply.install_crds(sandbox, sandbox.management)

    def make(name, plane=None):
        cluster = sandbox.cluster(name, aws=bool(supply), plane=plane)
        if supply:
            shoot = gardener.RealGardener(cluster, supply)
        else:
            cluster.run(shoot := Gardener(cluster.site, node_prefix="ip-"))
        cluster.patch_record({"spec": shoot.spec | {"cloud": None}})
        return cluster, shoot

    return make


def machine_of(shoot, host):
    return shoot.site.management.get(MACHINE, f"{shoot.namespace}/{host.machine}")


def agents(cluster):
    leases = names(cluster.workload, "Lease", "kube-system")
    return [name.removeprefix("gardener-node-agent-") for name in leases if name.startswith("gardener")]


def test_machines_go_before_their_classes_and_those_before_their_secrets(sandbox, new_shoot):
    (cluster, shoot), (other, neighbour) = new_shoot("ci-1"), new_shoot("ci-12", "neighbour")
    management = sandbox.management
    (theirs,) = neighbour.add_pool("small", 1)
    host, _ = shoot.add_pool("small", 2)
    shoot.add_pool_without_nodes("large", 1)
    cluster.add_load_balancer("shop/web")
    add_pod_under_budget(cluster, host.node)
    held = [(CLASS, "small"), ("Secret", "small"), ("Secret", "cloudprovider")]
    finalizers = [finalizers_of(management.get(kind, f"{shoot.namespace}/{name}")) for kind, name in held]
    assert finalizers == [[FINALIZER], [SECRET_FINALIZER], [SECRET_FINALIZER]]
    before = snapshot_of(management, "ci-12"), neighbour.instances()
    assert (len(shoot.instances()), len(neighbour.instances())) == (3, 1)

    report = tear_down(sandbox, cluster.target)

    assert (report.exit_code, report.outcome) == (0, "deleted")
    assert says(report.not_checked, "Gardener's to delete")
    assert (shoot.instances(), left(cluster)) == ([], [])
    assert_order(cluster)
    small = f"{shoot.namespace}/small"
    assert_before(sandbox, f"MachineDeployment {small}", f"MachineSet {small}", "deleted")
    assert_before(sandbox, "Pod shop/db", f"Node {host.node}")
    assert_before(sandbox, ("Node ", "Machine ", "MachineSet ", "MachineDeployment "), "MachineClass ")
    assert_before(sandbox, "MachineClass ", f"Secret {shoot.namespace}/")
    assert not deleted(sandbox, "nodes")
    assert names(management, "Secret", shoot.namespace) == ["cloudprovider"]
    eventually(lambda: not finalizers_of(management.get("Secret", f"{shoot.namespace}/cloudprovider")))
    assert names(cluster.workload, "Node") == agents(cluster) == []
    assert names(other.workload, "Node") == agents(other) == [theirs.node]
    assert (snapshot_of(management, "ci-12"), neighbour.instances()) == before


def test_one_machine_is_matched_to_its_node_and_drained_and_the_other_stays(sandbox, new_shoot):
    cluster, shoot = new_shoot("ci-1")
    host, other = shoot.add_pool("small", 2)
    add_pod_on(cluster, host.node, "shop/web")
    node, name = cluster.workload.get("Node", host.node), f"gardener/{host.machine}"
    assert finalizers_of(node) == [NODE_FINALIZER]
    assert node["spec"]["providerID"] != machine_of(shoot, host)["spec"]["providerID"]
    ending, staying = (machine_of(shoot, each)["spec"]["providerID"].rpartition("/")[2] for each in (host, other))

    annotate(cluster.workload, "Node", host.node, protect="true")
    refused = delete_one(sandbox, name, cluster.target)
    assert (refused.exit_code, writes(sandbox)) == (4, [])
    assert f"Node {host.node} is protected" in refused.message
    annotate(cluster.workload, "Node", host.node, protect=None)
    report = delete_one(sandbox, name, cluster.target)

    assert (report.exit_code, report.outcome) == (0, "deleted")
    assert says(report.step("preflight").notes, f"MachineDeployment {shoot.namespace}/small will replace")
    first, second, *_ = writes(sandbox)
    assert (first.name, first.body["spec"], second.subresource) == (host.node, {"unschedulable": True}, "eviction")
    assert_before(sandbox, "Pod shop/web", "Machine ")
    assert {ending, staying} & set(shoot.instances()) == {staying}
    assert names(cluster.workload, "Node") == agents(cluster) == [other.node]
    assert not is_deleting(machine_of(shoot, other))
    assert not dig(cluster.workload.get("Node", other.node), "spec", "unschedulable")
    assert delete_one(sandbox, name, cluster.target).exit_code == 2


def test_a_drain_that_was_under_way_is_got_past_and_an_instance_that_will_not_end_is_named(sandbox, new_shoot):
    cluster, shoot = new_shoot("ci-1")
    draining, stuck = shoot.add_pool("small", 2)
    shoot.stick(stuck)
    # The real controller gives up at once on a budget whose pods are all healthy.
    unschedulable = manifests.pod("shop/db-2")
    unschedulable["metadata"]["labels"], unschedulable["spec"]["nodeSelector"] = {"app": "db"}, {"no": "node"}
    cluster.workload.create(unschedulable)
    add_pod_under_budget(cluster, draining.node)
    sandbox.management.delete(MACHINE, f"{shoot.namespace}/{draining.machine}")
    eventually(lambda: dig(cluster.workload.get("Node", draining.node), "spec", "unschedulable"), 60)
    eventually(lambda: dig(machine_of(shoot, draining), "status", "lastOperation", "description") == DRAIN)

    with running(cluster, timeout="3m") as run:
        assert run.blocker("Gardener failed to delete it").name == stuck.machine
        run.until(lambda: names(sandbox.management, MACHINE) == [stuck.machine])
        assert (deleted(sandbox, "pods"), deleted(sandbox, "machineclasses")) == (["db"], [])
        assert len(shoot.instances()) == 1
        shoot.unstick(stuck)
        assert run.wait().exit_code == 0

    assert not shoot.instances()


def test_with_the_workload_gone_the_finalizer_is_offered_only_once_every_instance_is_gone(sandbox, new_shoot):
    cluster, shoot = new_shoot("ci-1")
    first, last = shoot.add_pool("small", 2)
    shoot.stick(last)
    vouch_for(cluster, shoot)
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)
    shoot.lose_workload()
    flag = f"--remove-finalizer {FINALIZER}"

    with running(cluster, workload_gone=True, timeout="3m") as run:
        blocker = run.blocker("its instance is gone")
        assert (blocker.name, flag in blocker.remedy, len(shoot.instances())) == (first.machine, False, 1)
        shoot.unstick(last)
        run.until(lambda: sum(flag in each.remedy for each in run.report.step("nodes").blockers) == 2)
    assert not shoot.instances()

    report = tear_down(sandbox, cluster.target, workload_gone=True, remove_finalizers=[FINALIZER])

    assert (report.exit_code, names(sandbox.management, MACHINE), names(sandbox.management, CLASS)) == (0, [], [])
