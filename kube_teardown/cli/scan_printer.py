"""A scan as text, JSON or CSV. With the last two, standard output holds nothing else."""

import csv
import json
import sys
from collections.abc import Collection, Iterator

from rich.console import Console
from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.printer import word_in
from kube_teardown.clouds.scan import DeadClusterReport, ScanReport
from kube_teardown.report import dollars

COLUMNS = (
    *("cluster", "account", "region", "kind", "name", "external_id", "action", "reason", "monthly_cost_usd"),
    *("prices", "oldest", "evidence", "target", "command"),
)


def show(report: ScanReport, output: str) -> None:
    console = Console(file=sys.stdout if output == "text" else sys.stderr, soft_wrap=True, highlight=False)
    shared = report.shared_lines
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if output == "csv":
        writer.writerow(COLUMNS)
    for cluster in report.clusters:
        if output == "json":  # Not pydantic's own JSON, which lets some of a terminal's control characters through.
            print(json.dumps(cluster.model_dump(mode="json"), separators=(",", ":")))
        elif output == "csv":
            writer.writerows(_rows(cluster))
        else:
            console.print(Text("\n").join(_lines(cluster, shared)))
    sys.stdout.flush()
    if any(not region.error for region in report.regions):
        ending = ("", "Not checked:", *(f"  - {line}" for line in report.not_checked), "", report.summary)
        console.print(Text("\n".join(map(text.line, ending))))


def _lines(cluster: DeadClusterReport, shared: Collection[str]) -> Iterator[Text]:
    cost = "" if cluster.monthly_cost_usd is None else f"  {dollars(cluster.monthly_cost_usd)} a month"
    yield Text()
    yield Text.assemble((text.line(cluster.target), "bold"), cost, f"  account {cluster.account}, age {cluster.age}")
    yield Text(f"  Probably dead: {text.line(cluster.evidence)}")
    for each in sorted(cluster.resources, key=lambda each: (-(each.monthly_cost_usd or 0), str(each))):
        reason = f": {text.line(each.reason)}" if each.reason else ""
        yield Text.assemble(f"{each.cost or '-':>11}  ", word_in(each.action, 7), text.line(str(each)), (reason, "dim"))
    yield from (Text(f"  Not checked: {text.line(line)}") for line in cluster.not_checked if line not in shared)
    if cluster.command:
        yield Text(f"  To clean up:  {text.line(cluster.command)}")


def _rows(cluster: DeadClusterReport) -> Iterator[list[object]]:
    shared = cluster.model_dump(mode="json", exclude={"resources"})
    for resource in cluster.resources:
        fields = shared | resource.model_dump()
        yield [_cell(fields[name]) for name in COLUMNS]


def _cell(value: object) -> object:
    """A spreadsheet takes what follows an apostrophe for text, and never for a formula."""
    if not isinstance(value, str):
        return value
    value = text.line(value)
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
