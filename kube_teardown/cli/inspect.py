"""`plan` and `status`. Neither writes, nor imports Prefect."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from kube_teardown.cli import flags
from kube_teardown.errors import TeardownError

if TYPE_CHECKING:
    from kube_teardown.options import Options
    from kube_teardown.report import Report
    from kube_teardown.targets.cluster import Cluster


@click.command()
@click.argument("target")
@flags.together(flags.choices, flags.cloud, flags.allow_exec, flags.output, flags.connection)
def plan(target: str, output: str, **given: Any) -> None:
    """Show what would be deleted, kept and waited for. Writes nothing."""
    from kube_teardown.cli.printer import Printer
    from kube_teardown.gate import plan as looks

    report = _look(target, flags.options_from(given, [target]), looks.plan)
    Printer(output).report(report)
    sys.exit(report.exit_code)


@click.command()
@click.argument("target", required=False)
@flags.together(flags.keep_control_plane, flags.allow_exec, flags.output, flags.connection)
def status(target: str | None, output: str, **given: Any) -> None:
    """Show where a teardown stands, and what blocks it. Writes nothing.

    With no TARGET, one line for each record.
    """
    from concurrent.futures import ThreadPoolExecutor

    from kube_teardown.cli.printer import Printer
    from kube_teardown.cli.signals import command_context
    from kube_teardown.gate import plan as looks
    from kube_teardown.targets import lookup
    from kube_teardown.targets.recorded_cluster import RecordedCluster

    options, printer = flags.options_from(given), Printer(output)
    if target is None:
        with command_context(options) as ctx, ThreadPoolExecutor(8) as pool:
            records = lookup.all_records(lookup.connect(options, ctx))
            reports = list(pool.map(looks.summary, (RecordedCluster(record, options) for record in records)))
        printer.overview(reports)
    else:
        reports = [_look(target, options, looks.status)]
        printer.report(reports[0])
    sys.exit(max((report.exit_code for report in reports), default=0))


def _look(target: str, options: "Options", look: Callable[["Cluster"], "Report"]) -> "Report":
    from kube_teardown.cli.signals import command_context
    from kube_teardown.report import Report
    from kube_teardown.targets import lookup

    try:
        with command_context(options) as ctx:
            return look(lookup.open_cluster(target, options, ctx))
    except TeardownError as error:
        return Report(target=target).end_with(error)
