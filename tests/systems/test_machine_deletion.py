"""`delete-machine`."""

import os
import pty
import subprocess

import pytest
import urllib3

from kube_teardown.sandbox.objects import dig, is_deleting, new
from kube_teardown.sandbox.standins import cluster_api, gardener
from tests.support.command import SCRIPT
from tests.support.direct import machine_run
from tests.support.machines import (
    SECRET,
    add_attachment,
    add_pod_on,
    add_pod_under_budget,
    all_that_prefect_holds,
    delete_one,
    names,
    one_blocked_at,
    perform,
    with_cluster_api,
)
from tests.support.order import assert_before
from tests.support.seen import annotate, blocker, deleted, left, writes
from tests.support.single_machines import (
    under_cluster_api,
    under_gardener,
    under_gardeners_local_provider,
    under_karpenter,
    under_kubermatic,
    under_tke,
)
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    "build",
    [under_kubermatic, under_gardeners_local_provider, under_tke, under_cluster_api, under_karpenter],
)
def test_one_machine_is_drained_and_deleted_and_then_not_found(sandbox, teardown, prefect_server, build):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, owner = build(cluster)
    add_pod_on(cluster, node, "shop/web")
    others, record = set(names(cluster.workload, "Node")) - {node}, cluster.record()
    command = ("delete-machine", machine, "--cluster", target, "--yes")

    result = teardown(*command)

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert others <= set(names(cluster.workload, "Node")) - {node}
    assert not cluster.workload.get("Node", node)
    assert not cluster.workload.get("Lease", f"kube-system/gardener-node-agent-{node}")
    first, second, *_ = writes(sandbox)
    assert (first.name, first.body["spec"], second.subresource) == (node, {"unschedulable": True}, "eviction")
    assert_before(sandbox, "Pod shop/web", ("Machine ", "NodeClaim "))
    notes = result.step("preflight")["notes"]
    assert [note.startswith(owner) and "will replace" in note for note in notes] == [True] * bool(owner)
    assert cluster.record() == record
    assert not [r for r in writes(sandbox) if r.resource in ("managedclusters", "configmaps")]
    assert SECRET not in result.output + all_that_prefect_holds(prefect_server)
    assert teardown(*command).exit_code == 2
    assert teardown(*command, "--ignore-not-found").exit_code == 0


def test_a_budget_that_blocks_is_named_and_the_rerun_goes_on(sandbox, teardown, prefect_server):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, _ = under_gardener(cluster)
    add_pod_under_budget(cluster, node)
    labels = {"app": "agent"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a.invalid/a"}]}}
    cluster.workload.create(
        new("apps/v1", "DaemonSet", "shop/agent", spec={"selector": {"matchLabels": labels}, "template": template})
    )
    add_pod_on(cluster, node, "shop/static", {"annotations": {"kubernetes.io/config.mirror": "hash"}})
    eventually(lambda: len(cluster.workload.list("Pod", fields=f"spec.nodeName={node}")) == 3)
    command = ("delete-machine", machine, "--cluster", target)

    assert teardown(*command).exit_code == 4
    assert not writes(sandbox)
    result = teardown.start(*command, "--yes").time_out_at("allows no disruption")
    assert (result.exit_code, result.blockers) == (3, ["Pod shop/db"])
    assert "PodDisruptionBudget shop/db allows no disruption" in blocker(result)
    assert result.step("drain")["seconds"] < 10
    assert not is_deleting(cluster.workload.get("Pod", "shop/db"))
    assert not deleted(sandbox, "machines")

    cluster.workload.delete("PodDisruptionBudget", "shop/db")
    assert teardown(*command, "--yes").exit_code == 0
    assert {r.name for r in writes(sandbox) if r.resource == "pods"} == {"db"}

    def ask(what, **body):
        return urllib3.request("POST", f"{prefect_server.api_url}/{what}/filter", json=body).json()

    (run,) = ask("flow_runs", flows={"name": {"any_": ["delete-machine"]}}, sort="START_TIME_DESC", limit=1)
    steps = {step["name"] for step in result.report["steps"]}
    eventually(lambda: {task["name"] for task in ask("task_runs", flow_runs={"id": {"any_": [run["id"]]}})} == steps)


def test_on_a_terminal_it_asks(sandbox, prefect_server):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, _ = under_gardener(cluster)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"small-0\n")
    try:
        command = [SCRIPT, "delete-machine", machine, "--cluster", target]
        env = os.environ | sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url}
        done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, env=env)
    finally:
        os.close(keyboard)
        os.close(terminal)

    assert done.returncode == 0, done
    assert "Type small-0 to go on" in done.stderr
    assert "will replace this machine" in done.stdout
    assert not cluster.workload.get("Node", node)


def test_the_guards_refuse_before_any_write(sandbox):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12")
    machine, target, node, _ = under_cluster_api(cluster)
    with_cluster_api(neighbour).add_deployment(1)
    management = sandbox.management

    def refusal(machine=machine, target=target, **chosen):
        report = delete_one(sandbox, machine, target, **chosen)
        return report.exit_code, report.message

    for case, code, words in (
        (refusal("cluster-api/ci-12-md-0"), 4, "not a worker machine"),
        (refusal("cluster-api/ci-1-cp"), 4, "not a worker machine"),
        (refusal("cluster-api/elsewhere/ci-1-md-0"), 4, "not in elsewhere"),
        (refusal("gardener/ci-1-md-0"), 4, "names no machines of type gardener"),
        (refusal("karpenter/fleet/spot-0"), 2, "no namespace"),
        (refusal("protocol/x"), 2, "is not a machine"),
        (refusal("tke//x"), 2, "is not a machine"),
        (refusal(target="cluster-api/fleet/typo", ignore_not_found=True), 2, "does not exist"),
        (refusal(uid="another"), 4, "was replaced"),
    ):
        assert (case[0], words in case[1]) == (code, True), case
    for plane, kind, key in (
        (management, cluster_api.CLUSTER, "fleet/ci-1"),
        (management, cluster_api.MACHINE, "fleet/ci-1-md-0"),
        (cluster.workload, "Namespace", "kube-system"),
        (cluster.workload, "Node", node),
    ):
        annotate(plane, kind, key, protect="true")
        assert "is protected" in refusal()[1]
        annotate(plane, kind, key, protect=None)
    management.patch(cluster_api.CLUSTER, "fleet/ci-1", {"spec": {"paused": True}})
    assert "paused by someone else" in refusal()[1]
    annotate(management, "ManagedCluster", "ci-1", protect="true")
    assert "is protected" in refusal("karpenter/x", cluster.target)[1]
    assert "managed/ci-1 is the same cluster" in refusal("karpenter/x", neighbour.target)[1]
    annotate(management, "ManagedCluster", "ci-1", protect=None)
    neighbour.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/nodes"]}})
    neighbour.delete_record()
    assert "has begun" in refusal("karpenter/x", neighbour.target)[1]
    assert not writes(sandbox)


def test_the_machine_waits_for_its_volumes_unless_its_kubelet_is_lost(sandbox):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, _ = under_gardener(cluster)
    add_attachment(cluster, node)

    report = one_blocked_at(sandbox, machine, target, "must detach")
    assert (report.exit_code, [str(b) for b in report.step("detach").blockers]) == (3, ["VolumeAttachment csi-1"])
    assert len(left(cluster)) == 2

    add_pod_on(cluster, node, "shop/web")
    cluster.set_node_ready(node, False)
    sandbox.management.patch(
        gardener.MACHINE, "shoot--ci--ci-1/small-0", {"metadata": {"labels": {"force-deletion": "True"}}}
    )
    report = delete_one(sandbox, machine, target)
    assert report.exit_code == 0
    assert "not seen to stop" in report.step("drain").notes[0]
    assert "not seen to detach" in report.step("detach").notes[0]


def test_a_node_that_outlives_its_machine_blocks_until_its_name_is_anothers(sandbox):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, _ = under_gardener(cluster)
    before = cluster.workload.get("Node", node)

    for spec, exit_code in ((before["spec"], 3), ({"providerID": "aws:///elsewhere/i-1"}, 0)):
        lease = f"kube-system/gardener-node-agent-{node}"
        cluster.workload.patch("Lease", lease, {"metadata": {"ownerReferences": None}})
        with machine_run(sandbox, machine, target) as run:
            perform(run, "preflight", "cordon", "drain", "detach", "delete")
            cluster.workload.create(new("v1", "Node", node, spec=spec))
            run.ctx.deadline = run.ctx.now()
            assert perform(run, "verify").exit_code == exit_code
        assert not dig(cluster.workload.get("Node", node), "metadata", "deletionTimestamp")
        assert cluster.workload.get("Lease", lease)
        machine, node = "gardener/small-1", "small-1"
