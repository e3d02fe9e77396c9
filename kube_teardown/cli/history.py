"""`history`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from kube_teardown import durations
from kube_teardown.cli import flags

if TYPE_CHECKING:
    from kube_teardown.flows.history.merging import PastTeardown

MOST_COMPARED = 100
"""How many of the latest teardowns are searched for what a mistyped target may have meant."""


@click.command()
@click.argument("target", required=False)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="The latest N.")
@flags.duration("--timeout", "30s", "Give up on Prefect after this long.")
@flags.output
def history(target: str | None, limit: int, timeout: str, output: str) -> None:
    """Show past teardowns: when, who, why, the outcome and what was left.

    It reads Prefect, and needs no kubeconfig. With a TARGET it shows each of that target's teardowns in full.
    """
    from kube_teardown.cli import history_printer
    from kube_teardown.cli.printer import Printer
    from kube_teardown.cli.signals import say_aside
    from kube_teardown.errors import BadInputError, TeardownError
    from kube_teardown.targets import spelling
    from kube_teardown.targets.target import Target

    try:
        target = None if target is None else str(Target.parse(target))
    except BadInputError as error:
        with suppress(TeardownError), _reading(timeout) as read:
            if guess := history_printer.guess(target or "", read(None, MOST_COMPARED)[0]):
                error.args = (str(error).partition(spelling.ASKING)[0] + guess,)
        raise
    with _reading(timeout) as read:
        found, has_more = read(target, limit)
        others = read(None, MOST_COMPARED)[0] if target and not found else []
    history_printer.show(Printer(output), found, target, output == "json", others)
    if has_more:
        say_aside("", f"these are the latest {limit}; --limit shows more")


@contextmanager
def _reading(timeout: str) -> "Iterator[Callable[[str | None, int], tuple[list[PastTeardown], bool]]]":
    from kube_teardown.cli.signals import say_aside, stopping_on_signals
    from kube_teardown.errors import NoAnswerError, TransientError
    from kube_teardown.flows.hosting.backend import Backend
    from kube_teardown.run_context import RunContext

    with Backend() as backend:
        backend.load(lambda _: say_aside("", "reading Prefect's local database; PREFECT_API_URL is not set"), False)
        from kube_teardown.flows.history import reading

        starting, ctx = backend.patience(timeout), RunContext(durations.parse(timeout), say_aside)
        with stopping_on_signals(lambda _: starting.stop("interrupted")), backend.ready(starting):
            ctx.restart()
            try:
                with stopping_on_signals(lambda _: ctx.stop("interrupted")):
                    yield partial(reading.read, ctx=ctx)
            except NoAnswerError as error:
                raise TransientError(f"{error}; if it is only slow, give a longer --timeout") from None
