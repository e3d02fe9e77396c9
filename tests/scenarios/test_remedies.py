"""Every remedy that prints a command is pasted into a shell by some test. Those that no scenario needs are here."""

import ast
import re
from pathlib import Path

from kube_teardown.sandbox.objects import dig, new
from tests.support.direct import run_directly, running, stopped_at
from tests.support.machines import add_pod_under_budget, one_blocked_at, with_karpenter
from tests.support.seen import disk_of, left, rows
from tests.support.setups import VOLUME, on_aws, paste, volume_of
from tests.support.single_machines import under_kubermatic

ROOT = Path(__file__).parents[2]
CARRIED_OUT_BY = {
    "controller": "test_a_running_controllers_log test_a_driver_whose_own_claim_is_gone",
    "claim_under_snapshot": "test_a_snapshot_that_is_not_ready",
    "pod_on_lost_node": "test_a_pod_on_a_lost_node",
    "pod_shutting_down": "test_what_is_only_to_be_looked_at",
    "volume_attached": "test_volumes_that_will_not_go",
    "node_left_over": "test_a_node_that_nobody_deletes",
    "held_by": "test_what_is_only_to_be_looked_at",
    "made_again": "test_with_no_fence_a_stateful_set",
    "_retain": "test_a_disk_that_is_kept_as_advised test_a_provisioned_volume_that_no_claim_holds",
    "_detach": "test_routes_that_may_not_be_listed",
    "_revive": "test_a_dead_webhook",
    "explained": "test_a_pause_on_anything",
    "collector": "test_the_aws_providers_collector",
    "_with_its_protection": "test_a_service_with_deletion_protection",
    "_attached_volume": "test_what_the_controller_only_logs",
    "_external_instance": "test_what_the_controller_only_logs",
    "_failed_deletion": "test_what_the_cloud_answers",
    "_way_back": "test_a_machine_that_is_kept_after_all",
    "_deletion": "test_karpenter_goes_first",
    "_if_refused": "test_a_pool_that_an_unknown_provider",
    "find": "test_a_machine_keeps_its_finalizer",
    "refuse_if_asleep": "test_a_hibernated_shoot",
    "_with_progress": "test_each_rerun_goes_on",
    "registry_not_removed": "test_a_failed_removal_is_explained_though_neither_",
    "cancel": "test_a_spot_request_that_may_not_be_cancelled",
    **dict.fromkeys(("find_one", "holding"), "test_one_machine_waits_for_do_not_disrupt"),
    **dict.fromkeys(("_of_kept", "_of_snapshot_contents", "_of_operators"), "test_what_gardener_would_destroy"),
    "way_in": "test_what_gardener_would_destroy test_a_token_is_renewed",
    **dict.fromkeys(("command", "refuse_if_barred", "_stack"), "test_an_owner_or_a_protection_is_refused"),
    "_existing": "test_a_token_is_renewed",
    "log_groups": "test_one_command_with_no_kubeconfig",
    "_deleting": "test_a_protection_a_pause_or_another_cluster",
    "unprotect_command": "test_what_is_protected_in_aws",
    "keep_disk_command": "test_what_is_protected_in_aws",
    "delete_command": "test_a_load_balancer_under_another_name test_an_instance_that_no_machine_named",
    "tag_command": "test_a_load_balancer_under_another_name test_an_instance_that_no_machine_named",
}


def functions(*folders):
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        nodes = ast.walk(ast.parse(file.read_text()))
        yield from ((node.name, ast.unparse(node)) for node in nodes if isinstance(node, ast.FunctionDef))


def test_no_remedy_prints_a_command_that_no_test_pastes():
    folders = ("steps", "systems", "gate", "diagnosis", "keeping", "machines", "clouds")
    product = functions(*(f"kube_teardown/{name}" for name in folders))
    printing = {name for name, source in product if re.search(r"\.kubectl\b|\.command\(|aws_command\(", source)}
    pasting = [name for name, source in functions("tests") if "paste(" in source]

    assert printing - {"kubectl", "aws_command"} == set(CARRIED_OUT_BY)
    assert [t for ts in CARRIED_OUT_BY.values() for t in ts.split() if not any(p.startswith(t) for p in pasting)] == []


def test_a_disk_that_is_kept_as_advised_outlasts_the_cloud_step(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    cluster.pause("csi")
    disk = disk_of(cluster, "shop/data")
    cluster.workload.patch(VOLUME, volume_of(cluster, "shop/data"), {"metadata": {"finalizers": None}})

    paste(sandbox, stopped_at(cluster, "it is Released").remedy, "To keep its disk and go on: ")

    report = run_directly(cluster, delete_orphan_disks=True)
    assert (report.exit_code, left(cluster), f"Volume {disk}" in rows(report, "keep")) == (0, [disk], True)


def test_what_is_only_to_be_looked_at_is_shown(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    cluster.pause("kubelet")

    with running(cluster) as run:
        service, pod = run.blocker("AccessDenied"), run.blocker("has not finished stopping")

    assert "AccessDenied" in paste(cluster.sandbox, service.remedy, "See: ")
    assert "Terminating" in paste(cluster.sandbox, pod.remedy, "After that: ")


def test_a_running_controllers_log_is_asked_for(cluster):
    """No container runs in the sandbox, so the request is as far as this can go."""
    cluster.add_pod("kube-system/cloud-controller-manager")
    cluster.add_load_balancer("shop/web", stuck=True)

    paste(cluster.sandbox, stopped_at(cluster, "which is running").remedy, "See its log: ", check=False)

    asked = [(r.namespace, r.name) for r in cluster.sandbox.audit("teardown") if r.subresource == "log"]
    assert asked == [("kube-system", "cloud-controller-manager")]


def test_a_node_that_nobody_deletes_can_be_deleted_as_advised(sandbox, cluster):
    (host,) = (system := with_karpenter(cluster)).add_pool("spot", 1)
    cluster.set_node_ready(host.node, False)
    cluster.workload.patch("Node", host.node, {"metadata": {"finalizers": None}})
    system.nodes_of = lambda holder: []

    with running(cluster) as run:
        paste(sandbox, run.blocker("nobody has deleted it").remedy, "If it is really off: ")
        assert (run.wait().exit_code, left(cluster)) == (0, [])


def test_a_machine_that_is_kept_after_all_can_be_uncordoned(cluster):
    machine, target, node, _ = under_kubermatic(cluster)
    add_pod_under_budget(cluster, node)
    report = one_blocked_at(cluster.sandbox, machine, target, "disruption")
    (blocker,) = report.step("drain").blockers
    assert dig(cluster.workload.get("Node", node), "spec", "unschedulable")

    paste(cluster.sandbox, blocker.remedy, "To keep the machine instead: ")

    assert not dig(cluster.workload.get("Node", node), "spec", "unschedulable")


def test_a_load_balancer_under_another_name_blocks_until_it_is_deleted_or_kept(sandbox):
    cluster = on_aws(sandbox)
    make, tags = cluster.cloud.network, {"elbv2.k8s.aws/cluster": "my-eks"}
    made = {
        f"{kind}-{fate}": create(tags, [])
        for fate in ("goes", "stays")
        for kind, create in (("v2", make.load_balancer), ("classic", make.classic_load_balancer))
    }
    for name, id in made.items():
        cluster.workload.create(
            new("networking.k8s.io/v1", "Ingress", f"shop/{name}", spec={"ingressClassName": "other", "rules": [{}]})
        )
        status = {"loadBalancer": {"ingress": [{"hostname": cluster.cloud.address(id)}]}}
        cluster.workload.patch("Ingress", f"shop/{name}", {"status": status}, "status")

    with running(cluster) as run:
        run.blocker("but the cluster name my-eks")
        remedies = {blocker.name: blocker.remedy for blocker in run.report.step("cloud").blockers}
        for name, id in made.items():
            paste(sandbox, remedies[id], "If it is the cluster's:  " if "goes" in name else "If it should stay:  ")
        report = run.wait()

    staying = {id for name, id in made.items() if "stays" in name}
    assert (report.exit_code, set(made.values()) & sandbox.aws.ids()) == (0, staying)
    assert {f"LoadBalancer {id}" for id in staying} <= set(rows(report, "keep"))


def test_an_instance_that_no_machine_named_blocks_until_it_is_ended_or_kept(sandbox):
    cluster = on_aws(sandbox)
    goes, stays = (cluster.cloud.network.instance({"kubernetes.io/cluster/ci-1": ""}) for _ in range(2))

    with running(cluster) as run:
        run.blocker("none of the cluster's machines named it")
        remedies = {blocker.name: blocker.remedy for blocker in run.report.step("cloud").blockers}
        paste(sandbox, remedies[goes], "If it is the cluster's:  ")
        paste(sandbox, remedies[stays], "If it should stay:  ")
        assert (run.wait().exit_code, {goes, stays} & sandbox.aws.ids()) == (0, {stays})
