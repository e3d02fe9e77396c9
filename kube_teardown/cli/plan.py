"""`plan`. It changes no cluster, and does not import Prefect."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from kube_teardown.cli import flags
from kube_teardown.cli.inspect import look_at


@click.command()
@click.argument("target")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Save it, for `delete --plan`."
)
@flags.together(flags.choices, flags.cloud, flags.allow_exec, flags.output, flags.connection)
def plan(target: str, out: Path | None, output: str, **given: Any) -> None:
    """Show what would be deleted, kept and waited for. Changes no cluster."""
    from kube_teardown.cli.printer import Printer
    from kube_teardown.gate import plan as looks
    from kube_teardown.gate import saved_plan

    printer, options = Printer(output), flags.options_from(given, [target])
    report = look_at(target, options, partial(saved_plan.save, file=out) if out else looks.plan)
    printer.report(report)
    if out and not report.exit_code:
        printer.line(f"The plan is saved. To apply it: teardown delete --plan {shlex.quote(str(out))}")
    sys.exit(report.exit_code)
