"""The part of a command during which flows run and report to Prefect."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from kube_teardown.cli.leaving import leave
from kube_teardown.cli.signals import stopping_on_signals
from kube_teardown.flows.hosting.backend import Backend

if TYPE_CHECKING:
    from kube_teardown.flows.calling.caller import Caller


@contextmanager
def reporting(backend: Backend, caller: "Caller", timeout: str) -> Iterator[None]:
    """Waits for the server, lets signals stop the caller's runs, and at the end sends what is still unsent."""
    ctx = backend.patience(timeout)

    def stop(reason: str) -> None:
        ctx.stop(reason)
        caller.stop(reason)

    with stopping_on_signals(stop), backend.ready(ctx):
        try:
            yield
        finally:
            caller.flush()


def leave_if_prefect_is_lost(caller: "Caller", exit_code: int) -> None:
    """Ends the process at once, since Prefect's exit handlers would wait for a server that does not answer."""
    if caller.has_lost_prefect:
        cause = "did not answer in time" if caller.was_stopped else "stopped answering"
        click.echo(f"warning: the Prefect server {cause}, and may lack the end of this run", err=True)
        leave(exit_code)
