"""A name selects, and only proof deletes. Two records of one cluster share its protection and its lock."""

import math

import pytest
import yaml

from kube_teardown.errors import RefusedError
from kube_teardown.sandbox.objects import is_deleting, new, uid_of
from kube_teardown.sandbox.standins import cluster_api
from kube_teardown.spec import AwsSpec
from kube_teardown.targets import lookup
from kube_teardown.targets.release import release
from tests.support.direct import options_for, run_directly, running
from tests.support.machines import plan, tear_down, with_cluster_api, with_gardener
from tests.support.seen import annotate, left, says, writes
from tests.support.setups import on_aws, set_aws

FENCE = "ValidatingAdmissionPolicyBinding", "kube-teardown-fence"


def neighbour_in_our_vpc(cluster, alive=True):
    make, owned = cluster.cloud.network, {"kubernetes.io/cluster/prod": "owned"}
    balancer = make.load_balancer(owned | {"kubernetes.io/service-name": "shop/web"})
    return {balancer, make.instance(owned)} if alive else {balancer}


def test_a_name_that_the_nodes_instances_contradict_is_refused_with_the_right_one(sandbox, monkeypatch):
    cluster = on_aws(sandbox, name="a1")
    theirs, cloud = neighbour_in_our_vpc(cluster), cluster.cloud
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", cloud.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", cloud.secret_access_key)
    set_aws(cluster, clusterName="prod")
    typed = [AwsSpec(region=cloud.region, cluster_name=name) for name in ("prod", "1a")]

    for report in (run_directly(cluster), *(tear_down(sandbox, "context/workload", aws=aws) for aws in typed)):
        assert (report.exit_code, "instances are tagged for a1, not" in report.message) == (4, True)

    assert not writes(sandbox)
    assert theirs <= sandbox.aws.ids()


def test_with_no_nodes_a_services_load_balancer_shows_the_name(sandbox):
    cluster = sandbox.cluster("a1", aws=True)
    cluster.add_node("of-no-cloud")
    cluster.add_load_balancer("shop/web")
    neighbour_in_our_vpc(cluster, alive=False)
    set_aws(cluster, clusterName="prod")

    report = run_directly(cluster)

    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert "load balancers are tagged for a1, not prod" in report.message


def test_with_no_evidence_a_name_under_which_something_runs_needs_the_vpcs_id(sandbox):
    cluster = sandbox.cluster("prod", aws=True)
    alive = neighbour_in_our_vpc(cluster)
    set_aws(cluster, vpcId=None)

    report = run_directly(cluster)

    assert (report.exit_code, writes(sandbox), "--aws-vpc" in report.message) == (4, [], True)
    set_aws(cluster, vpcId=cluster.cloud.vpc_id)
    vouched = run_directly(cluster)
    assert (vouched.exit_code, alive & sandbox.aws.ids()) == (0, set())
    assert says(vouched.not_checked, "none of its instances shows it")


def test_a_name_that_is_changed_once_the_nodes_are_gone_is_refused(sandbox):
    cluster = on_aws(sandbox, name="a1")
    theirs = neighbour_in_our_vpc(cluster)
    cluster.add_load_balancer("shop/web", stuck=True)
    with running(cluster) as run:
        run.until_done("volumes")
    cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/cloud"]}})
    set_aws(cluster, clusterName="prod")

    assert "began on the cluster a1, not prod" in run_directly(cluster).message
    assert theirs <= sandbox.aws.ids()


def gardeners(neighbour):
    (shoot := with_gardener(neighbour)).add_pool("small", 1)
    return shoot.spec["machines"], ("Namespace", shoot.namespace)


def cluster_apis(neighbour):
    with_cluster_api(neighbour).add_deployment(1)
    return {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci-12"}, (cluster_api.CLUSTER, "fleet/ci-12")


@pytest.mark.parametrize("build", [gardeners, cluster_apis])
def test_a_cluster_with_no_nodes_gets_running_machines_only_by_their_homes_uid(sandbox, build):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12", plane="neighbour")
    machines, home = build(neighbour)
    cluster.patch_record({"spec": {"machines": machines}})

    report = run_directly(cluster)
    assert (report.exit_code, "set spec.machines.uid" in report.message) == (4, True)
    cluster.patch_record({"spec": {"machines": {"uid": uid_of(cluster.record())}}})
    assert "is not the UID of" in run_directly(cluster).message
    cluster.patch_record({"spec": {"machines": {"uid": uid_of(sandbox.management.get(*home))}}})
    assert plan(sandbox, cluster.target).exit_code == 0
    annotate(sandbox.management, *home, protect="true")
    assert "is protected" in run_directly(cluster).message
    assert not writes(sandbox)


def test_a_node_of_the_same_name_is_no_proof_but_a_region_for_a_zone_is(sandbox):
    cluster, neighbour = sandbox.cluster("ci-1"), sandbox.cluster("ci-12", plane="neighbour")
    with_gardener(cluster).add_pool("small", 1)
    assert "Node small-0" in map(str, plan(sandbox, cluster.target).step("nodes").resources)

    cluster.patch_record({"spec": {"machines": gardeners(neighbour)[0]}})

    assert "may be another cluster's" in plan(sandbox, cluster.target).message


def test_nodes_that_name_their_cluster_api_cluster_give_the_right_name(sandbox):
    cluster = sandbox.cluster("ci-1")
    marks = {"cluster.x-k8s.io/cluster-name": "ci-1", "cluster.x-k8s.io/cluster-namespace": "fleet"}
    cluster.workload.create(new("v1", "Node", "worker", {"annotations": marks}))
    cluster.patch_record({"spec": {"machines": {"type": "cluster-api", "namespace": "fleet", "clusterName": "ci1"}}})

    assert "Nodes belong to the Cluster fleet/ci-1" in run_directly(cluster).message


def test_a_protection_holds_for_every_record_of_the_cluster(sandbox, cluster):
    copy, other = sandbox.cluster("copy"), sandbox.cluster("other", own_identity=True)
    same_secret = sandbox.cluster("same-secret")
    same_secret.patch_record({"spec": {"kubeconfigSecretRef": {"name": "a1b2-kubeconfig"}}})
    annotate(sandbox.management, "ManagedCluster", "a1b2", protect="true")

    for target in (copy.target, same_secret.target, "context/workload"):
        report = tear_down(sandbox, target)
        assert (report.exit_code, "managed/a1b2 is the same cluster" in report.message) == (4, True)
    assert plan(sandbox, other.target).exit_code == 0

    annotate(sandbox.management, "ManagedCluster", "a1b2", protect=None, **{"kept-steps": "volumes"})
    assert says(plan(sandbox, copy.target).not_checked, "volumes: all are kept")
    with_cluster_api(cluster)
    annotate(sandbox.management, cluster_api.CLUSTER, "fleet/a1b2", protect="true")
    assert "cluster-api/fleet/a1b2 is the same cluster" in run_directly(copy).message
    assert not writes(sandbox)


def test_a_protected_record_with_another_address_and_authority_is_asked(sandbox, cluster, closed_port):
    copy, dead = sandbox.cluster("copy"), sandbox.cluster("dead")
    config = yaml.safe_load(cluster.workload.kubeconfig())
    own_address = config["clusters"][0]["cluster"]["server"]
    for other, server in ((copy, f"{own_address}/"), (dead, closed_port)):
        config["clusters"][0]["cluster"] = {"server": server.replace("127.0.0.1", "localhost")}
        config["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = True
        data = {"kubeconfig": yaml.safe_dump(config)}
        sandbox.management.apply(new("v1", "Secret", other.home.kubeconfig_key, stringData=data))

    annotate(sandbox.management, "ManagedCluster", "dead", protect="true")
    assert says(plan(sandbox, cluster.target).not_checked, "managed/dead", "could not be asked")
    annotate(sandbox.management, "ManagedCluster", "dead", protect=None)
    annotate(sandbox.management, "ManagedCluster", "copy", protect="true")
    assert "managed/copy is the same cluster" in run_directly(cluster).message


def test_a_copy_that_has_lost_its_kubeconfig_is_known_by_what_it_names_in_the_cloud(sandbox):
    cluster, copy = on_aws(sandbox), sandbox.cluster("copy")
    annotate(sandbox.management, "ManagedCluster", "ci-1", protect="true")
    copy.patch_record({"spec": cluster.record()["spec"] | {"kubeconfigSecretRef": {"name": "mistyped"}}})

    report = run_directly(copy, workload_gone=True)

    assert (report.exit_code, len(left(cluster)), "managed/ci-1 is the same cluster" in report.message) == (4, 1, True)


def test_one_lock_keeps_every_other_record_and_release_away(sandbox, cluster):
    copy, options, said = sandbox.cluster("copy"), options_for(sandbox), []
    cluster.add_load_balancer("shop/web", stuck=True)

    with running(cluster) as run:
        run.until(lambda: is_deleting(cluster.workload.get("Service", "shop/web")))
        assert "another run is at work" in run_directly(copy).message
        with pytest.raises(RefusedError, match="another run is at work"):
            release(lookup.open_cluster("context/workload", options), print)

    release(lookup.open_cluster(copy.target, options), said.append)
    assert says(said, "left the fence up", "managed/a1b2")
    assert cluster.workload.get(*FENCE)


@pytest.mark.parametrize("cause", ["proxy", "certificate", "gateway", "reset"])
def test_only_the_clusters_own_absence_counts_as_lost(cluster, closed_port, cause, monkeypatch):
    monkeypatch.setattr("kube_teardown.kube.transport.ATTEMPTS", 2)
    address = closed_port.removeprefix("https://")
    if cause == "gateway":
        cluster.behind_proxy().script(502, plane="workload", times=math.inf)
    elif cause == "reset":
        cluster.behind_proxy().refuse("workload")
    config = yaml.safe_load(cluster.workload.kubeconfig())
    config["clusters"][0]["cluster"]["server"] = config["clusters"][0]["cluster"]["server"].replace(
        "//", "//me:hunter2@"
    )
    changes = {"proxy": {"proxy-url": f"http://me:hunter2@{address}"}, "certificate": {"tls-server-name": "a.invalid"}}
    config["clusters"][0]["cluster"] |= changes.get(cause, {})
    data = {"kubeconfig": yaml.safe_dump(config)}
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=data))

    planned, insisting = plan(cluster.sandbox, cluster.target), run_directly(cluster, workload_gone=True)

    assert (insisting.exit_code, writes(cluster.sandbox), len(left(cluster))) == (4, [], 1)
    assert "--workload-gone" not in planned.model_dump_json()
    assert (f"through the proxy {address}" in planned.message) == (cause == "proxy")
    assert "hunter2" not in planned.model_dump_json() + insisting.model_dump_json()
