from functools import partial

import pytest

from kube_teardown.errors import RefusedError
from kube_teardown.sandbox.faults import Faults
from kube_teardown.sandbox.objects import is_deleting, new, reference_to
from kube_teardown.sandbox.standins.cluster_api import AKS_POOL, CLUSTER, DEPLOYMENT, GROUP, MACHINE, POOL, ClusterApi
from kube_teardown.spec import AwsSpec
from kube_teardown.targets import lookup
from tests.support import rbac
from tests.support.direct import blocked_at, in_background, new_run, options_for, running
from tests.support.machines import add_pod_on, by_target, delete_one, names, plan, tear_down, with_cluster_api
from tests.support.seen import annotate, deleted, left, rows, says, writes
from tests.support.setups import mark
from tests.support.waiting import eventually

KEY, TARGET, RECORD = "fleet/ci-1", "cluster-api/fleet/ci-1", "fleet.ci-1"
KUBECONFIG = {"kubeconfigSecretRef": {"namespace": "fleet", "name": "ci-1-kubeconfig", "key": "value"}}
MACHINES = {"machines": {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-1"}}
CONTROL_PLANE = {"controlPlane": {"type": "cluster-api"}}
PAUSED, PROTECT = f"{GROUP}/paused", "kube-teardown.dev/protect"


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


def test_a_sign_on_what_goes_with_the_cluster_holds_for_a_record_with_only_a_control_plane(sandbox, cluster):
    system, management = with_cluster_api(cluster), sandbox.management
    system.add_pool(1)
    system.add_deployment(1)
    target, pool = register(sandbox, "own", CONTROL_PLANE), (POOL, f"{KEY}-pool")

    for each, key in ((pool, PROTECT), ((DEPLOYMENT, f"{KEY}-md"), "kube-teardown.dev/keep"), (pool, PAUSED)):
        mark(management, *each, {key: "true"})
        report = tear_down(sandbox, target)
        assert (report.exit_code, key in report.message, writes(sandbox)) == (4, True, [])
        mark(management, *each, {key: None})

    run = new_run(target, options_for(sandbox))
    with in_background(run, lambda turn: turn == ["cloud"] and mark(management, *pool, {PROTECT: "true"})) as started:
        assert (started.wait().exit_code, deleted(sandbox, "clusters")) == (4, [])


def test_a_providers_api_that_fails_just_before_the_cluster_goes_is_waited_for(sandbox, cluster):
    with_cluster_api(cluster).add_deployment(1)
    sandbox.management.create(new(f"infrastructure.{GROUP}/v1beta2", AKS_POOL, "fleet/part"))
    ref = {"apiGroup": f"infrastructure.{GROUP}", "kind": AKS_POOL, "name": "part"}
    sandbox.management.patch(CLUSTER, KEY, {"spec": {"infrastructureRef": ref}})
    sandbox.put_behind_proxies(faults := Faults(), sandbox.management)
    fail = partial(faults.script, 503, "GET", "/apis/infrastructure", times=999)

    with in_background(new_run(TARGET, options_for(sandbox)), lambda turn: turn == ["cloud"] and fail()) as run:
        run.blocker("503")
        assert not deleted(sandbox, "clusters")
        faults.heal()
        assert run.wait().outcome == "deleted"


def test_one_machine_is_refused_for_a_pause_or_a_sign_on_its_infrastructure(sandbox, cluster):
    (host,), management = with_cluster_api(cluster).add_deployment(1), sandbox.management
    machine, part = (MACHINE, f"fleet/{host.machine}"), (AKS_POOL, "fleet/part")  # Any provider's kind will do.
    management.create(new(f"infrastructure.{GROUP}/v1beta2", *part))
    management.patch(*machine, {"spec": {"infrastructureRef": {"kind": AKS_POOL, "name": "part"}}})

    for each, key in ((machine, PAUSED), (part, PAUSED), (part, PROTECT)):
        mark(management, *each, {key: "true"})
        report = delete_one(sandbox, f"cluster-api/{host.machine}", TARGET)
        assert (report.exit_code, key in report.message, writes(sandbox)) == (4, True, [])
        mark(management, *each, {key: None})


def test_a_record_that_is_anothers_or_a_second_record_is_refused(sandbox, cluster):
    with_cluster_api(cluster)
    aws = AwsSpec(region="eu-central-1", cluster_name="ci-1")
    assert lookup.open_cluster(TARGET, options_for(sandbox, aws=aws)).spec.cloud.aws == aws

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

    with running(by_target(sandbox, TARGET)) as run:
        run.until(lambda: is_deleting(management.get(CLUSTER, KEY)))
        report = run.time_out_at()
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
    with_cluster_api(cluster).add_deployment(2)
    owner = reference_to(cluster.management.get("Secret", f"{KEY}-kubeconfig")) | {"controller": True}
    del owner["namespace"]
    sandbox.management.patch(MACHINE, "fleet/ci-1-md-1", {"metadata": {"ownerReferences": [owner]}})
    target, key, hook = (
        register(sandbox, "own", MACHINES),
        "fleet/ci-1-md-0",
        f"pre-drain.delete.hook.machine.{GROUP}/a",
    )
    sandbox.management.patch(MACHINE, key, {"metadata": {"annotations": {hook: "someone"}}})

    assert hook in blocked_at(by_target(sandbox, target), hook).message
    sandbox.management.patch(MACHINE, key, {"metadata": {"annotations": {hook: None}}})
    annotate(sandbox.management, CLUSTER, KEY, protect="true")
    assert tear_down(sandbox, target).exit_code == 4
    annotate(sandbox.management, CLUSTER, KEY, protect=None)
    report = tear_down(sandbox, target)
    assert report.exit_code == 0
    assert "its controller Secret" in rows(report, "keep")["Machine fleet/ci-1-md-1"]
    assert (names(sandbox.management, CLUSTER), names(sandbox.management, MACHINE)) == (
        ["ci-1"],
        ["ci-1-cp", "ci-1-md-1"],
    )


def test_under_the_first_releases_roles_a_pools_nodes_go_with_the_control_plane(sandbox, cluster, tmp_path):
    with_cluster_api(cluster).add_pool(1)
    env = rbac.confine(cluster, tmp_path, "cluster-api", folder_of_roles=rbac.RELEASED)

    report = tear_down(sandbox, TARGET, kubeconfig=env["KUBECONFIG"])

    assert (report.exit_code, left(cluster)) == (0, []), report.message
    assert says(report.not_checked, "the Nodes that Cluster API left", "delete nodes")


def test_what_the_first_releases_roles_do_not_allow_is_named(sandbox, cluster, tmp_path):
    cluster.run(system := ClusterApi(cluster.site))
    system.add_cluster(control_plane="unreported")
    (host,) = system.add_deployment(1)
    add_pod_on(cluster, host.node, "shop/agent", {"labels": {f"{GROUP}/drain": "skip"}})
    target = register(sandbox, "own", MACHINES)
    kubeconfig = rbac.confine(cluster, tmp_path, "cluster-api", folder_of_roles=rbac.RELEASED)["KUBECONFIG"]

    refused = delete_one(sandbox, f"cluster-api/{host.machine}", target, kubeconfig=kubeconfig, timeout="20s")
    assert (refused.exit_code, "not allowed to list" in refused.message) == (4, True)
    assert not deleted(sandbox, "machines")

    with running(by_target(sandbox, target), kubeconfig=kubeconfig) as run:
        assert "cluster-api-workload.yaml" in run.blocker("not allowed to delete nodes").remedy


@pytest.fixture
def only_v1beta1(sandbox):
    management = sandbox.management
    plurals = ("clusters", "machines", "machinesets", "machinedeployments", "machinepools", "machinedrainrules")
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
