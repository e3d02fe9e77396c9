"""A user's small mistakes must neither delete what was meant to stay, nor read as success."""

import math

import pytest
import yaml

from kube_teardown.errors import BadInputError, NoSuchTargetError
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.standins import cluster_api, gardener
from kube_teardown.sandbox.tke import MACHINE, Tke
from kube_teardown.targets import lookup
from tests.support.direct import options_for, run_directly
from tests.support.machines import delete_one, plan, with_cluster_api, with_gardener
from tests.support.records import FINALIZERS
from tests.support.seen import left, writes

PROTECT, KEEP = ({"metadata": {"labels": {f"kube-teardown.dev/{key}": "true"}}} for key in ("protect", "keep"))


def test_a_label_counts_as_the_annotation(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    cluster.workload.patch("Service", "shop/web", KEEP)
    cluster.workload.patch("PersistentVolumeClaim", "shop/data", KEEP)
    report = plan(cluster.sandbox, cluster.target)
    assert {r.action for step in ("load-balancers", "volumes") for r in report.step(step).resources} == {"keep"}

    cluster.patch_record(PROTECT)

    assert "is protected by the label" in run_directly(cluster).message
    assert not writes(cluster.sandbox)


def gardeners(neighbour):
    (shoot := with_gardener(neighbour)).add_pool("small", 1)
    running = {"status": {"currentStatus": {"phase": "Running"}}}
    neighbour.management.patch(gardener.MACHINE, f"{shoot.namespace}/small-0", running, "status")
    return shoot.spec["machines"], "gardener/small-0"


def cluster_apis(neighbour):
    with_cluster_api(neighbour).add_deployment(1)
    return {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-12"}, "cluster-api/ci-12-md-0"


def tkes(neighbour):
    Tke(neighbour).add_machine("mc-a", "10.0.0.1")
    neighbour.management.patch(MACHINE, "mc-a", {"status": {"phase": "Running"}}, "status")
    return {"type": "tke", "clusterName": "ci-12"}, "tke/mc-a"


@pytest.mark.parametrize("build", [gardeners, cluster_apis, tkes])
def test_a_record_that_selects_a_neighbours_machines_is_refused(sandbox, build):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12", plane="neighbour")
    cluster.add_node("ours")
    machines, one = build(neighbour)
    for each in (cluster, neighbour):
        each.patch_record({"spec": {"machines": machines}})

    for report in (run_directly(cluster), delete_one(sandbox, one, cluster.target)):
        assert (report.exit_code, "may be another cluster's" in report.message) == (4, True)

    assert not writes(sandbox)
    assert plan(sandbox, neighbour.target).exit_code == 0


def test_cluster_apis_pools_count_as_evidence_and_its_dead_machines_do_not(sandbox):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12", plane="neighbour")
    cluster.add_node("ours")
    system = with_cluster_api(neighbour)
    for each in (cluster, neighbour):
        each.patch_record({"spec": {"machines": {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-12"}}})
    sandbox.management.patch(cluster_api.MACHINE, "fleet/ci-12-cp", {"status": {"phase": "Failed"}}, "status")
    assert plan(sandbox, cluster.target).exit_code == 0

    system.add_pool(1)

    assert "may be another cluster's" in plan(sandbox, cluster.target).message
    assert plan(sandbox, neighbour.target).exit_code == 0


def test_a_record_that_was_deleted_without_our_finalizers_is_no_finished_teardown(sandbox):
    bare, partly = sandbox.cluster("bare"), sandbox.cluster("partly")
    for cluster, finalizers in ((bare, ["example.com/hold"]), (partly, FINALIZERS[1:])):
        cluster.patch_record({"metadata": {"finalizers": finalizers}})
        cluster.delete_record()

    assert (run_directly(bare).exit_code, writes(sandbox)) == (4, [])
    assert "load-balancers: the record was deleted without their finalizers" in run_directly(partly).not_checked


@pytest.mark.without_prefect
def test_a_released_record_that_others_hold_is_no_finished_teardown_even_if_malformed(cluster, teardown):
    begun = {"finalizers": [*FINALIZERS, "example.com/hold"], "annotations": {"kube-teardown.dev/format": "1"}}
    cluster.patch_record({"metadata": begun, "spec": {"ttl": "0s"}})

    assert teardown("release", cluster.target, "--yes").exit_code == 0

    cluster.patch_record({"spec": {"ttl": None}})
    assert "without our finalizers" in run_directly(cluster).message


@pytest.mark.parametrize("target", ["managed/a1b2", "kubermatic/a1b2", "cluster-api/fleet/a1b2"])
def test_the_wrong_context_is_not_forgiven_as_not_found(sandbox, target):
    with pytest.raises(NoSuchTargetError):
        lookup.open_cluster(target, options_for(sandbox))
    with pytest.raises(BadInputError, match="check --context") as error:
        lookup.open_cluster(target, options_for(sandbox, context="workload"))
    assert error.type is BadInputError


@pytest.mark.parametrize("credentials", ["a stale token", "a plugin that fails"])
def test_a_workload_for_which_our_credentials_fail_is_not_gone(cluster, credentials):
    config = yaml.safe_load(cluster.workload.kubeconfig())
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    config["users"][0]["user"] = {"token": "expired"} if credentials == "a stale token" else plugin
    data = {"kubeconfig": yaml.safe_dump(config)}
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=data))

    plain, insisting = (run_directly(cluster, allow_exec=["false"], workload_gone=gone) for gone in (False, True))

    assert (plain.exit_code, "--workload-gone" in plain.model_dump_json()) == (3, False)
    assert (insisting.exit_code, "delete the Secret clusters/a1b2-kubeconfig" in insisting.message) == (4, True)
    assert not writes(cluster.sandbox)


def test_a_failing_management_cluster_does_not_show_that_the_workload_is_gone(cluster):
    cluster.behind_proxy().script(500, "GET", "/secrets/", times=math.inf)
    assert run_directly(cluster, workload_gone=True).exit_code == 1
    assert not writes(cluster.sandbox)


@pytest.mark.without_prefect
def test_a_choice_to_keep_outlives_a_finished_teardown_until_release(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_node("base")
    cluster.add_load_balancer("shop/web")
    kept = left(cluster)

    assert run_directly(cluster, keep_load_balancers=True).exit_code == 0
    again = run_directly(cluster)

    assert (again.exit_code, left(cluster)) == (0, kept)
    assert "an earlier teardown chose to keep load-balancers" in again.step("fence").notes[0]
    assert teardown("release", cluster.target, "--yes").exit_code == 0
    assert (run_directly(cluster).exit_code, left(cluster, "load-balancer")) == (0, [])


def test_a_confirmation_holds_for_the_cluster_that_was_shown_though_it_had_no_record(sandbox):
    management, target = sandbox.management, "cluster-api/fleet/ci-1"
    body = new(cluster_api.API, "Cluster", "fleet/ci-1", spec={"paused": False})
    management.create(body)
    confirmed = options_for(sandbox, uid=lookup.open_cluster(target, options_for(sandbox)).uid)
    assert lookup.open_cluster(target, confirmed)

    management.delete(cluster_api.CLUSTER, "fleet/ci-1")
    management.create(body)

    with pytest.raises(NoSuchTargetError, match="now another cluster"):
        lookup.open_cluster(target, confirmed)
