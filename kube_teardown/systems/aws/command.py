"""The `aws/` command for a context whose cluster is gone, filled in from what the kubeconfig says of it."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.options import Options

REGION = r"(?P<region>[a-z]{2,4}(?:-[a-z]+)+-[0-9]+)"
NAME = r"(?P<name>[0-9A-Za-z][-._0-9A-Za-z]{0,99})"
IN_NAMES = (
    rf"arn:[-a-z]+:eks:{REGION}:(?P<account>[0-9]{{12}}):cluster/{NAME}",
    rf"(?:.*@)?{NAME}\.{REGION}\.eksctl\.io",
)
IN_SERVER = rf"https://[-.\w]+\.{REGION}\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws)(?::443)?/?"
IN_ARGUMENTS = (
    rf"(?:--cluster-name|--cluster-id|-i)={NAME}",
    rf"--region={REGION}",
    r"--profile=(?P<profile>[-.@\w]+)",
)
IN_VARIABLES = (rf"AWS_(?:DEFAULT_)?REGION={REGION}", r"AWS_PROFILE=(?P<profile>[-.@\w]+)")
KEPT_OPTIONS = ("keep_volumes", "keep_load_balancers")


def clean_up_command(hints: Hints, options: Options) -> str:
    """What the user has typed comes first. REGION and NAME stand for what nothing shows."""
    known = {key: value for match in reversed(list(_matches(hints))) for key, value in match.groupdict().items()}
    if typed := options.aws:
        given = {"region": typed.region, "name": typed.cluster_name, "account": typed.account_id, "vpc": typed.vpc_id}
        known |= {key: value for key, value in given.items() if value}
    words = ["teardown", "delete", f"aws/{known.get('region', 'REGION')}/{known.get('name', 'NAME')}"]
    words += (word for key in ("account", "vpc") if key in known for word in (f"--aws-{key}", known[key]))
    words += ("--" + option.replace("_", "-") for option in KEPT_OPTIONS if getattr(options, option))
    return (f"AWS_PROFILE={shlex.quote(known['profile'])} " if "profile" in known else "") + shlex.join(words)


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
