"""`extend`."""

import sys
from typing import Any

import click

from kube_teardown import durations, text
from kube_teardown.cli import flags
from kube_teardown.errors import TeardownError


@click.command()
@click.argument("target")
@click.argument("duration", type=durations.checked)
@flags.together(flags.output, flags.connection)
def extend(target: str, duration: str, output: str, **given: Any) -> None:
    """Let a cluster live for at least DURATION from now, such as 4h or 2d.

    It never shortens a life, and neither `register` nor `kubectl apply` undoes it. It holds off sweeps, and not
    someone who asks for the teardown.
    """
    from kube_teardown.cli.printer import json_line
    from kube_teardown.cli.signals import command_context
    from kube_teardown.targets import extension

    try:
        with command_context(options := flags.options_from(given)) as ctx:
            result = extension.extend(target, duration, options, ctx)
    except TeardownError as error:
        result = extension.Extension(target=target, message=str(error), cause=error.cause, exit_code=error.exit_code)
        click.echo(text.line(f"{'refused' if error.exit_code == 4 else 'error'}: {error}"), err=True)
    for line in result.not_checked:
        click.echo(text.line(f"not checked: {line}"), err=True)
    if output == "json":
        json_line(result.model_dump(mode="json"))
    elif not result.exit_code:
        click.echo(f"{result.target} {result.message}")
    sys.exit(result.exit_code)
