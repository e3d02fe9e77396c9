"""Ctrl-C and SIGTERM, which stop a command's work and let it say where it was."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from kube_teardown import durations, text
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext


@contextmanager
def stopping_on_signals(stop: Callable[[str], None]) -> Iterator[None]:
    """The first signal lets the runs release their Leases and report. A second one ends the process."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop("interrupted; the same command goes on from here")

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def command_context(options: Options, name: str = "a command") -> Iterator[RunContext]:
    """The context for a command's own calls, which ends at its time-out or at a signal."""
    ctx = RunContext(durations.parse(options.timeout), say_aside, name)
    with stopping_on_signals(ctx.stop):
        yield ctx


def say_aside(step: str, line: str) -> None:
    """Shows only what the context itself says, such as whom it waits for. The steps' remarks are in the report."""
    if not step:
        click.echo(text.line(line), err=True)
