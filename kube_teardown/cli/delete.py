"""`delete`: the options. The work is in `deletion`."""

import sys
from typing import Any, BinaryIO

import click

from kube_teardown.cli import flags

concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 100), default=8, show_default=True, help="Clusters at the same time."
)


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1)
@flags.together(flags.yes, flags.timeout, flags.reason)
@click.option("--plan", "saved", type=click.File("rb"), metavar="FILE", help="Apply a saved plan, and do not ask.")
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
    saved: BinaryIO | None,
    yes: bool,
    concurrency: int,
    output: str,
    verbose: bool,
    **given: Any,
) -> None:
    """Tear clusters down, in order. Safe to run again."""
    if saved and (selector is not None or len(set(targets)) > 1):
        raise click.UsageError("--plan is for one cluster, which the plan names")
    if not saved and bool(targets) == (selector is not None):
        raise click.UsageError("give either TARGET..., --selector or --plan")
    if selector is not None and not selector.strip(" ,"):
        raise click.UsageError("--selector is empty, which would match every cluster")

    from kube_teardown.cli.deletion import Deletion
    from kube_teardown.cli.printer import Printer

    printer = Printer(output)
    if saved:
        from kube_teardown.cli.applying import of_plan

        targets, options = of_plan(saved, targets, given, printer)
    else:
        options = flags.options_from(given, targets)
    deletion = Deletion(options, printer, yes or bool(saved), concurrency, verbose)
    sys.exit(deletion.of_selector(selector) if selector else deletion.of_targets(targets))
