"""Reports as text or JSON. With JSON, standard output holds nothing else."""

import json
import sys
from collections.abc import Iterable

import click
from rich.console import Console
from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.report_lines import headline, lines
from kube_teardown.cli.report_lines import word_in as word_in
from kube_teardown.report import Report
from kube_teardown.tables import order


def json_line(value: object) -> None:
    """In ASCII, so that it is valid JSON in any encoding and holds none of a terminal's control characters."""
    click.echo(json.dumps(value, separators=(",", ":")))


class Printer:
    def __init__(self, output: str):
        self._json = output == "json"
        self.console = Console(file=sys.stderr if self._json else sys.stdout, soft_wrap=True, highlight=False)

    def line(self, line: str) -> None:
        self.console.print(Text(text.line(line)))

    def report(self, report: Report, finished: bool = False) -> None:
        """`finished` says that it is a run's, where what was deleted is only counted."""
        if self._json:
            json_line(report.model_dump(mode="json"))
            if finished and not report.has_failed:
                self._print([headline(report, is_counted=True)])
        elif report.outcome == "planned" or any(s.resources or s.blockers or s.state == "done" for s in report.steps):
            self._print(lines(report, finished))
            return
        elif not report.has_failed:
            self._print([headline(report)])
        if report.has_failed:
            word = "error" if report.word == "failed" else report.word
            prefix = "" if report.target in report.message else f"{report.target}: "
            click.echo(text.line(f"{word}: {prefix}{report.message}"), err=True)

    def plan_to_confirm(self, report: Report) -> None:
        self._print(lines(report, finished=False))

    def overview(self, reports: list[Report]) -> None:
        if not reports:
            self.line("there are no records")
        width = max((len(report.target) for report in reports), default=0)
        for report in reports:
            if self._json:
                self.report(report)
                continue
            word = "idle" if report.outcome == "planned" else report.outcome
            pending = (s.name for s in report.steps if s.state != "skipped" and s.name in order.with_finalizer())
            detail = report.message or (f"at {next(pending, order.names()[-1])}" if word == "in-progress" else "")
            self.console.print(Text.assemble(f"{report.target:<{width}}  ", word_in(word, 12), text.line(detail)))

    def _print(self, rows: Iterable[Text]) -> None:
        self.console.print(Text("\n").join(rows))
