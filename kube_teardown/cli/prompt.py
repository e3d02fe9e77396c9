"""Asking before anything is deleted."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TextIO

import click

from kube_teardown import text
from kube_teardown.cli import streams
from kube_teardown.errors import RefusedError


def require_terminal() -> None:
    with _terminal():
        pass


def _terminal() -> AbstractContextManager[TextIO]:
    """Standard input, or the terminal itself where that brings the kubeconfig."""
    from kube_teardown.kube import kubeconfig

    if sys.stdin and sys.stdin.isatty():
        return nullcontext(sys.stdin)
    command = click.get_current_context(silent=True)
    if command and kubeconfig.takes_standard_input(command.params.get("kubeconfig")):
        with suppress(OSError):
            return Path(os.ctermid()).open(errors="replace")
    raise RefusedError("there is no terminal to ask on; pass --yes to go on without asking")


def confirm(warning: str, expected: str) -> None:
    _require_that_it_was_shown()
    click.echo(text.line(f"{warning} Type {expected} to go on: "), nl=False, err=True)
    with _terminal() as terminal:
        answer = terminal.readline().strip()
    if answer != expected:
        raise RefusedError(f"that is not {expected!r}; nothing was changed")
    _require_that_it_was_shown()


def _require_that_it_was_shown() -> None:
    if streams.is_lost(sys.stdout) or streams.is_lost(sys.stderr):
        raise RefusedError("the output is lost, so you cannot see what you would confirm; nothing was changed")
