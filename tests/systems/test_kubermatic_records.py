import pytest

from tests.support.blocking import blocked
from tests.support.direct import run_directly
from tests.support.machines import SECRET, quote_the_object_on
from tests.support.order import assert_order
from tests.support.seen import blocker, deleted, finalizers, left, writes

pytestmark = pytest.mark.without_prefect

NEW, OLD = "Cluster.kubermatic.k8c.io", "Cluster.kubermatic.k8s.io"


def annotation(cluster, key):
    return cluster.record()["metadata"].get("annotations", {}).get(key)


@pytest.mark.parametrize(("record", "absent"), [("kubermatic", OLD), ("kubermatic-2020", NEW)])
def test_a_live_controller_is_paused_until_the_cloud_is_clean_and_then_finishes(sandbox, teardown, record, absent):
    sandbox.management.unserve(absent)
    cluster = sandbox.cluster("a1b2", record, kubermatic_controller=True)
    cluster.add_machines(2)
    cluster.add_load_balancer("shop/web")
    cluster.add_stateful_set("shop/db")

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, left(cluster), cluster.record(), cluster.credentials()) == (0, [], None, None)
    assert_order(cluster)
    states = [change for change in sandbox.history() if change.kind == "Cluster"]
    assert not [name for state in states for name in state.finalizers if name.startswith("kube-teardown.dev/")]
    deleting = next(state for state in states if state.event == "deleting")
    assert {f"{cluster.home.prefix}cleanup-in-cluster-{what}" for what in ("lb", "pv")} <= set(deleting.finalizers)
    for state in states[states.index(deleting) :]:
        assert state.object["spec"].get("pause") or f"{cluster.home.prefix}delete-nodes" not in state.finalizers


def test_kubermatics_own_finalizers_are_waited_for_and_named(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.patch_record(
        {"metadata": {"finalizers": [*cluster.record()["metadata"]["finalizers"], "kubermatic.k8c.io/cleanup-aws"]}}
    )

    result = blocked(teardown, cluster, "cleanup-aws")

    assert "kubermatic.k8c.io/cleanup-aws remains; it belongs to Kubermatic's controller" in blocker(result)
    assert not cluster.record()["spec"].get("pause")
    assert cluster.credentials()
    blocked(teardown, cluster, "cleanup-aws")
    assert not cluster.record()["spec"].get("pause")


def test_a_cluster_that_someone_else_paused_is_refused(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.patch_record({"spec": {"pause": True}})
    result = teardown("delete", cluster.target, "--yes")
    assert result.exit_code == 4
    assert "paused by someone else" in result.stderr
    assert not writes(sandbox)


def test_on_a_record_that_is_being_deleted_a_missing_opt_in_means_keep(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    cluster.delete_record()

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert (result.step("load-balancers")["state"], result.step("volumes")["state"]) == ("skipped", "skipped")
    assert sorted(kind for kind, _ in cluster.cloud.inventory()) == ["disk", "load-balancer"]
    assert [item for item in result.report["not_checked"] if "volumes" in item and "kept" in item]


def test_a_cluster_that_never_came_up_is_finished_without_it(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.patch_record({"metadata": {"finalizers": ["kubermatic.k8c.io/cleanup-credentials-secrets"]}})
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)

    assert teardown("delete", cluster.target, "--yes").exit_code == 0

    assert (cluster.record(), cluster.credentials()) == (None, None)
    assert not [name for change in sandbox.history() for name in change.finalizers if "in-cluster" in name]


def test_a_secret_that_the_cluster_only_refers_to_is_never_deleted(sandbox, teardown):
    cluster, other = sandbox.cluster("a1b2", "kubermatic"), sandbox.cluster("c3d4", "managed")
    shared = {"namespace": "clusters", "name": "c3d4-aws"}
    cluster.patch_record({"spec": {"cloud": {"hetzner": {"credentialsReference": shared}}}})
    other.delete_record()

    assert teardown("delete", cluster.target, "--yes").exit_code == 0

    assert deleted(sandbox, "secrets") == ["credential-hetzner-a1b2"]


def test_a_load_balancer_with_no_finalizer_is_noted_first_and_waited_for_by_its_event(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic-2020")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", finalizer=False, stuck=True)
    uid = cluster.workload.get("Service", "shop/web")["metadata"]["uid"]

    result = blocked(teardown, cluster, "DeletedLoadBalancer event is awaited")
    assert [blocker.split()[0] for blocker in result.blockers] == ["LoadBalancer"]
    assert annotation(cluster, "kubermatic.io/cleaned-up-loadbalancers") == uid
    order = [r.resource for r in writes(sandbox) if uid in str(r.body)]
    assert order == ["clusters", "services"]

    cluster.unstick("shop/web")
    again = teardown("delete", cluster.target, "--yes")
    assert (again.exit_code, left(cluster)) == (0, [])
    assert "unconfirmed" not in again.stdout


def test_a_load_balancer_that_gives_no_sign_is_reported_as_unconfirmed(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.patch_record({"metadata": {"annotations": {"kubermatic.k8c.io/cleaned-up-loadbalancers": "uid-1,uid-2"}}})

    result = teardown("delete", cluster.target, "--yes", "--confirm-timeout", "1s")

    assert result.exit_code == 0
    assert len([item for item in result.report["not_checked"] if "unconfirmed" in item]) == 2


def test_release_lifts_our_pause_and_leaves_the_cluster_to_kubermatic(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied", "--keep-volumes")
    assert cluster.record()["spec"]["pause"]

    assert teardown("release", cluster.target, "--yes").exit_code == 0

    assert not cluster.record()["spec"].get("pause")
    assert not annotation(cluster, "kube-teardown.dev/paused")
    assert sorted(finalizers(cluster)) == ["cleanup-credentials-secrets", "cleanup-in-cluster-lb", "delete-nodes"]


def test_a_servers_error_does_not_repeat_keys_that_stand_in_the_spec(sandbox):
    cluster, management = sandbox.cluster("a1b2", "kubermatic"), sandbox.management
    cluster.patch_record({"spec": {"cloud": {"hetzner": {"credentialsReference": None, "token": SECRET}}}})
    quote_the_object_on(management, NEW, "a1b2", "DELETE", "oldObject.spec.cloud.hetzner.token")

    report = run_directly(cluster)

    assert "ValidatingAdmissionPolicy 'guard-clusters'" in report.message
    assert SECRET not in report.model_dump_json()
