"""`delete`: the options. The work is in `deletion`."""

import sys
from typing import Any

import click

from kube_teardown.cli import flags

concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 100), default=8, show_default=True, help="Clusters at the same time."
)


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1)
@flags.together(flags.yes, flags.timeout)
@click.option("--step", metavar="NAME", help="Run this step alone, in a teardown that has begun.")
@click.option("-l", "--selector", metavar="LABELS", help="Every record with these labels, such as team=ci.")
@concurrency
@flags.choices
@click.option("--strict", is_flag=True, help="Exit with 5 if something that may bill is left, and you did not keep it.")
@click.option(
    "--remove-finalizer",
    "remove_finalizers",
    metavar="NAME",
    multiple=True,
    help="Take this finalizer off what blocks the teardown. What it guards may leak.",
)
@flags.duration("--confirm-timeout", "2m", "How long to wait for a load balancer with no finalizer, or a late disk.")
@flags.together(flags.ignore_not_found, flags.cloud, flags.allow_exec, flags.output, flags.verbose, flags.connection)
def delete(
    targets: tuple[str, ...],
    selector: str | None,
    yes: bool,
    concurrency: int,
    output: str,
    verbose: bool,
    **given: Any,
) -> None:
    """Tear clusters down, in order. Safe to run again."""
    if bool(targets) == (selector is not None):
        raise click.UsageError("give either TARGET... or --selector")
    if selector is not None and not selector.strip(" ,"):
        raise click.UsageError("--selector is empty, which would match every cluster")

    from kube_teardown.cli.deletion import Deletion
    from kube_teardown.cli.printer import Printer

    deletion = Deletion(flags.options_from(given, targets), Printer(output), yes, concurrency, verbose)
    sys.exit(deletion.of_selector(selector) if selector else deletion.of_targets(targets))
