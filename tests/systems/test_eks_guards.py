"""What `eks/` refuses, and that it has touched nothing by then."""

import os
from itertools import permutations
from unittest.mock import patch

import pytest

import kube_teardown
from kube_teardown.errors import RefusedError
from kube_teardown.gate.plan import plan
from kube_teardown.sandbox.eks import EksCluster
from kube_teardown.sandbox.objects import is_deleting
from kube_teardown.sandbox.standins.nodes import new_node
from kube_teardown.targets import lookup
from tests.service.test_admission import EVENT, admit
from tests.support.aws import KEEP, attach
from tests.support.direct import in_the_sandboxs_aws, options_for, run_directly
from tests.support.eks import NAME, eks_cluster, furnished, is_untouched, run, running
from tests.support.seen import annotate, says, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

OWNERS = {
    "eksctl delete cluster --name Shop_Prod-1 --region eu-central-1": {"alpha.eksctl.io/cluster-name": NAME},
    "terraform destroy": {"terraform-aws-modules": "eks"},
    "by its tag ManagedBy": {"ManagedBy": "Terraform"},
    "by its tag app.kubernetes.io/managed-by": {"app.kubernetes.io/managed-by": "Terraform Cloud"},
    "teardown delete cluster-api/": {f"sigs.k8s.io/cluster-api-provider-aws/cluster/{NAME}": "owned"},
    "kubectl delete -- cluster.eks.aws.upbound.io 'a b'": {
        "crossplane-kind": "cluster.eks.aws.upbound.io",
        "crossplane-name": "a b",
    },
    "ACK": {"services.k8s.aws/controller-version": "eks-1.9"},
    "delete-stack --stack-name base": {"aws:cloudformation:stack-name": "base"},
    f"has the tag {KEEP}": {KEEP: "true"},
    "has the tag kube-teardown.dev/protect": {"kube-teardown.dev/protect": "yes"},
}


def refusal(eks, exit_code=4, **chosen):
    report = run(eks, **chosen)
    assert report.exit_code == exit_code, report.message
    return " ".join([report.message, *(each.remedy for step in report.steps for each in step.blockers)])


def test_status_looks_into_a_cluster_that_terraform_owns(sandbox):
    eks = eks_cluster(sandbox)
    eks.item.described["tags"] = OWNERS["terraform destroy"]

    with in_the_sandboxs_aws(sandbox), patch.dict(os.environ, eks.keys):
        found = kube_teardown.status(eks.target, options_for(sandbox))

    assert (found.exit_code, found.state, is_untouched(eks)) == (0, "idle", True), found.message
    assert says(found.steps[0].notes, "--keep-control-plane", "Terraform")


def test_an_owner_or_a_protection_is_refused_before_the_cluster_is_contacted(sandbox):
    eks = eks_cluster(sandbox)
    described, stacks = eks.item.described, sandbox.aws.client("cloudformation")

    for words, described["tags"] in OWNERS.items():
        assert words in refusal(eks)
    assert "protect" in refusal(eks, keep_control_plane=True)
    described["tags"], eks.item.stack = {}, "platform"
    stacks.create_stack(StackName="platform", TemplateBody='{"Resources": {}}')
    by_stack, eks.item.place_in_stack = refusal(eks), 100
    assert refusal(eks) == by_stack
    described["deletionProtection"] = True
    protection = refusal(eks, keep_control_plane=True)
    described |= {"deletionProtection": False, "status": "CREATING"}
    creating = refusal(eks, 3)
    described["status"], eks.item.stack = "ACTIVE", ""
    assert "is ACTIVE" in refusal(eks, workload_gone=True)
    aws = {"region": eks.cloud.region, "cluster_name": NAME}
    assert "not vpc-0a1" in refusal(eks, aws=aws | {"vpc_id": "vpc-0a1"})
    assert "not 111122223333" in refusal(eks, aws=aws | {"account_id": "111122223333"})
    sandbox.aws.faults.denied = {"eks:DescribeCluster"}
    assert "eks:DescribeCluster" in refusal(eks, 3)

    assert (is_untouched(eks), eks.endpoint.faults.requests) == (True, 0)
    sandbox.aws.faults.denied, described["deletionProtection"] = set(), True
    paste(sandbox, protection, "If it should go: ")
    paste(sandbox, creating, "Wait for that: ")
    paste(sandbox, by_stack.replace("`,", "\n"), "delete it with `")
    assert (described["deletionProtection"], stacks.describe_stacks()["Stacks"]) == (False, [])


def test_what_could_not_be_kept_is_refused_while_the_cluster_is_whole(sandbox):
    eks, retained = furnished(sandbox)
    ec2, group = sandbox.aws.client("ec2"), eks.item.parts["Nodegroup", "workers"].described
    (instance,) = (node["metadata"]["name"] for node in sandbox.workload.list("Node"))

    group["tags"] = {KEEP: "true"}
    assert "Nodegroup workers: it has the tag" in refusal(eks)
    group["tags"] = {"aws:cloudformation:stack-name": "nodes"}
    assert "the CloudFormation stack nodes" in refusal(eks)
    group["tags"] = {}
    for id in (instance, eks.security_group):
        ec2.create_tags(Resources=[id], Tags=[{"Key": KEEP, "Value": "true"}])
        assert id in refusal(eks)
        ec2.delete_tags(Resources=[id], Tags=[{"Key": KEEP}])
    annotate(sandbox.workload, "Node", instance, protect="true")
    assert f"Node {instance}" in refusal(eks)
    annotate(sandbox.workload, "Node", instance, protect=None)
    eks.item.described["kubernetesNetworkConfig"] = {"elasticLoadBalancing": {"enabled": True}}
    assert "Auto Mode" in refusal(eks, keep_load_balancers=True)
    marks = {"eks:eks-cluster-name": NAME, "service.eks.amazonaws.com/stack": "shop/gone", KEEP: "true"}
    without_service = eks.cloud.network.load_balancer(marks)
    assert without_service in refusal(eks)
    with in_the_sandboxs_aws(sandbox), patch.dict(os.environ, eks.keys):
        emptying = plan(lookup.open_cluster(eks.target, options_for(sandbox, keep_control_plane=True)))
    assert says(emptying.not_checked, "Auto Mode deletes its own")
    eks.item.described["kubernetesNetworkConfig"] = {}
    sandbox.aws.faults.denied = {"ec2:DescribeVolumes"}
    assert "ec2:DescribeVolumes" in refusal(eks, 3)
    sandbox.aws.faults.denied = set()
    attach(sandbox.aws, retained, instance, ends_with_it=True)
    assert f"would delete {retained}" in refusal(eks)

    assert is_untouched(eks)


@pytest.mark.parametrize("keep_control_plane", [True, False])
def test_a_choice_that_no_tag_can_carry_is_refused(sandbox, keep_control_plane):
    eks, retained = furnished(sandbox)
    sandbox.aws.faults.denied = {"ec2:CreateTags"}
    assert retained in refusal(eks, keep_control_plane=keep_control_plane, delete_orphan_disks=True)
    annotate(sandbox.workload, "PersistentVolumeClaim", "shop/ledger", keep="true")

    assert "ec2:CreateTags" in refusal(eks, keep_control_plane=keep_control_plane)

    assert not [
        each for each in writes(sandbox, leases=False) if each.verb == "delete" and each.resource != "configmaps"
    ]
    annotate(sandbox.workload, "PersistentVolumeClaim", "shop/ledger", keep=None)
    report = run(eks, keep_control_plane=keep_control_plane)
    assert (report.exit_code, eks.exists, retained in sandbox.aws.ids()) == (0, keep_control_plane, True)


def test_a_cluster_that_does_not_let_us_in_says_why(sandbox):
    eks = eks_cluster(sandbox)
    eks.endpoint.keys.clear()
    assert "access entry" in refusal(eks, 3)

    eks.item.described["resourcesVpcConfig"]["endpointPublicAccess"] = False
    eks.endpoint.faults.refuse()
    assert f"Run this from inside {eks.cloud.vpc_id}" in refusal(eks, 3)


def test_a_new_cluster_of_the_same_name_is_never_touched(sandbox):
    eks = eks_cluster(sandbox)
    eks.add_node_group()

    def replace(call):
        if call.action == "eks:DeleteCluster":
            eventually(lambda: not eks.exists)
            successors.append(EksCluster(eks.cluster))
            successors.append(eks.cloud.create("load-balancer", "shop/web"))

    successors = []
    sandbox.aws.faults.after_call.append(replace)
    assert "is not the one that this teardown began on" in refusal(eks)
    successor, balancer = successors
    assert (successor.item.described["status"], balancer in sandbox.aws.ids()) == ("ACTIVE", True)

    sandbox.aws.faults.after_call.clear()
    successor.delete()
    with in_the_sandboxs_aws(sandbox), patch.dict(os.environ, eks.keys):
        confirmed = lookup.open_cluster(eks.target, options_for(sandbox))
        assert plan(confirmed).exit_code == 0
    third = EksCluster(eks.cluster)
    assert run(third, uid=confirmed.uid).exit_code in (2, 4)
    assert (third.item.described["status"], balancer in sandbox.aws.ids()) == ("ACTIVE", True)


def test_a_record_does_not_take_a_cluster_that_was_made_after_it(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    eks = EksCluster(cluster)
    cluster.patch_record({"spec": {"machines": None, "kubeconfigSecretRef": None, "controlPlane": {"type": "eks"}}})
    eks.item.described["createdAt"] += 3600

    assert "may be another of the same name" in refusal(eks, target=cluster.target)
    assert is_untouched(eks)


def test_protection_that_is_switched_on_meanwhile_stops_the_run_before_the_nodes(sandbox):
    eks, _ = furnished(sandbox)
    eks.cluster.stick("shop/web")

    with running(eks) as started:
        eventually(lambda: is_deleting(sandbox.workload.get("Service", "shop/web")))
        eks.item.described["deletionProtection"] = True
        eks.cluster.unstick("shop/web")
        report = started.wait()

    assert (report.exit_code, eks.item.parts["Nodegroup", "workers"].described["status"]) == (4, "ACTIVE")


def test_a_keep_tag_that_comes_while_the_nodes_go_holds_the_cluster(sandbox):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    sign = {"Resources": [eks.security_group], "Tags": [{"Key": KEEP, "Value": "true"}]}
    sandbox.aws.faults.after_call.append(
        lambda call: call.action == "eks:DeleteNodegroup" and sandbox.aws.client("ec2").create_tags(**sign)
    )

    with running(eks) as started:
        assert started.blocker("EKS deletes it with the cluster").name == eks.security_group

    assert eks.item.described["status"] == "ACTIVE"


def test_a_cluster_of_the_same_name_in_the_same_vpc_is_refused_until_the_user_vouches(sandbox):
    eks = eks_cluster(sandbox)
    self_managed = eks.cloud.owned | {"aws:autoscaling:groupName": "own"}
    joined, _ = (eks.cloud.network.instance(self_managed, []) for _ in range(2))
    sandbox.workload.create(new_node(joined, eks.cloud.provider_id(joined), {}))
    theirs = eks.cloud.network.instance(dict.fromkeys(eks.cloud.owned, "shared"), [])

    assert f"{theirs} is tagged for a cluster" in refusal(eks, keep_control_plane=True)
    eks.item.described["status"] = "FAILED"
    assert f"--aws-vpc {eks.cloud.vpc_id}" in refusal(eks)
    assert is_untouched(eks)
    assert run(eks, aws={"region": eks.cloud.region, "cluster_name": NAME, "vpc_id": eks.cloud.vpc_id}).exit_code == 0


@pytest.mark.without_prefect
def test_a_teardown_is_finished_by_the_target_that_began_it_or_released_whatever_protects_it(sandbox, teardown):
    eks, _ = furnished(sandbox)
    eks.cluster.stick("shop/web")

    for first, second in permutations((eks.target, eks.cluster.target)):
        eks.item.described["deletionProtection"] = False
        with running(eks, first) as started:
            started.blocker("AccessDenied")
        assert f"was begun as {first.partition('/')[0]}/" in refusal(eks, target=second)
        eks.item.described["deletionProtection"] = True
        assert teardown("release", eks.target, "--yes", env=eks.keys).exit_code == 0

    assert (eks.cluster.record(), len(eks.item.parts)) == (None, 1)


def test_an_event_takes_only_a_cluster_with_the_tag_and_never_the_management_cluster(sandbox):
    eks = eks_cluster(sandbox)
    with in_the_sandboxs_aws(sandbox), patch.dict(os.environ, eks.keys):
        with pytest.raises(RefusedError, match=r"lacks the tag kube-teardown\.dev/auto=true"):
            admit(sandbox, eks.target, EVENT)
        eks.item.described["tags"] = {"kube-teardown.dev/auto": "true"}
        with pytest.raises(RefusedError, match="is the management cluster"):
            admit(sandbox, eks.target, EVENT, context="workload")
        busy = patch("kube_teardown.flows.runtime.runs.requested_around", lambda _: set(map(str, range(20))))
        with busy, pytest.raises(RefusedError, match="--max-clusters"):  # The last guard.
            admit(sandbox, eks.target, EVENT)
        eks.delete()
        for target in (eks.target, eks.target.replace("eks/", "aws/")):
            with pytest.raises(RefusedError, match="only a person"):
                admit(sandbox, target, EVENT)


def test_keeping_a_control_plane_that_is_not_a_clouds_is_refused(cluster):
    report = run_directly(cluster, keep_control_plane=True)

    assert (report.exit_code, "cannot be obeyed" in report.message, writes(cluster.sandbox)) == (4, True, [])
