"""`delete --plan`: from the file and the other options to a run's."""

import sys
from typing import Any, BinaryIO

from kube_teardown.cli import flags
from kube_teardown.cli.printer import Printer
from kube_teardown.errors import StalePlanError, TeardownError
from kube_teardown.gate import saved_plan
from kube_teardown.options import Options
from kube_teardown.report import Report


def of_plan(
    file: BinaryIO, targets: tuple[str, ...], given: dict[str, Any], printer: Printer
) -> tuple[tuple[str], Options]:
    """The plan's target and options. Exits, with a report, if the plan cannot be applied."""
    target = min(targets, default="")
    try:
        saved = saved_plan.read(file, "standard input" if file.name == "<stdin>" else file.name)
        if (target := target or saved.target) != saved.target:
            raise StalePlanError(f"the plan is for another cluster: {saved.target}")
        return (target,), saved.bind(flags.options_from(given, [target]))
    except TeardownError as error:
        printer.report(Report(target=target).end_with(error), finished=True)
        sys.exit(error.exit_code)
