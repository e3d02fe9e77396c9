"""`sweep --dry-run`. It writes nothing, and does not import Prefect."""

from typing import Literal

import click

from kube_teardown import text
from kube_teardown.cli import table
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.signals import command_context
from kube_teardown.gate import overview
from kube_teardown.gate.standing import Status
from kube_teardown.options import Options
from kube_teardown.report import worst
from kube_teardown.targets import due, lookup
from kube_teardown.targets.sweep import Sweep


class Previewed(Status):
    sweep: Literal["take", "leave"] = "leave"
    why: str = ""


def preview(options: Options, max_clusters: int, output: str) -> int:
    """Returns the exit code that the sweep would have before it starts a teardown."""
    with command_context(options) as ctx:
        api = lookup.connect(options, ctx)
        found = Sweep(api, max_clusters, lambda _: None)
        taken = {str(record.target) for record in ([] if found.refusal else found.idle())}
        rows = [Previewed.of(each) for each in overview.overview(api, found.records, options, may_look=due.is_opted_in)]
    for row in rows:
        row.sweep, row.why = "take" if row.target in taken else "leave", found.why[row.target]
    rows.sort(key=lambda row: row.sweep != "take")

    printer = Printer(output)
    if output == "json":
        table.json_lines(rows)
    elif rows:
        table.table(printer, ("TARGET", "SWEEP", "WHY"), [(row.target, row.sweep, _why(row)) for row in rows])
    printer.line(f"a sweep would take {len(taken)} of {len(rows)}; nothing was changed")
    if found.refusal:
        click.echo(text.line(f"refused: {found.refusal}"), err=True)
    return worst(found.refusal.exit_code if found.refusal else 0, *(each.exit_code for each in found.faults))


def _why(row: Previewed) -> str:
    is_in_vain = row.state in ("blocked", "due", "expired") and row.detail
    return f"{row.why}; but {row.detail}" if row.sweep == "take" and is_in_vain else row.why
