"""What outlasts an EKS cluster and is only named: its logs are a record, and its IAM may serve others."""

from collections.abc import Iterator

from kube_teardown.clouds.aws.kind import Json, aws_command
from kube_teardown.findings import Finding
from kube_teardown.systems.eks.api import Eks

LEFT_BY_EKS = "what the cluster used, and is left: "
UNASKED_LOGS = "the cluster's log group: not allowed to logs:DescribeLogGroups"
_ROLES = ("roleArn", "nodeRole", "podExecutionRoleArn")


def used_by(described: Json) -> Iterator[str]:
    """Lines for `not_checked`, of a cluster or one of its parts."""
    yield from (f"{LEFT_BY_EKS}the IAM role {described[key]}" for key in _ROLES if described.get(key))
    if template := described.get("launchTemplate", {}).get("id"):
        yield f"{LEFT_BY_EKS}the launch template {template}"
    if issuer := described.get("identity", {}).get("oidc", {}).get("issuer"):
        _, partition, _, _, account, _ = described["arn"].split(":")
        provider = f"arn:{partition}:iam::{account}:oidc-provider/{issuer.removeprefix('https://')}"
        yield f"{LEFT_BY_EKS}the IAM OIDC provider {provider}, if one was made"


def log_groups(eks: Eks) -> Iterator[Finding]:
    prefix = f"/aws/eks/{eks.name}/"
    for group in eks.client.pages("logs", "describe_log_groups", "logGroups", logGroupNamePrefix=prefix):
        name = group["logGroupName"]
        command = aws_command(eks.settings.region, ["logs", "delete-log-group", "--log-group-name", name])
        reason = f"logs are kept. Once late ones have stopped coming:  {command}"
        yield Finding("LogGroup", name, "keep", reason=reason, external_id=name)
