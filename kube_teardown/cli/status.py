"""`status`. It writes nothing, and does not import Prefect."""

import sys
from typing import Any

import click

from kube_teardown.cli import flags
from kube_teardown.cli.inspect import look_at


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
    from kube_teardown.gate import status as looks
    from kube_teardown.targets import lookup
    from kube_teardown.targets.recorded_cluster import RecordedCluster

    options, printer = flags.options_from(given), Printer(output)
    if target is None:
        with command_context(options) as ctx, ThreadPoolExecutor(8) as pool:
            records = lookup.all_records(lookup.connect(options, ctx))
            reports = list(pool.map(looks.summary, (RecordedCluster(record, options) for record in records)))
        printer.overview(reports)
    else:
        reports = [look_at(target, options, looks.status)]
        printer.report(reports[0])
    sys.exit(max((report.exit_code for report in reports), default=0))
