from concurrent.futures import ThreadPoolExecutor

import pytest

from kube_teardown.sandbox.objects import is_deleting, new
from kube_teardown.sandbox.standins.gardener import CLASS, DEPLOYMENT, MACHINE, SET
from tests.support.blocking import timed_out
from tests.support.machines import machine_run, names, plan, tear_down, vouch_for, with_gardener
from tests.support.order import assert_before
from tests.support.seen import deleted, left, writes
from tests.support.waiting import eventually

NAMESPACE = "shoot--ci--ci-1"


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster("ci-1")


@pytest.fixture
def shoot(cluster):
    return with_gardener(cluster)


def test_a_worker_refuses_the_teardown_until_it_is_being_deleted(sandbox, cluster, shoot):
    shoot.add_pool("small", 1)
    key = f"{NAMESPACE}/ci-1"
    sandbox.management.create(new("extensions.gardener.cloud/v1alpha1", "Worker", key, {"finalizers": ["a.invalid/b"]}))

    report = tear_down(sandbox, cluster.target)
    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert "would make the machines again" in report.message

    sandbox.management.delete("Worker", key)
    assert tear_down(sandbox, cluster.target).exit_code == 0


def test_of_a_deployments_failed_machines_only_failures_to_delete_count(sandbox, cluster, shoot):
    shoot.add_pool("small", 2)
    cluster.pause("gardener")
    failed = [
        {"name": name, "lastOperation": {"type": type, "state": "Failed", "description": f"{type} went wrong"}}
        for name, type in (("small-0", "Create"), ("small-1", "Delete"), ("long-gone", "Delete"))
    ]
    sandbox.management.patch(DEPLOYMENT, f"{NAMESPACE}/small", {"status": {"failedMachines": failed}}, "status")
    for name in ("small-0", "small-1"):
        sandbox.management.patch(MACHINE, f"{NAMESPACE}/{name}", {"metadata": {"labels": {"force-deletion": "True"}}})
        sandbox.management.delete(MACHINE, f"{NAMESPACE}/{name}")

    blockers = plan(sandbox, cluster.target).step("nodes").blockers
    assert [(b.name, b.reason) for b in blockers] == [("small-1", "Gardener failed to delete it: Delete went wrong")]

    cluster.resume("gardener")
    assert tear_down(sandbox, cluster.target).exit_code == 0


def test_an_owner_is_found_by_reference_and_else_by_label(sandbox, cluster, shoot):
    shoot.add_pool("small", 3)
    cluster.pause("gardener")

    def owner_after(kind, name, metadata, machine):
        sandbox.management.patch(kind, f"{NAMESPACE}/{name}", {"metadata": metadata})
        with machine_run(sandbox, f"gardener/{machine}", cluster.target) as run:
            return [note.split()[0] for note in run.preview(look=False).step("preflight").notes]

    record = cluster.record()["metadata"]
    foreign = {
        "apiVersion": "kube-teardown.dev/v1alpha1",
        "kind": "ManagedCluster",
        "name": "ci-1",
        "uid": record["uid"],
    }
    assert owner_after(MACHINE, "small-0", {"ownerReferences": None}, "small-0") == ["MachineDeployment"]
    assert owner_after(MACHINE, "small-0", {"labels": {"name": None}}, "small-0") == []
    assert owner_after(MACHINE, "small-1", {"ownerReferences": [foreign]}, "small-1") == []
    assert owner_after(SET, "small-set", {"ownerReferences": None}, "small-2") == ["MachineDeployment"]
    assert owner_after(SET, "small-set", {"labels": None}, "small-2") == ["MachineSet"]

    cluster.resume("gardener")
    assert tear_down(sandbox, cluster.target).exit_code == 0
    assert not left(cluster)


def test_a_local_machine_loses_its_secret_then_its_pod_and_its_node_only_once_that_is_gone(sandbox, cluster, shoot):
    management, pod = sandbox.management, f"{NAMESPACE}/machine-local-0"
    shoot.add_pool("local", 3, "local")
    shoot.add_pool("cloud", 1)
    management.patch("Pod", pod, {"metadata": {"finalizers": ["a.invalid/slow"]}})
    management.delete("Secret", f"{NAMESPACE}/machine-local-1-userdata")
    management.patch(MACHINE, f"{NAMESPACE}/local-1", {"metadata": {"finalizers": None}})
    management.delete("Pod", f"{NAMESPACE}/machine-local-2")
    management.create(new("v1", "Pod", f"{NAMESPACE}/machine-cloud-0", spec=management.get("Pod", pod)["spec"]))

    with ThreadPoolExecutor() as pool:
        run = pool.submit(tear_down, sandbox, cluster.target)
        eventually(lambda: names(management, MACHINE) == ["local-0"] and is_deleting(management.get("Pod", pod)), 40)
        assert names(cluster.workload, "Node") == ["local-0"]
        management.patch("Pod", pod, {"metadata": {"finalizers": None}})

    assert run.result().exit_code == 0
    assert_before(sandbox, f"Secret {pod}-userdata", f"Pod {pod}")
    assert_before(sandbox, f"Pod {pod}", "Node local-0")
    assert run.result().step("nodes").notes == [f"the Pod machine-local-2 of Machine {NAMESPACE}/local-2 was not found"]
    assert names(management, "Pod", NAMESPACE) == ["machine-cloud-0"]


def test_a_class_secret_is_awaited_and_the_credentials_are_kept_even_once_the_classes_are_gone(sandbox, cluster, shoot):
    shoot.add_pool("small", 1)
    sandbox.management.patch("Secret", f"{NAMESPACE}/small", {"metadata": {"finalizers": ["a.invalid/b"]}})

    report = timed_out(lambda t: tear_down(sandbox, cluster.target, timeout=t), lambda r: "a.invalid/b" in r.message)
    assert (report.exit_code, names(sandbox.management, CLASS)) == (3, [])
    assert [str(blocker) for blocker in report.step("nodes").blockers] == [f"Secret {NAMESPACE}/small"]

    sandbox.management.patch("Secret", f"{NAMESPACE}/small", {"metadata": {"finalizers": None}})
    assert tear_down(sandbox, cluster.target).exit_code == 0
    assert "cloudprovider" not in deleted(sandbox, "secrets")


def test_with_the_workload_gone_the_machines_still_go_and_it_is_never_asked(sandbox, cluster, shoot):
    shoot.add_pool("small", 2)
    shoot.add_pool("local", 1, "local")
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)
    assert "set spec.machines.uid" in tear_down(sandbox, cluster.target, workload_gone=True).message
    vouch_for(cluster, shoot)

    assert tear_down(sandbox, cluster.target, workload_gone=True).exit_code == 0
    assert (left(cluster), names(sandbox.management, "Pod")) == ([], [])
    assert {request.plane for request in sandbox.audit("teardown")} == {"management"}
