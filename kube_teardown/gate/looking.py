"""`plan` and `status` for Python programs. As with the commands, a failure is in the report and is not raised."""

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


def plan(target: str, options: Options | None = None, *, out: str | PathLike[str] | None = None) -> Report:
    """What a teardown would delete, keep and wait for. With `out`, the plan is saved in that file."""
    options = options or Options()
    return plan_within(RunContext(durations.parse(options.timeout)), target, options, Path(out) if out else None)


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


def plan_within(ctx: RunContext, target: str, options: Options, out: Path | None) -> Report:
    """`plan`, for a caller that has a context of its own."""
    try:
        cluster = lookup.open_cluster(target, options, ctx)
        return saved_plan.save(cluster, out) if out else looks.plan(cluster)
    except TeardownError as error:
        return Report(target=target).end_with(error)
