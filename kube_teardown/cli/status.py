"""`status`. It writes nothing, and does not import Prefect."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kube_teardown import durations
from kube_teardown.cli import flags

if TYPE_CHECKING:
    from kube_teardown.options import Options


@click.command()
@click.argument("target", required=False)
@click.option("-l", "--selector", metavar="LABELS", help="Only the records with these labels, as for kubectl.")
@flags.duration("--look-for", "10s", "How long the table looks into the clusters that are being deleted.")
@flags.together(flags.keep_control_plane, flags.allow_exec, flags.output, flags.connection)
def status(target: str | None, selector: str | None, look_for: str, output: str, **given: Any) -> None:
    """Show where a teardown stands, and what blocks it. Writes nothing.

    With no TARGET, a table of the records: state, expiry, protection and whether a run is alive.
    """
    if target is not None and selector is not None:
        raise click.UsageError("give a TARGET or --selector, not both")
    options = flags.options_from(given)
    sys.exit(_of_all(selector or "", look_for, options, output) if target is None else _of_one(target, options, output))


def _of_all(selector: str, look_for: str, options: "Options", output: str) -> int:
    from kube_teardown.cli import table
    from kube_teardown.cli.printer import Printer
    from kube_teardown.cli.signals import command_context
    from kube_teardown.errors import NoSuchTargetError
    from kube_teardown.gate import overview
    from kube_teardown.gate.standing import Status
    from kube_teardown.targets import lookup

    printer = Printer(output)
    with command_context(options) as ctx:
        api = lookup.connect(options, ctx)
        found = overview.overview(api, lookup.all_records(api, selector), options, durations.parse(look_for))
    if not found:
        printer.line(message := f"no record matches {selector}" if selector else "there are no records")
        if selector and output == "json":
            nothing = Status(target=selector, outcome="planned", message=message, cause=NoSuchTargetError.cause)
            table.json_lines([nothing])
    elif output == "json":
        table.json_lines(found)
    else:
        table.table(printer, overview.HEAD, [overview.cells(each) for each in found])
        table.say_gaps(found)
    return max((each.exit_code for each in found), default=0)


def _of_one(target: str, options: "Options", output: str) -> int:
    from kube_teardown.cli import table
    from kube_teardown.cli.printer import Printer
    from kube_teardown.cli.signals import command_context
    from kube_teardown.gate.status import of_target

    printer = Printer(output)
    with command_context(options) as ctx:
        found = of_target(target, options, ctx)
    printer.report(found)
    if output != "json" and not found.exit_code:
        table.standing(printer, found)
    return found.exit_code
