"""More commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
