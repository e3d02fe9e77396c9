"""The report says what was seen at the end, and no hang is of our own making."""

import threading
from contextlib import contextmanager

import pytest

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.run_context import Waits
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_deleting, key_of, new
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.tables import order
from tests.support.direct import run_directly, running, stopped_at
from tests.support.machines import plan
from tests.support.order import assert_before, assert_order
from tests.support.records import FINALIZERS
from tests.support.seen import annotate, deleted, disk_of, left, rows, says
from tests.support.setups import CLAIM, VOLUME, add_bound_volume, deny, on_aws, own, volume_of
from tests.support.waiting import eventually

FENCE = "ValidatingAdmissionPolicyBinding", "kube-teardown-fence"
CLEAN_UP = "service.kubernetes.io/load-balancer-cleanup"


def is_admitted(plane, body):
    try:
        return bool(plane.create(body, dry_run=True))
    except AdmissionError:
        return False


def test_what_came_while_the_fence_was_down_goes_before_the_nodes(cluster):
    workload = cluster.workload
    cluster.add_claim("shop/data", stuck=True)
    with running(cluster) as run:
        run.until_done("load-balancers")
    workload.delete(*FENCE)
    eventually(lambda: is_admitted(workload, manifests.service("shop/late")))
    cluster.add_load_balancer("shop/late")
    assert "Service shop/late" in rows(plan(cluster.sandbox, cluster.target), "delete")

    with running(cluster) as run:
        run.until_done("fence")
        workload.delete(*FENCE)
        run.until(lambda: says(run.report.step("fence").notes, "put back") and workload.get(*FENCE))
        cluster.unstick("shop/data")
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (0, [])
    assert "Service shop/late" in rows(report, "delete")
    assert_order(cluster)


def test_an_emptied_cluster_gets_its_fence_back_and_its_latecomers_named_by_a_run_that_begins_after_the_nodes(sandbox):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_node("base")
    cluster.add_load_balancer("shop/web", stuck=True)
    stopped_at(cluster, CLEAN_UP)
    cluster.unstick("shop/web")
    for step in order.needing_workload():
        assert run_directly(cluster, step=step).exit_code == 0
    cluster.workload.delete(*FENCE)
    eventually(lambda: is_admitted(cluster.workload, manifests.service("shop/late")))
    cluster.add_load_balancer("shop/late")

    report = run_directly(cluster)

    (balancer,) = left(cluster, "load-balancer")
    assert says(report.not_checked, "which are left", "Service shop/late", balancer)
    assert (report.exit_code, is_admitted(cluster.workload, manifests.service("shop/later"))) == (0, False)


def test_no_credentials_request_goes_early_along_with_its_owner(cluster):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    owners = {"of-a-service": ("Service", "shop/web"), "of-a-pod": ("Pod", key_of(workload.list("Pod", "shop")[0]))}
    for name, owner in owners.items():
        cluster.add_credentials_request(f"shop/{name}")
        own(workload, ("CredentialsRequest", f"shop/{name}"), owner)

    planned, report = plan(cluster.sandbox, cluster.target), run_directly(cluster)

    assert (report.exit_code, left(cluster)) == (0, [])
    assert "since CredentialsRequest shop/of-a-service goes later" in rows(planned)["Service shop/web"]
    assert_order(cluster)


def test_a_step_whose_finalizer_was_taken_off_by_hand_deletes_nothing_and_names_what_is_left(cluster):
    cluster.add_claim("shop/data", pod=False)
    held = [name for name in FINALIZERS if not name.endswith("volumes")]
    cluster.patch_record({"metadata": {"finalizers": held, "annotations": {"kube-teardown.dev/format": "1"}}})
    cluster.delete_record()

    report = run_directly(cluster)

    assert (report.exit_code, len(left(cluster, "disk"))) == (0, 1)
    assert says(report.not_checked, "volumes did not run", f"{CLAIM} shop/data")


def test_kept_and_gone_are_what_the_last_look_saw(cluster):
    workload = cluster.workload
    cluster.add_node("of-no-machine")
    for name in ("kept", "changed"):
        cluster.add_load_balancer(f"shop/{name}", stuck=name == "changed")
    annotate(workload, "Service", "shop/kept", keep="true")
    workload.patch("Service", "shop/changed", {"spec": {"type": "ClusterIP", "allocateLoadBalancerNodePorts": None}})
    cluster.pause("machines")

    with running(cluster) as run:
        run.until_done("volumes")
        run.until(lambda: "Service shop/changed" in rows(run.report))
        cluster.unstick("shop/changed")
        run.until(lambda: any(map(is_deleting, cluster.machines())))
        workload.delete("Service", "shop/kept")
        eventually(lambda: not workload.get("Service", "shop/kept"))
        cluster.resume("machines")
        report = run.wait()

    assert (report.exit_code, list(rows(report, "keep"))) == (0, ["Service shop/changed"])
    assert says(report.step("load-balancers").notes, "gone at the last look: Service shop/kept")
    assert says(report.not_checked, "Nodes that no worker machine names", "of-no-machine")


def test_a_row_has_its_group_its_uid_and_what_is_behind_it(sandbox):
    cluster = sandbox.cluster("ci-1")
    cluster.add_machines(1)
    cluster.add_claim("shop/data", pod=False)
    cluster.workload.create(new("karpenter.k8s.aws/v1", "EC2NodeClass", "default"))
    claim = cluster.workload.get(CLAIM, "shop/data")

    resources = {str(r): r for step in plan(sandbox, cluster.target).steps for r in step.resources}

    assert resources["EC2NodeClass default"].api_group == "karpenter.k8s.aws"
    assert resources[f"{CLAIM} shop/data"].uid == claim["metadata"]["uid"]
    assert resources[f"{VOLUME} {claim['spec']['volumeName']}"].external_id == disk_of(cluster, "shop/data")


def test_a_claim_that_is_made_again_under_its_name_is_another_row(cluster):
    cluster.add_claim("shop/data", pod=False)
    cluster.add_claim("shop/slow", pod=False, stuck=True)
    cluster.behind_proxy().script(404, "GET", r"^/apis/admissionregistration\.k8s\.io$", times=float("inf"))

    with running(cluster) as run:
        run.until(lambda: not cluster.workload.get(CLAIM, "shop/data"))
        cluster.pause("csi")
        again = manifests.claim("shop/data")
        again["spec"]["storageClassName"] = ""
        cluster.workload.create(again)
        run.until(lambda: len(deleted(cluster.sandbox, "persistentvolumeclaims")) == 3)
        assert len([r for r in run.report.step("volumes").resources if str(r) == f"{CLAIM} shop/data"]) == 2


def test_a_load_balancer_that_cloud_deletes_after_remove_finalizer_is_no_alarm(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.workload.delete("Service", "shop/web")

    # With a user's waits, the finalizer comes off after a third of the time-out, or else after 30 s.
    with running(cluster, Waits(), remove_finalizers=[CLEAN_UP], timeout="2s") as run:
        run.ctx.deadline += 25
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (0, [])
    assert "may be left" not in report.model_dump_json()
    assert says(report.not_checked, "in AWS", "buckets", "IAM", "NAT gateways", "file systems")


def test_with_no_cloud_the_way_out_of_a_lost_cluster_promises_nothing(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    address = cluster.cloud.address(left(cluster, "load-balancer")[0])
    with running(cluster) as run:
        run.until(lambda: deleted(cluster.sandbox, "services"))
    cluster.management.delete("Secret", cluster.home.kubeconfig_key)

    (blocker,) = run_directly(cluster).step("preflight").blockers

    assert "its load balancers and disks stay" in blocker.remedy
    assert says(run_directly(cluster, workload_gone=True).not_checked, "may be left", address)


def test_a_node_can_be_started_until_the_nodes_go(cluster):
    workload = cluster.workload
    cluster.add_claim("shop/data", pod=False)
    workload.delete("MachineDeployment", "kube-system/pool-1")
    eventually(lambda: not cluster.site.ready_nodes and not cluster.machines())

    with running(cluster) as run:
        run.until(lambda: not workload.get(CLAIM, "shop/data"))
        assert says(run.report.step("preflight").notes, "start one")
        workload.create(manifests.machine_deployment("rescue", 1))
        assert (run.wait().exit_code, left(cluster)) == (0, [])

    assert not is_admitted(workload, manifests.machine_deployment("later", 1))


def add_file_server(cluster, link):
    """A server on a disk, a claim that it serves, and a client on that."""
    workload = cluster.workload
    cluster.add_claim("nfs/server", pod=False)
    pod = manifests.pod("nfs/server", "server")
    pod["spec"]["containers"][0]["args"] = ["-provisioner=example.com/nfs"] if link == "provisioner" else []
    workload.create(pod)
    service = workload.create(
        new("v1", "Service", "nfs/server", spec={"selector": {"app": "server"}, "ports": [{"port": 2049}]})
    )
    server = {"address": service["spec"]["clusterIP"], "name": "server.nfs.svc.cluster.local"}.get(link, "10.9.9.9")
    add_bound_volume(
        cluster, "shop/files", {"nfs": {"server": server, "path": "/files"}}, provisioner="example.com/nfs"
    )
    cluster.add_pod("shop/client", "files")


@pytest.mark.parametrize("link", ["address", "provisioner", "none"])
def test_what_serves_storage_from_inside_goes_after_what_it_serves(cluster, link):
    workload = cluster.workload
    add_file_server(cluster, link)

    with running(cluster) as run:
        run.until(lambda: dig(workload.get(VOLUME, "files"), "status", "phase") in ("Released", "Failed"))
        assert not is_deleting(workload.get(CLAIM, "nfs/server"))
        workload.delete(VOLUME, "files")  # As its provisioner would.
        assert (run.wait().exit_code, left(cluster)) == (0, [])

    assert_before(cluster.sandbox, ("Pod shop/client", f"{VOLUME} files"), ("Pod nfs/server", f"{CLAIM} nfs/server"))


def test_a_kept_volume_keeps_the_disk_of_the_server_that_holds_its_data(cluster):
    add_file_server(cluster, "name")
    annotate(cluster.workload, CLAIM, "shop/files", keep="true")

    kept = rows(plan(cluster.sandbox, cluster.target), "keep")

    assert "holds the data of PersistentVolume files" in kept[f"{VOLUME} {volume_of(cluster, 'nfs/server')}"]


def test_a_policy_that_stops_a_controller_is_named_and_the_controller_is_not_blamed(cluster):
    workload = cluster.workload
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    volume = volume_of(cluster, "shop/data")
    deny(workload, VOLUME, volume, "volumes stay", allowed="request.userInfo.username == 'teardown'")
    deny(workload, "Service", "shop/web", "finalizers stay", "UPDATE", "has(object.metadata.finalizers)")

    with running(cluster) as run:
        for_all, for_some = run.blocker("finalizers stay"), run.blocker("it is Released")

    assert "its finalizers cannot come off" in for_all.reason
    assert "cloud controller manager" not in for_all.reason
    assert "must pass ValidatingAdmissionPolicy guard-persistentvolumes" in for_some.reason


def test_no_csi_controller_is_blamed_for_a_volume_of_another_provisioner(cluster):
    add_bound_volume(cluster, "shop/folder", {"hostPath": {"path": "/data"}}, provisioner="example.com/path")
    assert "CSI" not in stopped_at(cluster, "waits for example.com/path").reason


@contextmanager
def with_services_unwatched(cluster):
    """Their watch gets no answer until the end of the block."""
    faults, caught_up = cluster.behind_proxy(), threading.Event()
    choose = faults.choose

    def hold_the_watch(plane, method, path, authorization):
        if "/services?" in path and "watch=" in path:
            caught_up.wait(90)
        return choose(plane, method, path, authorization)

    faults.choose = hold_the_watch
    try:
        yield
    finally:
        caught_up.set()


def test_a_wait_is_not_explained_from_a_watch_that_has_yet_to_show_our_delete(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)

    with with_services_unwatched(cluster), running(cluster) as run:
        first = run.blocker("")

    assert CLEAN_UP in first.reason
    assert first.remedy


def test_a_step_that_a_list_shows_empty_before_its_watch_does_still_waits_for_what_comes_back(cluster, monkeypatch):
    cluster.add_load_balancer("shop/web")
    settled = []
    monkeypatch.setattr(InClusterStep, "settle", lambda step, _: settled.append(step.name))

    with with_services_unwatched(cluster), running(cluster, Waits(before_diagnosis=3)) as run:
        run.until_done("load-balancers")

    assert "load-balancers" in settled
