"""`plan` and `status` for Python programs. As with the commands, a failure is in the report and is not raised."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from kube_teardown import durations
from kube_teardown.errors import BadInputError, TeardownError
from kube_teardown.gate import plan as looks
from kube_teardown.gate import saved_plan
from kube_teardown.gate import status as stands
from kube_teardown.gate.saved_plan import SavedPlan
from kube_teardown.gate.standing import Status
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.run_context import RunContext
from kube_teardown.targets import lookup
from kube_teardown.targets.cluster import Cluster


def plan(target: str, options: Options | None = None, *, out: str | PathLike[str] | None = None) -> Report:
    """What a teardown would delete, keep and wait for. With `out`, the plan is saved in that file."""
    return _look(target, options, partial(saved_plan.save, file=Path(out)) if out else looks.plan)


def status(target: str, options: Options | None = None) -> Status:
    """Where a teardown stands, and what blocks it."""
    options = options or Options()
    return stands.of_target(target, options, RunContext(durations.parse(options.timeout)))


def read_plan(file: str | PathLike[str]) -> SavedPlan:
    """Raises BadInputError unless the file is a whole saved plan."""
    try:
        with Path(file).open("rb") as opened:
            return saved_plan.read(opened, str(file))
    except OSError as error:
        raise BadInputError(f"cannot read {file}: {error.strerror}") from None


def _look(target: str, options: Options | None, look: Callable[[Cluster], Report]) -> Report:
    options = options or Options()
    try:
        return look(lookup.open_cluster(target, options, RunContext(durations.parse(options.timeout))))
    except TeardownError as error:
        return Report(target=target).end_with(error)
