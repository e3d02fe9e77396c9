import pytest

from kube_teardown.clusters import lookup
from kube_teardown.errors import RefusedError
from kube_teardown.sandbox.objects import is_deleting, new
from kube_teardown.sandbox.standins.cluster_api import CLUSTER, GROUP, MACHINE
from kube_teardown.spec import AwsSpec
from tests.support.blocking import timed_out
from tests.support.direct import options_for
from tests.support.machines import names, plan, tear_down, with_cluster_api
from tests.support.seen import annotate, deleted, left, writes
from tests.support.waiting import eventually

KEY, TARGET, RECORD = "fleet/ci-1", "cluster-api/fleet/ci-1", "fleet.ci-1"
KUBECONFIG = {"kubeconfigSecretRef": {"namespace": "fleet", "name": "ci-1-kubeconfig", "key": "value"}}
MACHINES = {"machines": {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-1"}}
CONTROL_PLANE = {"controlPlane": {"type": "cluster-api"}}


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster("ci-1")


def register(sandbox, name, spec):
    sandbox.management.create(new("kube-teardown.dev/v1alpha1", "ManagedCluster", name, spec=KUBECONFIG | spec))
    return f"managed/{name}"


@pytest.mark.parametrize("spec", [None, MACHINES, CONTROL_PLANE], ids=["target", "machines", "control-plane"])
def test_a_protected_or_paused_cluster_is_refused_whatever_names_it(sandbox, cluster, spec):
    with_cluster_api(cluster)
    target = register(sandbox, "own", spec) if spec else TARGET

    for on, off, words in (
        ({"spec": {"paused": True}}, {"spec": {"paused": None}}, "spec.paused"),
        *(
            ({"metadata": {"annotations": {key: value}}}, {"metadata": {"annotations": None}}, key)
            for key, value in ((f"{GROUP}/paused", ""), ("kube-teardown.dev/protect", "true"))
        ),
    ):
        sandbox.management.patch(CLUSTER, KEY, on)
        report = tear_down(sandbox, target)
        assert (report.exit_code, words in report.message) == (4, True)
        sandbox.management.patch(CLUSTER, KEY, off)
    assert plan(sandbox, target).exit_code == 0
    assert not writes(sandbox)


def test_a_record_that_is_anothers_or_a_second_record_is_refused(sandbox, cluster):
    with_cluster_api(cluster)
    aws = AwsSpec(region="eu-central-1", cluster_name="ci-1")
    assert lookup.open_record(TARGET, options_for(sandbox, aws=aws)).spec.cloud.aws == aws

    register(sandbox, "own", MACHINES)
    with pytest.raises(RefusedError, match="use the target managed/own"):
        plan(sandbox, TARGET)
    register(sandbox, RECORD, {})
    with pytest.raises(RefusedError, match="is not its record"):
        plan(sandbox, TARGET)


def test_a_rerun_finds_the_record_without_its_cluster_and_refuses_a_successor(sandbox, cluster):
    system, management = with_cluster_api(cluster), sandbox.management
    system.add_deployment(1)
    cluster.stick("fleet/ci-1-cp")

    report = timed_out(
        lambda t: tear_down(sandbox, TARGET, timeout=t),
        lambda _: is_deleting(management.get(CLUSTER, KEY)),
        6,
    )
    assert (report.exit_code, report.step("nodes").state in ("done", "skipped")) == (3, True)
    assert "Cluster fleet/ci-1" in map(str, report.step("control-plane").blockers)
    cluster.unstick("fleet/ci-1-cp")
    eventually(lambda: not management.get(CLUSTER, KEY))

    management.create(new(f"{GROUP}/v1beta2", "Cluster", KEY, spec={"paused": False}))
    for target in (TARGET, f"managed/{RECORD}"):
        report = tear_down(sandbox, target)
        assert (report.exit_code, "is another than" in report.message) == (4, True)
    assert deleted(sandbox, "clusters") == ["ci-1"]

    management.delete(CLUSTER, KEY)
    assert tear_down(sandbox, TARGET).outcome == "deleted"
    assert not management.get("ManagedCluster", RECORD)
    assert not left(cluster)


def test_a_record_with_only_machines_leaves_the_control_plane_and_a_hook_is_named(sandbox, cluster):
    with_cluster_api(cluster).add_deployment(1)
    target, key, hook = (
        register(sandbox, "own", MACHINES),
        "fleet/ci-1-md-0",
        f"pre-drain.delete.hook.machine.{GROUP}/a",
    )
    sandbox.management.patch(MACHINE, key, {"metadata": {"annotations": {hook: "someone"}}})
    cluster.stick(key)

    assert hook in timed_out(lambda t: tear_down(sandbox, target, timeout=t), lambda r: hook in r.message).message
    cluster.unstick(key)
    annotate(sandbox.management, CLUSTER, KEY, protect="true")
    assert tear_down(sandbox, target).exit_code == 4
    annotate(sandbox.management, CLUSTER, KEY, protect=None)
    assert tear_down(sandbox, target).exit_code == 0
    assert (names(sandbox.management, CLUSTER), names(sandbox.management, MACHINE)) == (["ci-1"], ["ci-1-cp"])


@pytest.fixture
def only_v1beta1(sandbox):
    management = sandbox.management
    plurals = ("clusters", "machines", "machinesets", "machinedeployments", "machinepools")
    before = {p: management.get("CustomResourceDefinition", f"{p}.{GROUP}")["spec"]["versions"] for p in plurals}

    def serve(versions_of, wanted):
        for plural, versions in before.items():
            management.patch(
                "CustomResourceDefinition", f"{plural}.{GROUP}", {"spec": {"versions": versions_of(versions)}}
            )
        eventually(lambda: {r.version for r in management.discover() if r.group == GROUP} == {wanted})

    serve(lambda all: [v | dict.fromkeys(("served", "storage"), v["name"] == "v1beta1") for v in all], "v1beta1")
    yield
    serve(lambda all: all, "v1beta2")


def test_a_management_cluster_that_serves_only_v1beta1_will_do(sandbox, cluster, only_v1beta1):
    management, api = sandbox.management, f"{GROUP}/v1beta1"
    management.create(new("v1", "Secret", f"{KEY}-kubeconfig", stringData={"value": cluster.workload.kubeconfig()}))
    machine = {"clusterName": "ci-1", "bootstrap": {}, "infrastructureRef": {"kind": "AWSMachine", "name": "any"}}
    owner = {"clusterName": "ci-1", "selector": {}, "template": {"spec": machine}}
    workers = {"machineDeployments": [{"class": "worker", "name": "md"}]}
    specs = {
        "Cluster": {"topology": {"class": "standard", "version": "v1.34.3", "workers": workers}},
        "MachineDeployment": owner,
        "MachinePool": {"clusterName": "ci-1", "template": {"spec": machine}},
        "MachineSet": owner,
        "Machine": machine,
    }
    for kind, spec in specs.items():
        management.request("POST", f"/apis/{api}/namespaces/fleet/{kind.lower()}s", body=new(api, kind, KEY, spec=spec))

    assert tear_down(sandbox, TARGET).outcome == "deleted"

    done = [(r.verb, r.resource) for r in writes(sandbox) if r.group == GROUP]
    assert done[:2] == [("patch", "machines"), ("patch", "clusters")]
    assert sorted(done[2:4]) == [("delete", "machinedeployments"), ("delete", "machinepools")]
    assert done[4:] == [("delete", "machinesets"), ("delete", "machines"), ("delete", "clusters")]
