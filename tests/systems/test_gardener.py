from concurrent.futures import ThreadPoolExecutor

import pytest

from kube_teardown.kube.core import Node
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.sandbox.garden import Garden
from kube_teardown.sandbox.objects import finalizers_of, is_deleting, new
from kube_teardown.sandbox.standins.gardener import CLASS, DEPLOYMENT, FINALIZER, MACHINE, SET
from tests.release import replaying
from tests.support import rbac
from tests.support.direct import blocked_at, machine_run, running
from tests.support.machines import delete_one, names, plan, tear_down, vouch_for, with_gardener
from tests.support.order import assert_before
from tests.support.seen import deleted, left, says, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

NAMESPACE = "shoot--ci--ci-1"
INFRA = f"infra-{NAMESPACE}"


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster("ci-1")


@pytest.fixture
def shoot(cluster):
    return with_gardener(cluster)


def add_worker(shoot):
    key = f"{shoot.namespace}/workers"
    shoot.plane.create(new("extensions.gardener.cloud/v1alpha1", "Worker", key, {"finalizers": ["a.invalid/b"]}))
    return key


@pytest.mark.parametrize(
    ("of_machine", "of_node"),
    [
        ("aws:///eu-west-1/{}", "aws:///eu-west-1a/{}"),
        (
            "azure:///westeurope/{}",
            "azure:///subscriptions/1/resourceGroups/a/providers/Microsoft.Compute/virtualMachines/{}",
        ),
        ("gce:///project/europe-west1-b/{}", "gce://project/europe-west1-b/{}"),
    ],
)
def test_a_machine_finds_its_node_however_each_spells_the_instance(of_machine, of_node):
    node = Node.model_validate({"metadata": {"name": "worker"}, "spec": {"providerID": of_node.format("vm-1")}})
    nodes = NodeIndex([node], [])

    assert nodes.of_machine("worker", of_machine.format("vm-1")) is node
    assert not nodes.of_machine("worker", of_machine.format("vm-11"))


def test_a_worker_refuses_a_teardown_unless_it_or_the_shoot_goes_too(sandbox, cluster, shoot):
    shoot.add_pool("small", 2)
    worker = add_worker(shoot)

    report = tear_down(sandbox, cluster.target)
    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert says([report.message], "gardener/NAMESPACE/NAME", "controlPlane: {type: gardener")
    sandbox.management.delete("Worker", worker)
    assert says(plan(sandbox, cluster.target).step("nodes").notes, "the nodes may be gone before")

    assert delete_one(sandbox, "gardener/small-0", cluster.target).exit_code == 0

    Garden(cluster)
    cluster.patch_record(
        {"spec": {"controlPlane": {"type": "gardener", "namespace": "garden-ci"}, "kubeconfigSecretRef": None}}
    )
    planned = plan(sandbox, cluster.target)
    assert (planned.exit_code, planned.step("nodes").resources) == (0, []), planned.message
    assert delete_one(sandbox, "gardener/small-1", cluster.target).exit_code == 0
    assert (names(sandbox.management, MACHINE), left(cluster)) == ([], [])


def test_a_teardown_that_the_first_release_began_beside_a_terminating_worker_ends(sandbox):
    cluster = replaying.cluster_for(sandbox, "managed-at-nodes")
    shoot = with_gardener(cluster)
    shoot.add_pool("large", 1)
    replaying.restore_record(cluster, "managed-at-nodes")
    worker = add_worker(shoot)
    assert "Do not delete the Worker" in tear_down(sandbox, cluster.target).message
    sandbox.management.delete("Worker", worker)

    report = tear_down(sandbox, cluster.target)

    assert (report.exit_code, left(cluster), names(sandbox.management, CLASS)) == (0, [], ["large"])
    assert says(report.not_checked, f"left to Worker {worker}")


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


def test_with_its_provider_down_a_local_machine_loses_its_secret_then_its_pod_then_its_node(sandbox, cluster, shoot):
    management, pod = sandbox.management, f"{INFRA}/machine-local-0"
    shoot.ignored.add("local")
    shoot.add_pool("cloud", 1)
    shoot.add_local_pool("local", 3, management)
    management.patch("Pod", pod, {"metadata": {"finalizers": ["a.invalid/slow"]}})
    management.delete("Secret", f"{INFRA}/machine-local-1-userdata")
    management.patch(MACHINE, f"{NAMESPACE}/local-1", {"metadata": {"finalizers": None}})
    management.delete("Pod", f"{INFRA}/machine-local-2")
    for namesake in (f"{INFRA}/machine-cloud-0", f"{NAMESPACE}/machine-local-0"):
        management.create(new("v1", "Pod", namesake, spec=management.get("Pod", pod)["spec"]))
    cluster.workload.patch("Lease", "kube-system/gardener-node-agent-cloud-0", {"metadata": {"ownerReferences": None}})

    with ThreadPoolExecutor() as pool:
        run = pool.submit(tear_down, sandbox, cluster.target)
        eventually(lambda: names(management, MACHINE) == ["local-0"] and is_deleting(management.get("Pod", pod)), 40)
        assert names(cluster.workload, "Node") == ["machine-local-0"]
        management.patch("Pod", pod, {"metadata": {"finalizers": None}})

    assert run.result().exit_code == 0
    assert_before(sandbox, f"Secret {pod}-userdata", f"Pod {pod}")
    assert_before(sandbox, f"Pod {pod}", "Node machine-local-0")
    assert run.result().step("nodes").notes == [f"the Pod machine-local-2 of Machine {NAMESPACE}/local-2 was not found"]
    assert (names(management, "Pod", INFRA), names(management, "Pod", NAMESPACE)) == (
        ["machine-cloud-0"],
        ["machine-local-0"],
    )
    assert "gardener-node-agent-cloud-0" in deleted(sandbox, "leases")


def test_a_live_local_provider_is_left_to_its_work_and_we_need_no_role_for_its_pods(sandbox, cluster, shoot, tmp_path):
    shoot.add_local_pool("local", 2, sandbox.management)

    assert delete_one(sandbox, "gardener/local-0", cluster.target).exit_code == 0
    assert [each.resource for each in writes(sandbox) if each.verb == "delete" and each.resource != "leases"] == [
        "machines"
    ]

    kubeconfig = rbac.confine(cluster, tmp_path, "gardener")["KUBECONFIG"]
    report = tear_down(sandbox, cluster.target, kubeconfig=kubeconfig)

    assert report.exit_code == 0, report.message
    assert (names(sandbox.management, "Pod"), names(cluster.workload, "Node")) == ([], [])
    assert says(report.not_checked, INFRA, "not allowed to list")


def test_a_machine_keeps_its_finalizer_and_says_why_if_its_pod_or_its_class_is_out_of_reach(sandbox, cluster, shoot):
    management = sandbox.management
    shoot.ignored.add("local")
    shoot.add_pool("cloud", 1)
    shoot.add_local_pool("local", 1, cluster.workload)
    management.patch(MACHINE, f"{NAMESPACE}/cloud-0", {"spec": {"class": {"name": "lost"}}})

    with running(cluster) as run:
        remedy = run.blocker("may lead to another cluster").remedy
        assert run.blocker("its MachineClass lost is missing").name == "cloud-0"

    assert [finalizers_of(each) for each in management.list(MACHINE)] == [[FINALIZER]] * 2
    assert not deleted(sandbox, "pods") + deleted(sandbox, "nodes")
    paste(sandbox, remedy, f"{INFRA}/machine-local-0 yourself, and then run: ")
    assert names(management, MACHINE) == ["cloud-0"]


def test_a_class_secret_is_awaited_and_the_credentials_are_kept_even_once_the_classes_are_gone(sandbox, cluster, shoot):
    shoot.add_pool("small", 1)
    sandbox.management.patch("Secret", f"{NAMESPACE}/small", {"metadata": {"finalizers": ["a.invalid/b"]}})

    report = blocked_at(cluster, "a.invalid/b")
    assert (report.exit_code, names(sandbox.management, CLASS)) == (3, [])
    assert [str(blocker) for blocker in report.step("nodes").blockers] == [f"Secret {NAMESPACE}/small"]

    sandbox.management.patch("Secret", f"{NAMESPACE}/small", {"metadata": {"finalizers": None}})
    assert tear_down(sandbox, cluster.target).exit_code == 0
    assert "cloudprovider" not in deleted(sandbox, "secrets")


def test_with_the_workload_gone_the_machines_still_go_and_it_is_never_asked(sandbox, cluster, shoot):
    shoot.add_pool("small", 2)
    shoot.add_local_pool("local", 1)
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)
    assert "set spec.machines.uid" in tear_down(sandbox, cluster.target, workload_gone=True).message
    vouch_for(cluster, shoot)

    assert tear_down(sandbox, cluster.target, workload_gone=True).exit_code == 0
    assert (left(cluster), names(sandbox.management, "Pod")) == ([], [])
    assert {request.plane for request in sandbox.audit("teardown")} == {"management"}
