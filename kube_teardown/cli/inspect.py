"""`plan` and `status`. Neither writes, nor imports Prefect."""

import sys
from typing import Any

import click

from kube_teardown.cli import flags
from kube_teardown.errors import TeardownError


@click.command()
@click.argument("target")
@flags.together(flags.choices, flags.aws, flags.allow_exec, flags.output, flags.connection)
def plan(target: str, output: str, **given: Any) -> None:
    """Show what would be deleted, kept and waited for. Writes nothing."""
    from kube_teardown.cli.printer import Printer
    from kube_teardown.clusters import lookup
    from kube_teardown.report import Report
    from kube_teardown.tasks import survey

    options = flags.options_from(given)
    try:
        report = survey.plan(lookup.open_record(target, options), options)
    except TeardownError as error:
        report = Report(target=target).end_with(error)
    Printer(output).report(report)
    sys.exit(report.exit_code)


@click.command()
@click.argument("target", required=False)
@flags.together(flags.allow_exec, flags.output, flags.connection)
def status(target: str | None, output: str, **given: Any) -> None:
    """Show where a teardown stands, and what blocks it. Writes nothing.

    With no TARGET, one line for each record.
    """
    from concurrent.futures import ThreadPoolExecutor

    from kube_teardown.cli.printer import Printer
    from kube_teardown.clusters import lookup
    from kube_teardown.report import Report
    from kube_teardown.tasks import survey

    options, printer = flags.options_from(given), Printer(output)
    if target is None:
        records = lookup.all_records(lookup.connect(options))
        with ThreadPoolExecutor(8) as pool:
            reports = list(pool.map(lambda record: survey.summary(record, options), records))
        printer.overview(reports)
    else:
        try:
            reports = [survey.status(lookup.open_record(target, options), options)]
        except TeardownError as error:
            reports = [Report(target=target).end_with(error)]
        printer.report(reports[0])
    sys.exit(max((report.exit_code for report in reports), default=0))
