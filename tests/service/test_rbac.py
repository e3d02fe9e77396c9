from functools import partial

import pytest

from kube_teardown.run_context import Waits
from kube_teardown.sandbox.objects import key_of
from tests.support import rbac, single_machines
from tests.support.direct import running, stopped_at
from tests.support.machines import add_pod_on, delete_one, names, tear_down
from tests.support.order import assert_order
from tests.support.seen import disk_of, left


@pytest.mark.parametrize(
    ("record", "systems"), [("managed", ()), ("kubermatic-2020", ("kubermatic",)), ("context", ("context",))]
)
def test_a_whole_teardown_needs_only_the_rbac_in_deploy(sandbox, teardown, tmp_path, record, systems):
    cluster = sandbox.cluster("confined", record)
    cluster.populate()
    staying = [disk_of(cluster, "shop/ledger"), *(left(cluster, "instance") if record == "context" else ())]
    env = rbac.confine(cluster, tmp_path, *systems)
    if record == "managed":
        stuck = ("shop/web", "shop/storefront", "shop/uploads", "cluster")
        for key in stuck:
            cluster.stick(key)
        named = ("for Service shop/web", "for Ingress shop/storefront", "VolumeFailedDelete", "for Config cluster")
        blocked = teardown.start("delete", cluster.target, "--yes", env=env).time_out_at(*named)
        assert (blocked.exit_code, len(blocked.blockers)) == (3, len(stuck))
        for key in stuck:
            cluster.unstick(key)

    assert teardown("delete", cluster.target, "--yes", env=env).exit_code == 0

    assert left(cluster) == sorted(staying)
    assert_order(cluster)
    assert not rbac.denied(sandbox)
    assert not sandbox.audit("teardown")


@pytest.mark.parametrize(
    ("build", "system"),
    [
        (single_machines.under_gardener, "gardener"),
        (single_machines.under_gardeners_local_provider, "gardener"),
        (single_machines.under_tke, "tke"),
        (single_machines.under_cluster_api, "cluster-api"),
        (single_machines.under_karpenter, "context"),
    ],
)
def test_each_machine_system_needs_only_its_rbac_in_deploy(sandbox, tmp_path, build, system):
    cluster = sandbox.cluster("ci-1")
    machine, target, node, _ = build(cluster)
    add_pod_on(cluster, node, "shop/web")
    kubeconfig = str(rbac.confine(cluster, tmp_path, system)["KUBECONFIG"])

    for run in (partial(delete_one, sandbox, machine), partial(tear_down, sandbox)):
        # A diagnosis would also ask for the management cluster's webhooks, which these roles leave out.
        report = run(target, kubeconfig=kubeconfig, waits=Waits(before_diagnosis=10))
        assert report.exit_code == 0, report.message

    assert set(names(cluster.workload, "Node")) <= {"base", "ci-1-cp"}
    assert not rbac.denied(sandbox)
    assert not sandbox.audit("teardown")


@pytest.mark.without_prefect
def test_every_missing_permission_is_named_before_the_first_write(cluster, teardown, tmp_path):
    env = rbac.confine(cluster, tmp_path)
    for plane, file, resource in (
        (cluster.management, "management-rbac.yaml", "leases"),
        (cluster.workload, "workload-rbac.yaml", "persistentvolumeclaims"),
        (cluster.workload, "workload-rbac.yaml", "machines"),
    ):
        (role,) = (r for r in rbac.manifests(file) if any(resource in rule["resources"] for rule in r.get("rules", ())))
        rules = [
            rule | {"verbs": ["get", "list", "watch"]} if resource in rule["resources"] else rule
            for rule in role["rules"]
        ]
        plane.patch(role["kind"], key_of(role), {"rules": rules})

    result = teardown("delete", cluster.target, "--yes", env=env)

    assert result.exit_code == 4
    for words in (
        "create, patch, delete leases.coordination.k8s.io in kube-system (management cluster)",
        "delete persistentvolumeclaims (workload cluster)",
        "delete machines.cluster.k8s.io in kube-system (workload cluster)",
    ):
        assert words in result.report["message"]
    assert not [r for r in cluster.sandbox.audit() if r.is_write and r.user in (rbac.IN_MANAGEMENT, rbac.IN_WORKLOAD)]


def test_what_the_rbac_leaves_out_is_said_and_costs_no_diagnosis(sandbox, tmp_path):
    cluster = sandbox.cluster()
    cluster.add_node("base")
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.patch_record({"metadata": {"finalizers": ["example.com/hold"]}})
    env = rbac.confine(cluster, tmp_path, folder_of_roles=rbac.RELEASED)  # These may not patch a Service.
    kubeconfig, finalizer = str(env["KUBECONFIG"]), "service.kubernetes.io/load-balancer-cleanup"

    with running(cluster, kubeconfig=kubeconfig, remove_finalizers=[finalizer]) as run:
        run.until(lambda: run.report.step("load-balancers").notes)
        forced = run.time_out_at("AccessDenied")
    (note,) = forced.step("load-balancers").notes
    assert ("could not take" in note, "cannot patch" in note, forced.exit_code) == (True, True, 3)
    assert "message is withheld" in note
    assert "AccessDenied" in forced.message
    cluster.unstick("shop/web")

    assert stopped_at(cluster, "example.com/hold remains; we do not know whose it is", kubeconfig=kubeconfig)


def test_the_api_server_accepts_the_workers_manifests(sandbox):
    for body in (*rbac.manifests("management-rbac.yaml"), *rbac.manifests("worker.yaml")):
        plane = sandbox.management
        path = plane.resource(body["kind"]).path(body["metadata"].get("namespace", ""))
        if body["kind"] == "Deployment":
            assert plane.request("POST", path, {"dryRun": "All", "fieldValidation": "Strict"}, body=body)
        else:
            plane.apply(body)
