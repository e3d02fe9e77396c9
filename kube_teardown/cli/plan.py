"""`plan`. It changes no cluster, and does not import Prefect."""

import sys
from typing import Any

import click

from kube_teardown.cli import flags
from kube_teardown.cli.inspect import look_at


@click.command()
@click.argument("target")
@flags.together(flags.choices, flags.cloud, flags.allow_exec, flags.output, flags.connection)
def plan(target: str, output: str, **given: Any) -> None:
    """Show what would be deleted, kept and waited for. Writes nothing."""
    from kube_teardown.cli.printer import Printer
    from kube_teardown.gate import plan as looks

    report = look_at(target, flags.options_from(given, [target]), looks.plan)
    Printer(output).report(report)
    sys.exit(report.exit_code)
