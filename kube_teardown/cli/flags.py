"""The options that several commands share, and how they become `Options`."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kube_teardown import durations, text
from kube_teardown.errors import BadInputError
from kube_teardown.tables.clouds import CLOUDS

if TYPE_CHECKING:
    from kube_teardown.options import Options

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _before_the_command(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """Takes the option's value from before the command if it is not given after it, as kubectl does."""
    if value == "":  # An unset shell variable must not fall back to the current context.
        raise click.BadParameter("it is empty")
    return value or (context.parent.params.get(parameter.name or "") if context.parent else None)


def duration(name: str, default: str, what: str) -> Callable[[F], F]:
    return click.option(name, type=durations.checked, metavar="DURATION", default=default, show_default=True, help=what)


connection = together(
    click.option("--kubeconfig", metavar="FILE", callback=_before_the_command, help="As for kubectl."),
    click.option("--context", metavar="NAME", callback=_before_the_command, help="The management cluster."),
)
allow_exec = click.option(
    "--allow-exec",
    metavar="COMMAND",
    multiple=True,
    help="A command that a kubeconfig from a Secret may run.",
)
output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="json: one object a line."
)
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed where there is no terminal.")
timeout = duration("--timeout", "30m", "Give up, and name the blockers, after this long.")


def _not_too_long(_: click.Context, __: click.Parameter, value: str) -> str:
    if len(value) > text.LONGEST_REASON:
        raise click.BadParameter(f"it has {len(value)} characters, and at most {text.LONGEST_REASON} fit")
    return value.encode(errors="replace").decode()


reason = click.option(
    "--reason", metavar="TEXT", default="", callback=_not_too_long, help="Why, for the report and the history."
)
verbose = click.option("-v", "--verbose", is_flag=True, help="Show Prefect's own log too.")
ignore_not_found = click.option("--ignore-not-found", is_flag=True, help="It is no error if it does not exist.")
keep_control_plane = click.option(
    "--keep-control-plane", is_flag=True, help="Leave an EKS cluster and its node groups to whoever made them."
)
choices = together(
    click.option("--keep-volumes", is_flag=True, help="Keep every claim and disk. Later runs obey this too."),
    click.option("--keep-load-balancers", is_flag=True, help="Keep every load balancer, likewise."),
    keep_control_plane,
    click.option("--delete-orphan-disks", is_flag=True, help="Also delete tagged disks that no volume named."),
    click.option("--delete-retained", is_flag=True, help="Also delete the Retain volumes that the cluster made."),
    click.option("--delete-external-resources", is_flag=True, help="Also delete what operators own outside it."),
    click.option("--workload-gone", is_flag=True, help="The API server is lost: skip the in-cluster steps."),
    click.option("--defer-vetoes", is_flag=True, help="Begin though a policy, webhook or hook may deny a delete."),
)
cloud = together(
    click.option(
        "--cloud",
        type=click.Choice(["auto", *CLOUDS]),
        help="Clean up in the cloud that its Nodes show. A cloud's name refuses any other.",
    ),
    click.option("--aws-region", metavar="REGION", help="Clean up in AWS too, if the run makes the record."),
    click.option("--aws-cluster-name", metavar="NAME", help="The cluster's name in its ownership tags."),
    click.option("--aws-vpc", metavar="ID", help="Its VPC. Default: that of its instances."),
    click.option("--aws-account", metavar="ID", help="Refuse credentials for any other account."),
)

_AWS_FIELDS = {
    "aws_region": "region",
    "aws_cluster_name": "clusterName",
    "aws_vpc": "vpcId",
    "aws_account": "accountId",
}


def options_from(flags: dict[str, Any], targets: Collection[str] = ()) -> "Options":
    """--aws-vpc and --aws-account can stand alone with --cloud, or a target that names its region and its cluster."""
    from pydantic import ValidationError

    from kube_teardown.options import Options
    from kube_teardown.targets.target import Target
    from kube_teardown.validation import explain

    given = {field: flags[flag] for flag, field in _AWS_FIELDS.items() if flags.get(flag) is not None}
    rest = {name: value for name, value in flags.items() if name not in _AWS_FIELDS}
    if given and len(set(targets)) == 1 and (target := Target.parse(min(targets))).region:
        given = {"region": target.region, "clusterName": target.name} | given
    elif flags.get("cloud"):
        rest["cloud_expected"], given = given, {}
    try:
        return Options.model_validate(rest | {"aws": given or None})
    except ValidationError as error:
        message = explain(error, Options)
        for flag, field in _AWS_FIELDS.items():
            message = message.replace(f"aws.{field}", "--" + flag.replace("_", "-"))
        raise BadInputError(message.replace("step:", "--step:")) from None
