"""`cloud` for a Shoot: its name there may be another Shoot's, and its record may be released under a run."""

from functools import partial

import pytest

from kube_teardown.sandbox.garden import Garden
from kube_teardown.sandbox.objects import is_deleting
from kube_teardown.spec import AwsSpec
from kube_teardown.targets import lookup
from kube_teardown.targets.release import release
from tests.support.direct import (
    blocked_at,
    context_for,
    in_background,
    in_the_sandboxs_aws,
    new_run,
    options_for,
    run_directly,
    running,
)
from tests.support.machines import plan, tear_down
from tests.support.seen import annotate, disk_of, left, says, writes
from tests.support.setups import CLAIM, set_aws, tag_to_keep
from tests.support.shoots import HOSTED, annotations, as_member, delete_by_hand, refusal
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


def on_aws(sandbox, record="managed", hosted=True):
    """The cluster, with its `garden` and the instance of its `worker`."""
    cluster = sandbox.cluster("ci-1", record, aws=True)
    cluster.garden = Garden(cluster, technical_id="ci-1")
    cluster.worker = cluster.cloud.network.instance({"kubernetes.io/cluster/ci-1": "1", "kubernetes.io/role/node": "1"})
    cluster.workload.patch("Node", "worker", {"spec": {"providerID": cluster.cloud.provider_id(cluster.worker)}})
    if record == "managed" and hosted:
        cluster.patch_record({"spec": {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED}})
    return cluster


def stop_after_nodes(cluster, **chosen):
    run = new_run(cluster.target, options_for(cluster.sandbox, **chosen))
    stopping = in_background(run, lambda names: names == ["nodes"] and run.ctx.stop("a crash"))
    with in_the_sandboxs_aws(cluster.sandbox), stopping as started:
        assert started.wait().step("nodes").state == "done"


def test_a_release_stops_a_run_that_waits_in_cloud_and_the_kept_disk_stays(sandbox, tmp_path, monkeypatch):
    cluster = on_aws(sandbox, "context")
    garden, cloud = cluster.garden, cluster.cloud
    cluster.target, member = garden.target, as_member(garden, tmp_path)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    annotate(cluster.workload, CLAIM, "shop/ledger", keep="true")
    kept = disk_of(cluster, "shop/ledger")
    cloud.network.interface({}, [cloud.network.group(cloud.owned, "k8s-elb-")])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", cloud.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", cloud.secret_access_key)
    stop_after_nodes(cluster, kubeconfig=member, aws=AwsSpec(region=cloud.region, cluster_name="ci-1"))
    options = options_for(sandbox, kubeconfig=member)

    with running(cluster, kubeconfig=member, delete_orphan_disks=True, timeout="30s") as run:
        run.blocker("is used by")
        release(lookup.open_cluster(cluster.target, options, context_for(options)), print)
        report = run.wait()

    assert kept in sandbox.aws.ids()
    assert (report.exit_code, "has been released meanwhile" in report.message, annotations(garden)) == (4, True, {})


def test_a_record_that_names_the_wrong_shoot_takes_nothing_from_the_cloud(sandbox):
    cluster = on_aws(sandbox)
    garden = cluster.garden
    balancer = cluster.cloud.create("load-balancer", "shop/web")
    set_aws(cluster, vpcId=cluster.cloud.vpc_id)
    cluster.patch_record({"spec": {"controlPlane": {"name": "typo"}}})
    garden.plane.patch("Shoot", garden.key, {"status": {"technicalID": None}}, "status")

    assert f"such as {cluster.worker}, so it may be a running cluster" in refusal(cluster, workload_gone=True)

    sandbox.aws.client("ec2").terminate_instances(InstanceIds=[cluster.worker])
    garden.hibernate()
    garden.plane.patch("Shoot", garden.key, {"status": {"technicalID": "ci-1"}}, "status")
    assert "ci-1 is the name of Shoot garden-ci/ci-1 in the cloud" in refusal(cluster, workload_gone=True)
    assert (balancer in sandbox.aws.ids(), writes(sandbox)) == (True, [])


def test_a_name_in_the_cloud_that_is_not_the_shoots_technical_id_is_refused(sandbox):
    cluster = on_aws(sandbox)
    theirs = sandbox.aws.cloud("shoot--prod--ci-1").create("load-balancer", "shop/web")
    set_aws(cluster, clusterName="shoot--prod--ci-1", vpcId=None)
    cluster.garden.hibernate()

    assert "is ci-1, its technical ID, and not shoot--prod--ci-1" in refusal(cluster, workload_gone=True)
    assert (theirs in sandbox.aws.ids(), writes(sandbox)) == (True, [])


def test_a_wrong_name_in_the_cloud_is_refused_before_any_write_though_the_cloud_does_not_answer(sandbox):
    cluster = on_aws(sandbox)
    set_aws(cluster, clusterName="shoot--prod--ci-1", vpcId=None)
    sandbox.aws.faults.denied.add("*")

    assert "its technical ID, and not shoot--prod--ci-1" in refusal(cluster)
    assert not writes(sandbox)


def test_a_shoot_that_never_came_up_takes_nothing_from_the_cloud(sandbox):
    cluster = on_aws(sandbox)
    garden, other = cluster.garden, sandbox.aws.cloud("shoot--prod--ci-1")
    theirs = other.create("load-balancer", "shop/web")
    set_aws(cluster, clusterName="shoot--prod--ci-1", vpcId=other.vpc_id)
    garden.plane.patch("Shoot", garden.key, {"status": {"technicalID": None, "advertisedAddresses": None}}, "status")

    assert "has no technical ID" in refusal(cluster, workload_gone=True)
    assert not writes(sandbox)

    cluster.patch_record({"spec": {"cloud": None}})
    report = run_directly(cluster, workload_gone=True)
    assert (report.exit_code, garden.shoot(), theirs in sandbox.aws.ids()) == (0, None, True)


@pytest.mark.parametrize("by_kubeconfig", [False, True])
def test_a_target_with_no_cloud_is_refused_if_another_record_of_the_shoot_names_one(sandbox, by_kubeconfig):
    cluster = on_aws(sandbox, hosted=not by_kubeconfig)
    cluster.add_claim("shop/ledger", pod=False)
    tag_to_keep(sandbox, disk := disk_of(cluster, "shop/ledger"))

    report = tear_down(sandbox, cluster.garden.target)

    assert (report.exit_code, "managed/ci-1 is the same cluster" in report.message) == (4, True)
    assert (disk in sandbox.aws.ids(), writes(sandbox)) == (True, [])

    another = {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED | {"name": "ci-2"}}
    cluster.patch_record({"spec": another})
    assert plan(sandbox, cluster.garden.target).exit_code == 0


def test_a_tagged_disk_that_the_cloud_shows_only_after_preflight_blocks_cloud(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/ledger", pod=False)
    tag_to_keep(sandbox, disk := disk_of(cluster, "shop/ledger"))
    cluster.garden.hibernate()
    sandbox.aws.faults.denied.add("*")
    blocked_at(cluster, "AccessDenied", workload_gone=True)
    cluster.garden.hibernate(False)

    with running(cluster) as run:
        run.blocker("AccessDenied")
        sandbox.aws.faults.denied.clear()
        report = run.time_out_at("may go with the control plane")

    assert report.step("cloud").state == "blocked"
    assert "has the tag kube-teardown.dev/keep" in refusal(cluster)
    assert disk in sandbox.aws.ids()


@pytest.mark.parametrize("more", [{"Name": "ci-1"}, {"kubernetes.io/cluster/ci-12": "shared"}], ids=["alone", "shared"])
def test_a_tagged_security_group_is_refused_until_it_is_no_longer_tagged_as_the_shoots(sandbox, more):
    cluster = on_aws(sandbox)
    tag_to_keep(sandbox, group := cluster.cloud.network.group(cluster.cloud.owned | more))

    assert f"{group} has the tag kube-teardown.dev/keep, but" in refusal(cluster)
    assert not writes(sandbox)

    sandbox.aws.client("ec2").delete_tags(Resources=[group], Tags=[{"Key": key} for key in cluster.cloud.owned])
    assert plan(sandbox, cluster.target).exit_code == 0


def test_a_tagged_disk_that_gardener_might_delete_unseen_is_refused_until_the_shoot_wakes(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    tag_to_keep(sandbox, disk := disk_of(cluster, "shop/ledger"))
    cluster.garden.hibernate()

    assert f"{disk} has the tag kube-teardown.dev/keep, but" in refusal(cluster, workload_gone=True)
    assert not writes(sandbox)

    cluster.garden.hibernate(False)
    assert (run_directly(cluster).exit_code, disk in sandbox.aws.ids()) == (0, True)


def test_a_tagged_load_balancer_is_refused_though_it_has_no_service_unless_it_is_a_neighbours(sandbox):
    cluster = on_aws(sandbox)
    network = cluster.cloud.network
    tag_to_keep(sandbox, network.load_balancer({"kubernetes.io/cluster/ci-12": "owned"}))
    assert plan(sandbox, cluster.target).exit_code == 0
    tag_to_keep(sandbox, ours := network.load_balancer(cluster.cloud.owned))

    assert f"{ours} has the tag kube-teardown.dev/keep, but" in refusal(cluster)
    assert not writes(sandbox)


def test_a_rerun_takes_nothing_from_the_next_shoot_of_that_name(sandbox):
    cluster = on_aws(sandbox)
    garden = cluster.garden
    stop_after_nodes(cluster)
    delete_by_hand(garden)
    eventually(lambda: not garden.shoot())
    sandbox.aws.client("ec2").terminate_instances(InstanceIds=[cluster.worker])
    garden.add_shoot("ci-1")
    theirs = cluster.cloud.create("load-balancer", "shop/web")

    assert "is another than the one that this teardown began on" in refusal(cluster)
    assert theirs in sandbox.aws.ids()

    garden.plane.patch("Shoot", garden.key, {"metadata": {"finalizers": None}})
    delete_by_hand(garden)
    report = run_directly(cluster, keep_volumes=True)
    assert (report.exit_code, left(cluster)) == (0, []), report.message
    assert says(report.not_checked, "went before they were checked")


def test_termination_protection_that_comes_after_preflight_blocks_cloud(sandbox):
    cluster = on_aws(sandbox)
    protect = partial(
        sandbox.aws.client("ec2").modify_instance_attribute,
        InstanceId=cluster.worker,
        DisableApiTermination={"Value": True},
    )
    run = new_run(cluster.target, options_for(sandbox))

    with in_the_sandboxs_aws(sandbox), in_background(run, lambda names: names == ["nodes"] and protect()) as started:
        report = started.time_out_at("deletion protection")

    assert (report.step("cloud").state, is_deleting(cluster.garden.shoot())) == ("blocked", False)
