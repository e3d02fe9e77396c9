"""Reads a cluster's region, name, account and profile from a kubeconfig, as the AWS CLI and eksctl write them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kube_teardown.kube.kubeconfig import Hints

REGION = r"(?P<region>[a-z]{2,4}(?:-[a-z]+)+-[0-9]+)"
NAME = r"(?P<name>[0-9A-Za-z][-._0-9A-Za-z]{0,99})"
IN_NAMES = (
    rf"arn:[-a-z]+:eks:{REGION}:(?P<account>[0-9]{{12}}):cluster/{NAME}",
    rf"(?:.*@)?{NAME}\.{REGION}\.eksctl\.io",
)
DOMAINS = r"(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)"
IN_SERVER = rf"https://[-.\w]+\.{REGION}\.{DOMAINS}(?::443)?/?"
IN_ARGUMENTS = (
    rf"(?:--cluster-name|--cluster-id|-i)={NAME}",
    rf"--region={REGION}",
    r"--profile=(?P<profile>[-.@\w]+)",
)
IN_VARIABLES = (rf"AWS_(?:DEFAULT_)?REGION={REGION}", r"AWS_PROFILE=(?P<profile>[-.@\w]+)")


def hinted(hints: Hints, what: str) -> list[str]:
    """Returns each `region`, `name`, `account` or `profile`."""
    return [match[what] for match in _matches(hints) if what in match.groupdict()]


def _matches(hints: Hints) -> Iterator[re.Match[str]]:
    """The surest first: a plugin's region may only be that in which it signs."""
    sources = (
        (hints.names, IN_NAMES),
        ([hints.server], (IN_SERVER,)),
        ([*hints.arguments, *map("=".join, pairwise(hints.arguments))], IN_ARGUMENTS),
        ([*map("=".join, hints.variables.items())], IN_VARIABLES),
    )
    for texts, patterns in sources:
        yield from filter(None, (re.fullmatch(pattern, text, re.ASCII) for text in texts for pattern in patterns))
