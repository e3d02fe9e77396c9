"""Karpenter, on its stand-in and on the real controller with its kwok provider."""

import pytest

from kube_teardown.sandbox.controllers import karpenter
from kube_teardown.sandbox.objects import dig, is_deleting, is_ready, new
from tests.support.direct import in_background, machine_run, running
from tests.support.machines import (
    add_attachment,
    add_pod_on,
    add_pod_under_budget,
    delete_one,
    identities,
    with_karpenter,
)
from tests.support.order import assert_before, assert_order
from tests.support.seen import deleted, left, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

REQUIRES = karpenter.REQUIRES
SIGN = "karpenter.sh/do-not-disrupt"


@pytest.fixture
def add_pool(supply):
    def add_pool(cluster, count):
        system = karpenter.RealKarpenter(cluster, supply) if supply else with_karpenter(cluster)
        return system.add_pool("spot", count, "KWOKNodeClass")

    return add_pool


def add_daemon(cluster, name, node, tolerations=()):
    """A DaemonSet whose one pod has `do-not-disrupt`. Returns that pod's name."""
    cluster.workload.patch("Node", node, {"metadata": {"labels": {name: "yes"}}})
    spec = {"containers": [{"name": "a", "image": "a.invalid/a"}], "nodeSelector": {name: "yes"}}
    metadata = {"labels": {"app": name}, "annotations": {SIGN: "true"}}
    template = {"metadata": metadata, "spec": spec | {"tolerations": list(tolerations)}}
    selector = {"matchLabels": {"app": name}}
    cluster.workload.create(
        new("apps/v1", "DaemonSet", f"shop/{name}", spec={"selector": selector, "template": template})
    )
    (pod,) = eventually(lambda: list(filter(is_ready, cluster.workload.list("Pod", "shop", labels=f"app={name}"))))
    return pod["metadata"]["name"]


def test_karpenter_goes_first_and_only_the_pods_that_would_hold_it_are_deleted(sandbox, cluster, add_pool):
    neighbour = sandbox.cluster("ci-12", plane="neighbour")
    first, second = add_pool(cluster, 2)
    add_pool(neighbour, 1)
    cluster.add_load_balancer("shop/web")
    add_pod_under_budget(cluster, first.node)
    add_pod_on(cluster, first.node, "shop/job", {"annotations": {SIGN: "true"}})
    add_pod_on(cluster, first.node, "shop/plain")
    daemon = add_daemon(cluster, "agent", first.node)
    add_daemon(cluster, "network", first.node, [{"operator": "Exists"}])
    add_attachment(cluster, second.node)
    before = identities(neighbour.workload, "spot"), left(neighbour)

    with running(cluster) as run:
        blocker = run.blocker("VolumesDetached: AwaitingVolumeDetachment")
        assert blocker.name == second.machine
        node = cluster.workload.get("Node", second.node)
        assert ([each["key"] for each in node["spec"]["taints"]], dig(node, "spec", "unschedulable")) == (
            ["karpenter.sh/disrupted"],
            None,
        )
        paste(sandbox, blocker.remedy, "with them attached: ")
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (0, [])
    assert_order(cluster)
    assert_before(sandbox, "NodePool spot", "NodeClaim spot")
    assert_before(sandbox, ("NodeClaim ", f"Node {first.node}", f"Node {second.node}"), "KWOKNodeClass ")
    assert_before(sandbox, "KWOKNodeClass ", "MachineDeployment ")
    assert {"db", "job", daemon} <= set(deleted(sandbox, "pods"))
    assert not [name for name in deleted(sandbox, "pods") if name.startswith(("plain", "network"))]
    assert (identities(neighbour.workload, "spot"), left(neighbour)) == before


def test_one_machine_waits_for_do_not_disrupt(sandbox, cluster, add_pool):
    (host, other), workload = add_pool(cluster, 2), cluster.workload
    name = f"karpenter/{host.machine}", cluster.target
    add_pod_on(cluster, host.node, "shop/job", {"annotations": {SIGN: "true"}})
    add_pod_on(cluster, host.node, "shop/brief", {"annotations": {SIGN: "1s"}})
    daemon = add_daemon(cluster, "agent", host.node)
    add_daemon(cluster, "network", host.node, [{"operator": "Exists"}])

    workload.patch("Node", host.node, {"metadata": {"annotations": {SIGN: "true"}}})
    refused = delete_one(sandbox, *name)
    assert (refused.exit_code, SIGN in refused.message, writes(sandbox)) == (4, True, [])
    workload.patch("Node", host.node, {"metadata": {"annotations": {SIGN: None}}})

    with in_background(machine_run(sandbox, *name)) as run:
        run.until(lambda: not workload.get("Pod", "shop/brief"))
        blocker = run.until(lambda: next((b for b in run.report.step("drain").blockers if b.name == "job"), None))
        assert not is_deleting(workload.get("Pod", "shop/job"))
        assert not is_deleting(workload.get("NodeClaim", host.machine))
        paste(sandbox, blocker.remedy, "If it may stop now: ")
        paste(sandbox, run.blocker(f"Karpenter cannot evict Pod shop/{daemon}").remedy, "If that pod may stop: ")
        assert run.wait().exit_code == 0

    assert_before(sandbox, "Pod shop/job", f"NodeClaim {host.machine}")
    assert not workload.get("Node", host.node)
    assert not is_deleting(workload.get("Node", other.node))
