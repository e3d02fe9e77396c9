"""What a target group sends its traffic to."""

import re

from kube_teardown.clouds.aws.kind import Calls, Json
from kube_teardown.clouds.errors import DeniedError, GoneError

ACTION = "elasticloadbalancing:DescribeTargetHealth"


def registered(aws: Calls, group: str, region: str, account: str) -> list[str] | None:
    """Returns None for a group outside this region and account, where AWS's "not found" would read as gone."""
    if not re.fullmatch(
        rf"arn:[\w-]+:elasticloadbalancing:{re.escape(region)}:{account}:targetgroup/[\w-]+/\w+", group
    ):
        return None
    try:
        return of(aws, group)
    except DeniedError:
        return None


def of(aws: Calls, group: str) -> list[str]:
    return sorted({each["Target"]["Id"] for each in serving(aws, group)})


def serving(aws: Calls, group: str) -> list[Json]:
    """Each target with its health, less those that are draining."""
    try:
        described = aws.call("elbv2", "describe_target_health", TargetGroupArn=group)["TargetHealthDescriptions"]
    except GoneError:
        return []
    return [each for each in described if each.get("TargetHealth", {}).get("State") != "draining"]
