"""Asking before anything is deleted."""

import sys

import click

from kube_teardown import text
from kube_teardown.cli import streams
from kube_teardown.errors import RefusedError


def require_terminal() -> None:
    if not sys.stdin or not sys.stdin.isatty():
        raise RefusedError("there is no terminal to ask on; pass --yes to go on without asking")


def confirm(warning: str, expected: str) -> None:
    _require_that_it_was_shown()
    click.echo(text.line(f"{warning} Type {expected} to go on: "), nl=False, err=True)
    if sys.stdin.readline().strip() != expected:
        raise RefusedError(f"that is not {expected!r}; nothing was changed")
    _require_that_it_was_shown()


def _require_that_it_was_shown() -> None:
    if streams.is_lost(sys.stdout) or streams.is_lost(sys.stderr):
        raise RefusedError("the output is lost, so you cannot see what you would confirm; nothing was changed")
