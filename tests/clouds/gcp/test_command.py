"""The command on a cluster that runs: what it notes there is what proves."""

import json
import math

import pytest
import yaml

from kube_teardown.sandbox.clouds.gcp.account import IDS
from kube_teardown.sandbox.objects import new
from kube_teardown.tables import order
from tests.clouds.gcp.story import KEEP, ROLE, deletes, name_of
from tests.support.blocking import blocked
from tests.support.seen import annotate, blocker, disk_of, left, machines_untouched, says, writes

pytestmark = pytest.mark.without_prefect


@pytest.fixture
def cluster(sandbox):
    cluster = sandbox.cluster("ci-1", cloud="gcp", latency=0)
    cluster.add_machines(1)
    return cluster


def in_cloud(result, action):
    return {row["name"] for row in result.step("cloud")["resources"] if row["action"] == action}


@pytest.mark.parametrize("shared_vpc", [False, True])
def test_under_the_least_role_the_plan_is_the_deed_and_nothing_else_changes(sandbox, teardown, shared_vpc):
    google = sandbox.gcp
    google.shared_vpc = shared_vpc
    cluster = sandbox.cluster("ci-1", cloud="gcp", latency=0)
    cluster.populate()
    leftovers, decoys = cluster.cloud.leave_leftovers(), cluster.cloud.plant_decoys()
    before, retained = google.resources(), disk_of(cluster, "shop/ledger")
    role = yaml.safe_load(ROLE.read_text())["includedPermissions"]

    cluster.cloud.key.allowed = [each for each in role if each.endswith((".list", "Groups.get"))]
    plan, status = teardown("plan", cluster.target), teardown("status", cluster.target)
    cluster.cloud.key.allowed = role
    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert (plan.exit_code, status.exit_code, result.exit_code) == (0, 0, 0)
    assert set(leftovers.values()) <= in_cloud(result, "delete") <= in_cloud(plan, "delete")
    assert (leftovers.alive(), left(cluster), google.get(retained)["labels"]) == ({}, [retained], {KEEP: "retain"})
    assert {id: google.get(id) for id in decoys.values()} == {
        id: {key: value for key, value in before[id].items() if key != "members"} for id in decoys.values()
    }
    assert not [call for call in google.calls if call.answer.status == 403]
    secrets = {call.token for call in google.calls} - {""} | {json.loads(cluster.cloud.key.text)["private_key"][28:80]}
    assert not [each for each in secrets if each in plan.output + status.output + result.output]


def test_a_label_in_the_cloud_keeps_the_service_and_the_claim(sandbox, cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)
    kept = [*left(cluster, "disk"), *left(cluster, "load-balancer")]
    parts = {part.id for part in cluster.cloud.balancers.parts[kept[1]]}
    for id in kept:
        sandbox.gcp.set_labels(id, {KEEP: "true"})

    result = teardown("delete", cluster.target, "--yes", "--strict")

    assert (result.exit_code, left(cluster)) == (0, sorted(kept))
    assert parts <= sandbox.gcp.ids()


def test_a_kept_service_gets_the_label(sandbox, cluster, teardown):
    cluster.add_load_balancer("shop/web")
    (rule,) = left(cluster, "load-balancer")
    annotate(cluster.workload, "Service", "shop/web", keep="true")

    assert teardown("delete", cluster.target, "--yes").exit_code == 0
    assert sandbox.gcp.get(rule)["labels"] == {KEEP: "true"}


@pytest.mark.parametrize("id", ["", "default"])
def test_an_id_that_is_not_random_proves_nothing(sandbox, cluster, teardown, id):
    cluster.workload.patch("ConfigMap", IDS, {"data": {"uid": id, "provider-uid": id}})
    check = sandbox.gcp.insert(cluster.cloud.home.in_project("httpHealthChecks", f"k8s-{id}-node"))

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, check in sandbox.gcp.ids()) == (0, True)
    assert says(result.report["not_checked"], IDS, "not a random one")


def test_both_ids_of_a_federated_cluster_prove(sandbox, cluster, teardown):
    home, provider = cluster.cloud.home, "0123456789abcdef"
    cluster.workload.patch("ConfigMap", IDS, {"data": {"provider-uid": provider}})
    made = {
        sandbox.gcp.insert(home.in_project("httpHealthChecks", f"k8s-{provider}-node")),
        sandbox.gcp.insert(home.in_project("backendServices", f"k8s-be-30000--{home.uid}")),
    }

    assert made <= in_cloud(teardown("delete", cluster.target, "--yes"), "delete")
    assert not made & sandbox.gcp.ids()


def test_the_wrong_project_is_refused_before_any_write(sandbox, cluster, teardown):
    other = sandbox.gcp.add_project()
    cluster.cloud.key.projects.add(other)
    cluster.patch_record({"spec": {"cloud": {"gcp": {"project": other}}}})

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, writes(sandbox, leases=False), deletes(sandbox.gcp)) == (4, [], [])
    assert f"the cluster's Nodes are in {cluster.cloud.project}" in result.output


def test_a_retained_disk_that_would_go_with_its_machine_is_refused_before_any_write(sandbox, cluster, teardown):
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    disk, (instance,) = disk_of(cluster, "shop/ledger"), left(cluster, "instance")
    attached = {"source": disk, "deviceName": "ledger", "autoDelete": True}
    sandbox.gcp.patch(instance, disks=[*sandbox.gcp.get(instance)["disks"], attached])

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, writes(sandbox, leases=False), machines_untouched(cluster)) == (4, [], True)
    assert f"set-disk-auto-delete {name_of(instance)} --no-auto-delete --device-name=ledger" in result.output


def test_a_slow_operation_is_the_blocker_and_the_next_run_finishes(sandbox, cluster, teardown):
    (route,) = cluster.cloud.machines.routes.values()
    cluster.cloud.machines.passed_over.add(route)
    sandbox.gcp.operations.seconds = math.inf

    stopped = teardown.start("delete", cluster.target, "--yes").time_out_at("still working")

    assert (stopped.exit_code, "operation-" in blocker(stopped), bool(cluster.credentials())) == (3, True, True)
    sandbox.gcp.operations.finish()
    assert (teardown("delete", cluster.target, "--yes").exit_code, route in sandbox.gcp.ids()) == (0, False)


def test_cloud_auto_finds_the_project_and_leaves_the_nodes_their_routes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", cloud="gcp", latency=0)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.cloud.leave_leftovers()
    home, (instance,) = cluster.cloud.home, left(cluster, "instance")
    # The credentials' own project is not the cluster's.
    key = sandbox.gcp.key_file(sandbox.gcp.issue_key(sandbox.gcp.add_project(), home.project))

    result = teardown(
        "delete",
        cluster.target,
        "--yes",
        "--strict",
        "--cloud",
        "auto",
        env={"GOOGLE_APPLICATION_CREDENTIALS": str(key)},
    )

    assert result.exit_code == 0
    assert sandbox.gcp.ids() == {home.network, home.subnetwork, *cluster.cloud.parts(instance)}
    assert cluster.cloud.machines.routes[instance] in in_cloud(result, "keep")


def test_an_in_tree_volume_names_the_disk_in_its_zone_and_no_other(sandbox, cluster, teardown):
    home = cluster.cloud.home
    ours = sandbox.gcp.insert(home.in_zone("disks", "ledger"))
    namesake = sandbox.gcp.insert(home.in_zone("disks", "archive", "europe-west1-c"))
    zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [cluster.cloud.zone]}
    for disk in (ours, namesake):
        spec = cluster.cloud.in_tree_source(disk) | {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
        }
        cluster.workload.create(new("v1", "PersistentVolume", name_of(disk), spec=spec))

    result = teardown("delete", cluster.target, "--yes", "--delete-retained", "--delete-orphan-disks")

    assert (result.exit_code, in_cloud(result, "keep")) == (0, {ours})
    assert [sandbox.gcp.get(id).get("labels") for id in (ours, namesake)] == [{KEEP: "true"}, None]


def test_a_service_that_stays_keeps_the_endpoint_group_that_it_asks_for(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", cloud="gcp", latency=0)
    cluster.add_machines(1)
    home, asks = cluster.cloud.home, {"cloud.google.com/neg": '{"exposed_ports": {"80": {"name": "api"}}}'}
    cluster.workload.create(new("v1", "Service", "default/api", {"annotations": asks}, spec={"ports": [{"port": 80}]}))
    groups = {
        name: sandbox.gcp.insert(
            home.in_zone("networkEndpointGroups", name),
            description=json.dumps({"cluster-uid": home.kube_system_uid, "namespace": "default", "service-name": name}),
        )
        for name in ("api", "gone")
    }

    result = teardown("delete", cluster.target, "--yes", "--cloud", "gcp", env=cluster.cloud.credentials_env())

    assert (result.exit_code, set(groups.values()) & sandbox.gcp.ids()) == (0, {groups["api"]})


def test_autopilots_hidden_instances_are_not_taken_for_the_wrong_project(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context", cloud="gcp", latency=0)
    cluster.cloud.machines.makes_routes = False
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    leftovers = cluster.cloud.leave_leftovers()
    cluster.add_node("gk3-ci-1-pool-1-5d0a1c2e-x7kq")
    hidden = cluster.cloud.home.in_zone("instances", "gk3-ci-1-pool-1-5d0a1c2e-x7kq")
    cluster.workload.patch("Node", name_of(hidden), {"spec": {"providerID": cluster.cloud.provider_id(hidden)}})
    (listed,) = left(cluster, "instance")
    cluster.set_node_ready(name_of(listed), False)

    result = teardown("delete", cluster.target, "--yes", "--cloud", "auto", env=cluster.cloud.credentials_env())

    assert (result.exit_code, leftovers.alive()) == (0, {})


def test_a_kept_ingress_that_no_run_has_noted_outlives_a_lost_cluster(sandbox, cluster, teardown):
    cluster.add_ingress("shop/site")
    annotate(cluster.workload, "Ingress", "shop/site", keep="true")
    (rule,) = left(cluster, "load-balancer")
    parts = {part.id for part in cluster.cloud.balancers.parts[rule]}
    cluster.patch_record({"metadata": {"finalizers": [f"kube-teardown.dev/{name}" for name in order.with_finalizer()]}})
    cluster.delete_record()
    assert teardown("delete", cluster.target, "--yes", "--step", "volumes").exit_code == 0
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)

    result = teardown("delete", cluster.target, "--yes", "--workload-gone", "--strict")

    assert parts <= sandbox.gcp.ids()
    assert (result.exit_code, parts <= in_cloud(result, "keep")) == (5, True)
    assert says(result.report["not_checked"], "in Google Cloud", "Services, Ingresses and Gateways")


def test_a_cloud_that_is_named_after_the_nodes_began_to_go_says_what_it_cannot_prove(sandbox, cluster, teardown):
    cloud = cluster.record()["spec"]["cloud"]
    cluster.patch_record({"spec": {"cloud": None}})
    cluster.pause("machines")
    blocked(teardown, cluster, "finalizer")
    cluster.patch_record({"spec": {"cloud": cloud}})
    cluster.resume("machines")

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert says(result.report["not_checked"], "in Google Cloud", "no run saw the UIDs")


def test_delete_retained_spares_a_disk_that_another_cluster_made(sandbox, cluster, teardown):
    for name in ("own", "borrowed"):
        cluster.add_claim(f"shop/{name}", retain=True, pod=False)
    own, borrowed = disk_of(cluster, "shop/own"), disk_of(cluster, "shop/borrowed")
    gke = {"goog-k8s-cluster-name": "ci-1", "goog-k8s-cluster-location": "europe-west1"}
    for id in (own, *left(cluster, "instance")):
        sandbox.gcp.set_labels(id, gke)
    sandbox.gcp.set_labels(borrowed, gke | {"goog-k8s-cluster-name": "production"})

    result = teardown("delete", cluster.target, "--yes", "--delete-retained")

    assert (result.exit_code, left(cluster)) == (0, [borrowed])


def test_an_affinity_that_names_no_place_does_not_hide_a_volumes_disk(sandbox, cluster, teardown):
    disk = sandbox.gcp.insert(cluster.cloud.home.in_zone("disks", "ledger"))
    linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
    spec = cluster.cloud.in_tree_source(disk) | {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [linux]}]}},
    }
    cluster.workload.create(new("v1", "PersistentVolume", "ledger", spec=spec))

    assert disk in in_cloud(teardown("plan", cluster.target), "keep")
