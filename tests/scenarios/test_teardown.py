import os
import signal

import pytest

from kube_teardown.sandbox.objects import dig, is_deleting, new
from tests.support.blocking import blocked
from tests.support.order import assert_order
from tests.support.seen import annotate, blocker, deleted, disk_of, finalizers, left, machines_untouched, writes
from tests.support.waiting import eventually


@pytest.mark.parametrize("record", ["managed", "kubermatic-2020", "context"])
def test_a_populated_cluster_goes_in_order_and_its_neighbour_is_unchanged(sandbox, teardown, record):
    cluster, neighbour = sandbox.cluster("ci-1", record), sandbox.cluster("ci-12", plane="neighbour")
    cluster.populate()
    neighbour.populate()
    retained, instances = disk_of(cluster, "shop/ledger"), left(cluster, "instance")
    theirs = {key: value for key, value in sandbox.management.snapshot().items() if "ci-12" in key[2]}
    before = neighbour.workload.snapshot(), left(neighbour)

    result = (teardown.installed if record == "managed" else teardown)("delete", cluster.target, "--yes")

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert left(cluster) == sorted([retained, *(instances if record == "context" else [])])
    assert not cluster.record()
    assert not cluster.credentials()
    assert_order(cluster)
    assert (neighbour.workload.snapshot(), left(neighbour)) == before
    assert len(theirs) == 3
    assert theirs.items() <= sandbox.management.snapshot().items()
    deletes = [r for r in writes(sandbox) if r.verb.startswith("delete")]
    assert {"services", "leases"} | ({"secrets"} if record == "managed" else set()) <= {r.resource for r in deletes}
    assert [r.uri for r in deletes if not dig(r.body, "preconditions", "uid")] == []


@pytest.mark.without_prefect
def test_the_first_three_clean_ups_run_side_by_side(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data", stuck=True)
    cluster.add_registry(stuck=True)
    cluster.add_credentials_request("csi")

    result = blocked(teardown, cluster, "it is Released")

    assert [blocker.split()[0] for blocker in result.blockers] == ["Service", "PersistentVolume", "Config"]
    assert not deleted(cluster.sandbox, "credentialsrequests")


@pytest.mark.without_prefect
def test_machines_outlive_a_load_balancer_that_will_not_go(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    command = ("delete", cluster.target, "--yes")

    result = blocked(teardown, cluster, "AccessDenied")
    assert result.blockers == ["Service shop/web"]
    assert "service.kubernetes.io/load-balancer-cleanup" in blocker(result)
    assert machines_untouched(cluster)

    count = len(writes(cluster.sandbox))
    early = teardown(*command, "--step", "nodes")
    assert early.exit_code == 4
    assert "nodes must wait for load-balancers" in early.stderr
    eventually(lambda: teardown("status", cluster.target).blockers)
    status = teardown("status", cluster.target)
    assert (status.exit_code, status.report["outcome"], blocker(status)) == (0, "blocked", blocker(result))
    assert len(writes(cluster.sandbox)) == count

    cluster.unstick("shop/web")
    again = teardown(*command)
    assert again.exit_code == 0
    assert (again.step("load-balancers")["state"], again.step("volumes")["state"]) == ("done", "skipped")
    assert not left(cluster)
    assert_order(cluster)


@pytest.mark.without_prefect
def test_one_step_runs_alone_and_only_in_a_teardown_that_has_begun(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.add_stateful_set("shop/db")
    command = ("delete", cluster.target, "--yes", "--step", "volumes")
    assert teardown(*command).exit_code == 4
    assert not writes(cluster.sandbox)
    cluster.patch_record(
        {"metadata": {"finalizers": [f"kube-teardown.dev/{s}" for s in ("load-balancers", "volumes")]}}
    )
    cluster.delete_record()

    result = teardown(*command)

    assert (result.exit_code, result.report["outcome"]) == (0, "in-progress")
    assert finalizers(cluster) == ["load-balancers"]
    assert not left(cluster, "disk")
    assert left(cluster, "load-balancer")


@pytest.mark.without_prefect
@pytest.mark.parametrize("record", ["managed", "kubermatic", "context"])
def test_plan_and_status_list_the_work_and_send_no_write(sandbox, teardown, record):
    cluster = sandbox.cluster("a1b2", record)
    cluster.populate()

    plan, status = teardown("plan", cluster.target), teardown("status", cluster.target)
    assert teardown("status").exit_code == 0

    assert (plan.exit_code, plan.report["outcome"], status.exit_code) == (0, "planned", 0)
    assert {r["name"] for r in plan.step("load-balancers")["resources"]} == {"web", "api", "storefront", "edge"}
    (kept,) = (r for r in plan.step("volumes")["resources"] if r["action"] == "keep")
    assert "Retain" in kept["reason"]
    assert {r.verb for r in sandbox.audit("teardown")} <= {"get", "list"}


@pytest.mark.without_prefect
@pytest.mark.parametrize("record", ["managed", "kubermatic"])
def test_a_choice_to_keep_volumes_outlives_an_interrupted_run(sandbox, teardown, real_teardown, record):
    cluster = sandbox.cluster("a1b2", record)
    cluster.add_machines(1)
    cluster.add_claim("shop/uploads", wait=False)
    cluster.add_claim("shop/ledger", retain=True, wait=False)
    cluster.add_stateful_set("shop/db", replicas=1, wait=False)
    cluster.settle()
    disks = left(cluster, "disk")
    faults = cluster.behind_proxy()
    run = real_teardown.start("delete", cluster.target, "--yes", "--keep-volumes")
    faults.on_write(lambda n, method, path: method == "DELETE" and "clusters/" in path and run.kill(signal.SIGINT))
    interrupted = run.wait()
    assert (interrupted.exit_code, interrupted.report["outcome"]) == (1, "failed")
    assert "interrupted" in interrupted.stderr
    assert machines_untouched(cluster)

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert left(cluster, "disk") == disks
    assert not deleted(sandbox, "persistentvolumeclaims")
    assert {v["spec"]["persistentVolumeReclaimPolicy"] for v in cluster.workload.list("PersistentVolume")} == {"Retain"}


@pytest.mark.without_prefect
def test_what_is_annotated_is_kept_and_the_rest_goes(cluster, teardown):
    for name in ("kept", "other"):
        cluster.add_load_balancer(f"shop/{name}")
        cluster.add_claim(f"shop/{name}")
    annotate(cluster.workload, "Service", "shop/kept", keep="true")
    annotate(cluster.workload, "PersistentVolumeClaim", "shop/kept", keep="True")
    disk = disk_of(cluster, "shop/kept")

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert (deleted(cluster.sandbox, "services"), deleted(cluster.sandbox, "pods")) == (["other"], ["other"])
    assert left(cluster, "disk") == [disk]
    (volume,) = cluster.workload.list("PersistentVolume")
    assert volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert all(r["reason"] for step in result.report["steps"] for r in step["resources"] if r["action"] == "keep")


@pytest.mark.without_prefect
def test_kept_load_balancers_are_neither_deleted_nor_fenced(cluster, teardown):
    cluster.add_load_balancer("shop/web")

    assert teardown("delete", cluster.target, "--yes", "--keep-load-balancers").exit_code == 0

    assert len(left(cluster, "load-balancer")) == 1
    assert cluster.workload.create(
        new("v1", "Service", "shop/new", spec={"type": "LoadBalancer", "ports": [{"port": 1}]})
    )


@pytest.mark.without_prefect
def test_the_credentials_wait_for_a_finalizer_of_someone_else(cluster, teardown):
    cluster.patch_record({"metadata": {"finalizers": ["example.com/backup"]}})
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: "example.com/backup remains" in run.output, 60)
    assert cluster.credentials()
    assert finalizers(cluster) == ["backup", "credentials"]

    cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/credentials"]}})

    assert run.wait().exit_code == 0
    assert not cluster.credentials()
    assert_order(cluster)


@pytest.mark.without_prefect
def test_credentials_are_kept_unless_the_record_says_to_delete_them(cluster, teardown):
    cluster.patch_record({"spec": {"deleteCredentials": None}})

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert cluster.credentials()
    assert [r["action"] for r in result.step("credentials")["resources"]] == ["keep"]


@pytest.mark.without_prefect
def test_a_late_rerun_does_not_need_the_workload(cluster, teardown):
    cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/credentials"]}})
    cluster.delete_record()
    cluster.management.delete("Secret", cluster.home.kubeconfig_key)

    assert teardown("delete", cluster.target, "--yes").exit_code == 0

    assert not cluster.credentials()
    assert not [r for r in cluster.sandbox.audit("teardown") if r.plane == "workload"]


@pytest.mark.without_prefect
def test_finalizers_stripped_during_a_run_are_a_failure_and_no_success(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: is_deleting(cluster.workload.get("Service", "shop/web")), 60)

    cluster.patch_record({"metadata": {"finalizers": []}})

    result = run.wait()
    assert result.exit_code == 1
    assert "someone removed its finalizers" in result.stderr
    assert machines_untouched(cluster)


@pytest.mark.without_prefect
def test_release_lets_go_and_deletes_nothing(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied")
    assert teardown("release", cluster.target).exit_code == 4

    assert teardown("release", cluster.target, "--yes").exit_code == 0

    assert not cluster.record()
    assert not cluster.workload.list("ValidatingAdmissionPolicy")
    assert not cluster.management.list("Lease", "kube-system", fields="metadata.name=kube-teardown.managedcluster.a1b2")
    assert cluster.credentials()
    assert machines_untouched(cluster)


@pytest.mark.without_prefect
def test_a_contexts_fence_stays_up_until_it_is_released(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "context")
    assert teardown("delete", cluster.target, "--yes").exit_code == 0
    assert cluster.workload.list("ValidatingAdmissionPolicyBinding")

    assert teardown("release", cluster.target, "--yes").exit_code == 0

    assert not cluster.workload.list("ValidatingAdmissionPolicyBinding")
    assert not cluster.record()


@pytest.mark.slow
def test_with_no_prefect_server_a_temporary_one_comes_and_goes(cluster, teardown, tmp_path):
    cluster.add_load_balancer("shop/web")
    env = {"PREFECT_API_URL": None, "PREFECT_HOME": tmp_path / "prefect"}
    run = teardown.start("delete", cluster.target, "--yes", env=env, json=False)
    eventually(lambda: "temporary Prefect server" in run.output, 60)
    (server,) = os.popen(f"ps -o pid= --ppid {run.pid}").read().split()

    result = run.wait()

    assert (result.exit_code, result.stderr) == (0, "")
    assert "managed/a1b2 load-balancers: delete: Service shop/web" in result.stdout
    assert "Flow run" not in result.stdout
    assert "\x1b" not in result.stdout
    with pytest.raises(ProcessLookupError):
        os.kill(int(server), 0)
