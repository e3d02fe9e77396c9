"""How each kind of target leads to its account and its VPC, and what happens when it leads elsewhere."""

import pytest

from kube_teardown.gate.attempts import WORKERS
from kube_teardown.spec import AwsSpec
from tests.support.direct import (
    blocked_at,
    in_background,
    in_the_sandboxs_aws,
    new_run,
    options_for,
    perform_all,
    run_directly,
)
from tests.support.machines import tear_down, vouch_for, with_cluster_api, with_gardener
from tests.support.seen import left, rows, writes
from tests.support.setups import set_aws, tag_to_keep

ROLE = "arn:aws:iam::123456789012:role/teardown"


def test_a_region_without_the_clusters_nodes_is_refused(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    cluster.add_machines(1)
    set_aws(cluster, vpcId=None, region="us-west-1")

    report = run_directly(cluster)

    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert "are not in us-west-1" in report.message


def test_a_rerun_checks_the_region_if_the_first_run_could_not(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", stuck=True)
    set_aws(cluster, vpcId=None, region="us-west-1")
    sandbox.aws.faults.denied.add("*")
    assert blocked_at(cluster, "AccessDenied").exit_code == 3
    sandbox.aws.faults.denied.clear()

    assert "are not in us-west-1" in run_directly(cluster).message


@pytest.mark.parametrize(("tagged", "words"), [(True, "only tags show it"), (False, "where no VPC shows a cluster")])
def test_a_vpc_that_nothing_confirms_is_reported_as_not_checked(sandbox, tagged, words):
    cluster = sandbox.cluster("ci-1", aws=True)
    set_aws(cluster, vpcId=None)
    if tagged:
        cluster.cloud.create("load-balancer", "shop/web")

    report = run_directly(cluster)

    assert (report.exit_code, left(cluster)) == (0, [])
    assert [line for line in report.not_checked if words in line]


@pytest.mark.without_prefect
def test_gardeners_machines_alone_need_no_shoot_for_the_cloud_step(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", aws=True)
    with_gardener(cluster).add_pool("small", 1)
    cluster.cloud.create("load-balancer", "shop/web")

    assert teardown("plan", cluster.target).exit_code == 0
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])


def test_with_the_workload_gone_the_machines_still_show_the_vpc(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    (shoot := with_gardener(cluster)).add_pool("small", 1)
    vouch_for(cluster, shoot)
    set_aws(cluster, vpcId=None)
    theirs = sandbox.aws.cloud("ci-1").create("load-balancer", "shop/web")
    cluster.cloud.create("load-balancer", "shop/web")
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)

    report = run_directly(cluster, workload_gone=True)

    assert (report.exit_code, left(cluster)) == (0, [])
    assert theirs in sandbox.aws.ids()
    assert not [line for line in report.not_checked if "only tags" in line]


def test_cluster_api_keeps_its_control_plane_through_the_cloud_step(sandbox, monkeypatch):
    cluster = sandbox.cluster("ci-1", aws=True)
    system, cloud = with_cluster_api(cluster), cluster.cloud
    (control_plane,) = left(cluster)
    system.add_deployment(1)
    apis_own, leftovers = cloud.network.load_balancer(cloud.owned), cloud.leave_leftovers()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", cloud.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", cloud.secret_access_key)

    report = tear_down(sandbox, system.target, aws=AwsSpec(region=cloud.region, cluster_name="ci-1"))

    assert (report.exit_code, left(cluster), leftovers.alive()) == (0, [], {})
    assert f"LoadBalancer {apis_own}" in rows(report, "keep")
    assert "it runs the control plane" in rows(report, "wait")[f"Instance {control_plane}"]


def protect(sandbox, instance):
    sandbox.aws.client("ec2").modify_instance_attribute(InstanceId=instance, DisableApiTermination={"Value": True})


@pytest.mark.parametrize(("sign", "words"), [(tag_to_keep, "but goes with"), (protect, "deletion protection")])
def test_a_sign_that_comes_late_on_a_control_planes_instance_blocks_cloud(sandbox, monkeypatch, sign, words):
    cluster = sandbox.cluster("ci-1", aws=True)
    system, cloud = with_cluster_api(cluster), cluster.cloud
    (instance,) = left(cluster)
    system.add_deployment(1)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", cloud.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", cloud.secret_access_key)
    run = new_run(system.target, options_for(sandbox, aws=AwsSpec(region=cloud.region, cluster_name="ci-1")))

    signing = in_background(run, lambda names: names == ["nodes"] and sign(sandbox, instance))
    with in_the_sandboxs_aws(sandbox), signing as started:
        report = started.time_out_at(words)

    assert (report.step("cloud").state, left(cluster)) == ("blocked", [instance])


@pytest.mark.parametrize(("sign", "words"), [(tag_to_keep, "but goes with"), (protect, "deletion protection")])
def test_a_sign_on_a_worker_is_refused_where_the_record_names_only_the_control_plane(sandbox, sign, words):
    cluster = sandbox.cluster("ci-1", aws=True)
    system = with_cluster_api(cluster)
    control_plane = set(left(cluster))
    system.add_deployment(1)
    (worker,) = set(left(cluster)) - control_plane
    sandbox.aws.client("ec2").create_tags(
        Resources=[worker], Tags=[{"Key": "sigs.k8s.io/cluster-api-provider-aws/role", "Value": "node"}]
    )
    sign(sandbox, worker)
    kubeconfig = {"namespace": "fleet", "name": "ci-1-kubeconfig", "key": "value"}
    plane = {"type": "cluster-api"}
    cluster.patch_record({"spec": {"machines": None, "controlPlane": plane, "kubeconfigSecretRef": kubeconfig}})

    report = run_directly(cluster)

    assert (report.exit_code, words in report.message, worker in report.message) == (4, True, True), report.message
    assert (worker in left(cluster), writes(sandbox)) == (True, [])


def test_kubermatics_inline_keys_and_role_are_used_and_its_last_finalizer_waits_for_the_cloud(sandbox):
    cluster = sandbox.cluster("ci-1", "kubermatic", aws=True)
    key, secret = sandbox.aws.keys.issue()
    settings = {"accessKeyID": key, "secretAccessKey": secret, "assumeRoleARN": ROLE, "assumeRoleExternalID": "ours"}
    only = ["kubermatic.k8c.io/delete-nodes"]
    cluster.patch_record({"metadata": {"finalizers": only}, "spec": {"cloud": {"aws": settings}}})
    leftovers = cluster.cloud.leave_leftovers()

    refused = blocked_at(cluster, "sts:AssumeRole")
    assert (refused.exit_code, refused.step("nodes").state) == (3, "done")
    assert "sts:AssumeRole" in refused.message
    assert cluster.record()["metadata"]["finalizers"] == only
    sandbox.aws.keys.trust(ROLE, "ours")
    report = run_directly(cluster)

    assert (report.exit_code, report.step("nodes").state) == (0, "skipped")
    assert (cluster.record(), leftovers.alive()) == (None, {})
    assert cluster.cloud.access_key_id not in {call.access_key_id for call in sandbox.aws.calls}


def test_a_run_that_is_stopped_begins_no_more_deletes_in_the_cloud(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    for _ in range(3 * WORKERS):
        cluster.cloud.create("disk", "orphan")
    options = options_for(sandbox, delete_orphan_disks=True)

    with in_the_sandboxs_aws(sandbox), new_run(cluster.target, options) as run:
        sandbox.aws.faults.after_call.append(lambda call: call.operation == "DeleteVolume" and run.ctx.stop("stop"))
        perform_all(run)

    assert str(run.errors["cloud"]) == "stop"
    assert 2 * WORKERS <= len(left(cluster)) < 3 * WORKERS
