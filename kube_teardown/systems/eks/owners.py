"""Who made an EKS cluster or a part of it, and would make it again or be left with a wrong state."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from kube_teardown.clouds.aws.kind import aws_command
from kube_teardown.clouds.aws.tags import CLUSTER_API, EKSCTL
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.errors import BlockedError
from kube_teardown.systems.eks.api import Eks

TERRAFORM = re.compile(r"terraform-aws-modules=.*|terraform=true|.*(managed|created).?by=.*(terraform|tofu).*", re.I)
"""Terraform itself leaves no tag. Some versions of its module do, and many teams write one."""
IN_A_STACK = ("AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster")
LET_GO = ("DELETE_COMPLETE", "DELETE_SKIPPED")
MOST_LISTED = 100
"""CloudFormation finds the stack by the cluster's name, but lists only so many of its resources."""


class Owner(NamedTuple):
    name: str
    way: str
    """How that owner deletes it."""


def by_tags(eks: Eks, tags: Mapping[str, str]) -> Owner | None:
    region = eks.settings.region
    if any(key.startswith(f"{CLUSTER_API}cluster/") and value == "owned" for key, value in tags.items()):
        return Owner("Cluster API", "`teardown delete cluster-api/NAMESPACE/NAME`, in its management cluster")
    if kind := tags.get("crossplane-kind"):
        words = ["kubectl", "delete", "--", kind, tags.get("crossplane-name", "NAME")]
        return Owner("Crossplane", f"`{shlex.join(words)}` or the claim above that, where Crossplane runs")
    if "services.k8s.aws/controller-version" in tags:
        return Owner("an ACK controller", "`kubectl delete` of its object in eks.services.k8s.aws, where ACK runs")
    if any(key in tags for key in EKSCTL):
        words = ["eksctl", "delete", "cluster", "--name", eks.name, "--region", region, "--wait"]
        return Owner("eksctl", f"`{shlex.join(words)}`")
    if stack := tags.get("aws:cloudformation:stack-name") or tags.get("aws:cloudformation:stack-id"):
        return _stack(region, stack)
    if key := next((key for key, value in tags.items() if TERRAFORM.fullmatch(f"{key}={value}")), None):
        return Owner(f"Terraform, by its tag {key}", "`terraform destroy`")
    return None


def by_stack(eks: Eks) -> Owner | None:
    """Asks CloudFormation, whose tags are not on all that it makes. Raises DeniedError if that is not allowed."""
    try:
        answer = eks.client.call("cloudformation", "describe_stack_resources", PhysicalResourceId=eks.name)
    except BlockedError as error:
        if isinstance(error, DeniedError) or "does not exist" not in error.reason:
            raise
        return None
    listed = answer["StackResources"]
    named = [each for each in listed if each.get("PhysicalResourceId") == eks.name]
    ours = [each for each in named if each["ResourceType"] in IN_A_STACK]
    if not named and len(listed) >= MOST_LISTED:
        ours = listed
    stack = next((each["StackName"] for each in ours if each.get("ResourceStatus") not in LET_GO), None)
    return _stack(eks.settings.region, stack) if stack else None


def _stack(region: str, stack: str) -> Owner:
    command = aws_command(region, ["cloudformation", "delete-stack", "--stack-name", stack])
    return Owner(f"the CloudFormation stack {stack}", f"`{command}`, which takes all else in that stack too")
