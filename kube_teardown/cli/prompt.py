"""Asking before anything is deleted."""

import sys

import click

from kube_teardown import text
from kube_teardown.errors import RefusedError


def require_terminal() -> None:
    if not sys.stdin.isatty():
        raise RefusedError("there is no terminal to ask on; pass --yes to go on without asking")


def confirm(warning: str, expected: str) -> None:
    click.echo(text.line(f"{warning} Type {expected} to go on: "), nl=False, err=True)
    if sys.stdin.readline().strip() != expected:
        raise RefusedError(f"that is not {expected!r}; nothing was changed")
