"""Runs as they go: a live view on a terminal, plain lines in a pipe."""

import time
from collections.abc import Iterator
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.report_lines import blocker_lines, step_line
from kube_teardown.flows.runtime.observer import Observer
from kube_teardown.gate.run import Run


class Progress(Observer):
    def __init__(self, printer: Printer, several: bool):
        self._printer, self._several = printer, several
        self._runs: dict[str, Run] = {}
        self._live = None
        if printer.console.is_interactive:
            self._live = Live(
                console=printer.console,
                get_renderable=self._render,
                refresh_per_second=5,
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def started(self, run: Run) -> None:
        self._runs[run.target] = run

    def said(self, target: str, step: str, text: str) -> None:
        if not (self._live and step):  # The live view shows the steps.
            self._printer.line(f"{time.strftime('%H:%M:%S')} {' '.join(filter(None, (target, step)))}: {text}")

    def ended(self, target: str) -> None:
        self._runs.pop(target, None)
        if self._live:
            self._live.refresh()

    def _render(self) -> Group:
        return Group(*(row for run in list(self._runs.values()) for row in self._rows(run)))

    def _rows(self, run: Run) -> Iterator[Text]:
        yield Text(text.line(run.target), "bold")
        for step in run.report.steps:
            began = run.began.get(step.name)
            if began is None and self._several and not step.blockers:
                continue
            state = step.state if began is None else "blocked" if step.blockers else "running"
            yield step_line(step, state, step.seconds if began is None else run.ctx.now() - began, finished=True)
            for row in (
                *(Text(f"    note: {text.line(n)}") for n in step.notes),
                *blocker_lines(step.blockers[:3]),
            ):
                row.no_wrap, row.overflow = False, "fold"
                yield row
