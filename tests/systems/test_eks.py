"""`eks/REGION/NAME`, from a living cluster to nothing."""

import itertools
import json
import os
import signal
from pathlib import Path

import pytest

from kube_teardown.sandbox.clouds.aws.access import ADMIN
from kube_teardown.sandbox.eks import EksCluster
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.standins.nodes import new_node
from tests.support import dead, operators
from tests.support.aws import attach, keep_tags
from tests.support.eks import NAME, billing_or_pinning, eks_cluster, furnished, is_write, run, running
from tests.support.seen import annotate, disk_of, rows, says
from tests.support.setups import add_bound_volume, age_leases, paste
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect
DEPLOY = Path(__file__).parents[2] / "deploy"
CLOUD_WRITES = 11


def allowed_by(file, *sids):
    statements = json.loads((DEPLOY / file).read_text())["Statement"]
    return {action for each in statements if not sids or each["Sid"] in sids for action in each["Action"]}


def actions(sandbox):
    return [call.action for call in sandbox.aws.calls if call.access_key_id != ADMIN]


def our_tags_on_the_vpc(eks):
    (vpc,) = eks.cloud.sandbox.client("ec2").describe_vpcs(VpcIds=[eks.cloud.vpc_id])["Vpcs"]
    return [tag for tag in vpc.get("Tags", ()) if tag["Key"].startswith("kube-teardown")]


def test_one_command_with_no_kubeconfig_and_the_least_policy_leaves_only_what_it_names(sandbox, real_teardown):
    eks, retained = furnished(sandbox)
    eks.add_node_group("spare", 0, launchTemplate={"id": "lt-0abc"})
    eks.add_fargate_profile("one")
    eks.add_fargate_profile("two")
    eks.add_capability()
    eks.leaves_its_group = True
    logs = sandbox.aws.client("logs")
    logs.create_log_group(logGroupName=f"/aws/eks/{NAME}/cluster")
    sandbox.aws.page_by(1)
    sandbox.aws.faults.allowed = allowed_by("aws-policy.json") | allowed_by("eks-policy.json")
    env = eks.keys | {"KUBECONFIG": str(sandbox.folder / "none")}

    plan = real_teardown("plan", eks.target, env=env)
    assert not any(map(is_write, sandbox.aws.calls))
    result = real_teardown("delete", eks.target, "--yes", env=env)

    assert (plan.exit_code, result.exit_code, eks.exists) == (0, 0, False), result
    assert (billing_or_pinning(eks), keep_tags(sandbox.aws)) == ({retained}, {retained: "retain"})
    assert not our_tags_on_the_vpc(eks)
    for report in (plan, result):
        assert {row["name"] for row in report.step("nodes")["resources"]} == {"workers", "spare", "one", "two", "argo"}
        last = {row["name"] for row in report.step("control-plane")["resources"]}
        assert last == {NAME, eks.security_group, f"/aws/eks/{NAME}/cluster"}
        for words in ("oidc-provider/oidc.eks.invalid", f"role/{NAME}-workers", "lt-0abc"):
            assert says(report.report["not_checked"], words)
        assert not says(report.report["not_checked"], "not allowed")
    assert "k8s-aws-v1" not in result.output
    called = actions(sandbox)
    assert set(called) - allowed_by("aws-policy.json") | {"eks:DescribeCluster", "ec2:CreateTags"} == allowed_by(
        "eks-policy.json"
    )
    order = ["eks:DeleteNodegroup", "ec2:DeleteNetworkInterface", "eks:DeleteCluster", "ec2:DeleteSecurityGroup"]
    assert [action for action in called if action in order] == [order[0], *order]  # There are two node groups.
    assert called.count("eks:DeleteFargateProfile") == 2

    (log_group,) = (row for row in result.step("control-plane")["resources"] if row["action"] == "keep")
    sandbox.aws.faults.allowed = None
    paste(sandbox, log_group["reason"], "coming: ")
    assert not logs.describe_log_groups()["logGroups"]


def test_one_step_is_right_before_the_makers_delete_after_it_and_on_a_retry(sandbox):
    eks, retained = furnished(sandbox, tags={"terraform-aws-modules": "eks"})
    eks.cluster.add_load_balancer("shop/door")
    annotate(sandbox.workload, "Service", "shop/door", keep="true")
    sandbox.aws.faults.allowed = allowed_by("aws-policy.json") | allowed_by("eks-policy.json", "Find")

    first = run(eks, keep_control_plane=True)

    assert (first.exit_code, eks.exists, len(eks.item.parts), eks.cluster.record()) == (0, True, 1, None)
    assert not says(first.not_checked, "not allowed")
    assert not sandbox.workload.get("Service", "shop/web")
    kept = set(keep_tags(sandbox.aws))
    assert len(kept) == 2
    assert run(eks, keep_control_plane=True).exit_code == 0
    eks.delete()

    for _ in range(2):
        last = run(eks, keep_control_plane=True)
        assert last.exit_code == 0, last.message
    assert {id for id in billing_or_pinning(eks) if not id.startswith("eni-")} == kept
    assert retained in kept


def test_a_later_run_obeys_the_choice_to_keep_the_control_plane(sandbox):
    eks, _ = furnished(sandbox)
    eks.cluster.stick("shop/web")
    with running(eks, keep_control_plane=True) as first:
        first.blocker("AccessDenied")
    eks.cluster.unstick("shop/web")

    report = run(eks)

    assert (report.exit_code, eks.exists, len(eks.item.parts)) == (0, True, 1)
    assert says(report.not_checked, "control plane", "left alone")


@pytest.mark.parametrize("write", range(1, CLOUD_WRITES + 2) if os.environ.get("SOAK") else [9])
def test_a_run_killed_at_any_cloud_write_is_finished_by_the_next(sandbox, teardown, real_teardown, write):
    eks, retained = furnished(sandbox)
    eks.add_fargate_profile()
    eks.cluster.add_claim("shop/chosen", pod=False)
    chosen = disk_of(eks.cluster, "shop/chosen")
    annotate(sandbox.workload, "PersistentVolumeClaim", "shop/chosen", keep="true")
    eks.cloud.create("load-balancer", "shop/leaked")
    eks.cloud.create("disk", "orphan")
    eks.leaves_its_group, count = True, itertools.count(1)
    command = ("delete", eks.target, "--yes", "--delete-orphan-disks")

    def wrote():
        if next(count) == write:
            first.kill(signal.SIGKILL)
            eventually(lambda: not first.running)

    sandbox.aws.faults.after_call.append(lambda call: is_write(call) and wrote())
    first = real_teardown.start(*command, env=eks.keys)
    assert (first.wait().exit_code == -signal.SIGKILL) == (write <= CLOUD_WRITES), [
        *filter(is_write, sandbox.aws.calls)
    ]
    sandbox.aws.faults.after_call.clear()
    age_leases(sandbox)

    result = teardown(*command, env=eks.keys)

    assert (result.exit_code, result.report["left_over"], eks.exists) == (0, 1, False), result
    assert (billing_or_pinning(eks), our_tags_on_the_vpc(eks)) == ({retained, chosen}, [])


@pytest.mark.parametrize("latency", [0, 3], ids=["gone", "going"])
def test_a_crash_once_the_cluster_is_deleted_loses_nothing(sandbox, latency):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    eks.leaves_its_group = True
    namesakes = (elsewhere := sandbox.aws.cloud(NAME)).create("load-balancer", "shop/web")

    def crash(call):
        if call.action == "eks:DeleteNodegroup":
            sandbox.aws.eks.latency = latency
        elif call.action == "eks:DeleteCluster":
            first.ctx.stop("the run was cancelled")

    with operators.running(eks.cluster, ["Queue"]) as outside:
        outside.add("Queue", "shop/jobs", "jobs-in-sqs")
        sandbox.aws.faults.after_call.append(crash)
        with running(eks) as first:
            assert first.wait().exit_code == 1
    eventually(lambda: latency or not eks.exists)

    report = run(eks, strict=True)

    assert (report.exit_code, report.left_over, eks.exists) == (5, 1, False), report.message
    assert "jobs-in-sqs" in report.message
    assert says(report.not_checked, "oidc-provider")
    assert latency or says(report.not_checked, f"--aws-vpc {elsewhere.vpc_id}")
    assert (eks.security_group in sandbox.aws.ids(), namesakes in sandbox.aws.ids()) == (False, True)


def test_after_a_crash_self_managed_nodes_are_left_over_and_only_what_eks_left_goes(sandbox):
    eks = eks_cluster(sandbox)
    eks.leaves_its_group = True
    node = eks.cloud.network.instance(eks.cloud.owned | {"aws:autoscaling:groupName": "own"}, [])
    sandbox.workload.create(new_node(node, eks.cloud.provider_id(node), {}))
    sandbox.aws.faults.after_call.append(lambda call: call.action == "eks:DeleteCluster" and first.ctx.stop("crash"))
    with running(eks) as first:
        assert first.wait().exit_code == 1
    eventually(lambda: not eks.exists)
    newcomer = eks.cloud.create("load-balancer", "theirs/web")

    report = run(eks)

    assert (report.exit_code, report.left_over, our_tags_on_the_vpc(eks)) == (0, 2, []), report.message
    assert sandbox.aws.ids() & {node, newcomer, eks.security_group} == {node, newcomer}


def test_a_users_target_group_outlasts_a_second_run_that_sees_no_binding(sandbox):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    bound = eks.cloud.network.target_group({"elbv2.k8s.aws/cluster": NAME})
    with operators.running(eks.cluster, ["TargetGroupBinding"]) as outside:
        outside.add("TargetGroupBinding", "shop/web", bound, spec={})
        for _ in range(2):
            assert run(eks, keep_control_plane=True, delete_external_resources=True).exit_code == 0
    unseen = eks.cloud.network.target_group({"elbv2.k8s.aws/cluster": NAME})
    eks.item.described["status"] = "FAILED"

    assert run(eks).exit_code == 0

    assert {bound, unseen} <= sandbox.aws.ids()


def test_what_a_neighbour_or_a_stranger_uses_is_neither_tagged_nor_counted(sandbox):
    eks, prod = eks_cluster(sandbox), sandbox.aws.cloud("prod")
    attach(sandbox.aws, disk := prod.create("disk", "data"), prod.create("instance", "node"))
    source = {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": disk}}
    add_bound_volume(eks.cluster, "shop/restored", source, "Retain", provisioner="")
    stranger = eks.cloud.network.instance({"Environment": NAME})
    eks.cloud.network.address({"Environment": NAME}, dead.attached_interface(eks.cloud, stranger))
    eks.cloud.network.group(eks.cloud.owned)

    assert (run(eks).exit_code, keep_tags(sandbox.aws)) == (0, {})
    assert run(eks, strict=True).exit_code == 0


def test_what_is_kept_under_another_cluster_name_gets_the_keep_tag(sandbox):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    eks.cluster.add_load_balancer("shop/web")
    elb = sandbox.aws.client("elbv2")
    (arn,) = (each["LoadBalancerArn"] for each in elb.describe_load_balancers()["LoadBalancers"])
    elb.remove_tags(ResourceArns=[arn], TagKeys=list(eks.cloud.owned))
    elb.add_tags(ResourceArns=[arn], Tags=[{"Key": "elbv2.k8s.aws/cluster", "Value": "other"}])
    eks.cluster.add_claim("shop/ledger", retain=True, pod=False)
    disk, ec2 = disk_of(eks.cluster, "shop/ledger"), sandbox.aws.client("ec2")
    ec2.delete_tags(Resources=[disk], Tags=[{"Key": key} for key in (*eks.cloud.owned, "KubernetesCluster")])
    ec2.create_tags(Resources=[disk], Tags=[{"Key": "kubernetes.io/cluster/other", "Value": "owned"}])

    assert run(eks, keep_load_balancers=True).exit_code == 0
    assert run(eks, f"aws/{eks.cloud.region}/other", delete_orphan_disks=True).exit_code == 0

    assert keep_tags(sandbox.aws) == {arn: "true", disk: "retain"}


def test_a_token_is_renewed_and_the_printed_way_in_works(sandbox):
    eks, _ = furnished(sandbox)
    eks.cluster.stick("shop/web")
    eks.endpoint.token_seconds = 3

    with running(eks) as started:
        remedy = started.blocker("AccessDenied").remedy
        eventually(lambda: len(eks.endpoint.admitted) > 1, 30)
        eks.endpoint.token_seconds = 900
        keys = "export " + " ".join(f"{name}={value}" for name, value in eks.keys.items())
        assert "AccessDenied" in paste(sandbox, remedy.replace("See: ", f"See: {keys}; "), "See: ")
        eks.cluster.unstick("shop/web")
        assert started.wait().exit_code == 0


def test_a_node_group_that_eks_cannot_delete_is_explained_and_tried_again(sandbox):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    issue = {"code": "Ec2SecurityGroupDeletionFailure", "message": "in use", "resourceIds": ["sg-0a1"]}
    eks.item.parts["Nodegroup", "workers"].described |= {"status": "DELETE_FAILED", "health": {"issues": [issue]}}
    sandbox.aws.faults.denied = {"eks:DeleteNodegroup"}

    with running(eks) as started:
        blocker = started.blocker("")
        assert blocker.name == "workers"
        assert "eks:DeleteNodegroup" in blocker.reason or "sg-0a1" in blocker.reason
        sandbox.aws.faults.denied = set()
        assert started.wait().exit_code == 0


@pytest.mark.parametrize("has_secret", [True, False])
def test_a_record_in_a_management_cluster_may_name_eks(sandbox, has_secret):
    cluster = sandbox.cluster("ci-1", aws=True)
    eks = EksCluster(cluster)
    eks.add_node_group()
    cluster.add_load_balancer("shop/web")
    spec = {"machines": None, "controlPlane": {"type": "eks"}}
    cluster.patch_record({"spec": spec if has_secret else spec | {"kubeconfigSecretRef": None}})
    if has_secret:
        assert "does not have the endpoint" in run(eks, cluster.target).message
        sandbox.management.apply(
            new("v1", "Secret", cluster.home.kubeconfig_key, stringData={"kubeconfig": eks.kubeconfig()})
        )

    report = run(eks, cluster.target)

    assert (report.exit_code, eks.exists, cluster.record(), billing_or_pinning(eks)) == (0, False, None, set())
    assert {"Nodegroup workers", "EksCluster ci-1"} <= rows(report, "delete").keys()
    assert not says(report.not_checked, "names no machine system")


def test_a_cluster_that_could_not_be_created_goes_without_being_asked(sandbox):
    eks = eks_cluster(sandbox)
    eks.item.described["status"], sandbox.aws.faults.denied = "FAILED", {"ec2:CreateTags"}
    eks.cloud.create("disk", "data")
    assert (run(eks, keep_volumes=True).exit_code, eks.exists) == (4, True)

    report = run(eks)

    assert (report.exit_code, eks.exists, eks.endpoint.faults.requests) == (0, False, 0)
