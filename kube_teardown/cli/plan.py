"""`plan`. It changes no cluster, and does not import Prefect."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from kube_teardown.cli import flags


@click.command()
@click.argument("target")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Save it, for `delete --plan`."
)
@flags.together(flags.choices, flags.cloud, flags.allow_exec, flags.output, flags.connection)
def plan(target: str, out: Path | None, output: str, **given: Any) -> None:
    """Show what would be deleted, kept and waited for. Changes no cluster."""
    from kube_teardown.cli.printer import Printer
    from kube_teardown.cli.signals import command_context
    from kube_teardown.gate.looking import plan_within
    from kube_teardown.kube import kubeconfig

    printer, options = Printer(output), flags.options_from(given, [target])
    with command_context(options) as ctx:
        report = plan_within(ctx, target, options, out)
    printer.report(report)
    if out and not report.exit_code:
        command = ["teardown delete --plan", shlex.quote(str(out)), *kubeconfig.flag(options.kubeconfig)]
        printer.line(f"The plan is saved. To apply it: {' '.join(command)}")
    sys.exit(report.exit_code)
