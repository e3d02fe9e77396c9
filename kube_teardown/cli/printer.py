"""Reports as text or JSON. With JSON, standard output holds nothing else."""

import json
import sys
from collections.abc import Iterable
from typing import TextIO

from rich.console import Console
from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.report_lines import headline, lines
from kube_teardown.cli.report_lines import word_in as word_in
from kube_teardown.report import Report


def json_line(value: object) -> None:
    """In ASCII, so that it is valid JSON in any encoding and holds none of a terminal's control characters."""
    _write(sys.stdout, json.dumps(value, separators=(",", ":")))


def _write(stream: TextIO, line: str) -> None:
    """`click.echo` would go past the stream that the live view puts in, and write into its rows."""
    stream.write(f"{line}\n")
    stream.flush()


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
            _write(sys.stderr, text.line(f"{word}: {prefix}{report.message}"))

    def plan_to_confirm(self, report: Report) -> None:
        self._print(lines(report, finished=False))

    def _print(self, rows: Iterable[Text]) -> None:
        self.console.print(Text("\n").join(rows))
