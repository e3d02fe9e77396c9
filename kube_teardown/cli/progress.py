"""Runs as they go: a live view on a terminal, plain lines in a pipe."""

import sys
import threading
import time
from typing import Self

from rich.live import Live
from rich.text import Text

from kube_teardown.cli import live_rows
from kube_teardown.cli.bulletin import Bulletin
from kube_teardown.cli.printer import Printer
from kube_teardown.flows.runtime.observer import Observer
from kube_teardown.gate.run import Run

REFRESH_SECONDS = 0.2


class Progress(Observer):
    """A few rows are redrawn. What a user may want to copy is printed once, above them, for the terminal to wrap."""

    def __init__(self, printer: Printer, several: bool):
        self._printer, self._console, self._several = printer, printer.console, several
        self._runs: dict[str, Run] = {}
        self._bulletin = Bulletin(most=1 if several else 2)
        self._drawing, self._over = threading.Lock(), threading.Event()
        self._ticker = threading.Thread(target=self._tick, name="live view", daemon=True)
        self._live = None
        if printer.console.is_interactive:
            self._live = Live(
                Text(),
                console=printer.console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
                redirect_stderr=sys.stderr.isatty(),
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
            self._console.show_cursor()  # A second Ctrl-C leaves no time to bring it back.
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._over.set()
            self._ticker.join()
            self._live.stop()

    def started(self, run: Run) -> None:
        self._runs[run.target] = run

    def said(self, target: str, step: str, text: str) -> None:
        if not (self._live and step):  # The live view shows the steps.
            with self._drawing:
                self._printer.line(f"{time.strftime('%H:%M:%S')} {' '.join(filter(None, (target, step)))}: {text}")

    def ended(self, target: str) -> None:
        self._runs.pop(target, None)
        self._draw()

    def _tick(self) -> None:
        while not self._over.wait(REFRESH_SECONDS):
            self._draw()

    def _draw(self) -> None:
        if not self._live:
            return
        with self._drawing:
            runs = list(self._runs.values())
            if news := [line for run in runs for line in self._bulletin.news(run)]:
                self._console.print(Text("\n").join(news))
            rows = live_rows.fitted(runs, self._several, *self._console.size)
            self._live.update(Text("\n").join(rows), refresh=True)
