"""The Prefect task that performs one step of a run. The flows submit it once for each step, under that step's name."""

from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed

from kube_teardown import text
from kube_teardown.errors import TeardownError, TransientError
from kube_teardown.gate.run import Run
from kube_teardown.report import CALLED_OFF

MOST_BLOCKERS_LOGGED = 20


def _is_transient(_task: Any, _task_run: Any, state: State) -> bool:
    return isinstance(state.data, TransientError)


def _done_earlier() -> State:
    return Completed(name="DoneEarlier", message="an earlier run finished this step")


@task(
    cache_policy=NO_CACHE,  # Only the record says whether a step is done.
    persist_result=False,
    retries=4,
    retry_delay_seconds=[0.5, 1.0, 2.0, 2.0],
    retry_jitter_factor=0.5,
    retry_condition_fn=_is_transient,
)
def perform_step(run: Run, name: str) -> State:
    """Take one step through the gate. Safe to run again."""
    report = run.report.step(name)
    if not run.includes(name):
        other = f"this run is for the step {run.options.step} alone"
        return _done_earlier() if report.done_earlier else Completed(name="NotChosen", message=other)
    run.perform(name)
    if report.state == "skipped" and report.done_earlier:
        run.ctx.say(name, "done by an earlier run")
        return _done_earlier()
    run.ctx.say(name, f"{report.word} after {report.seconds:.1f}s")
    if error := run.errors.get(name):
        if error.cause in CALLED_OFF:
            return Cancelled(name=error.cause.capitalize(), message=text.line(str(error)))
        for blocker in report.blockers[:MOST_BLOCKERS_LOGGED]:
            get_run_logger().error("%s", text.plain(f"{blocker.sentence}\n{blocker.remedy}".strip()))
        may_retry = isinstance(error, TransientError) and not (run.ctx.is_late or run.ctx.is_stopped)
        raise (TransientError if may_retry else TeardownError)(text.line(str(error)))
    return Completed(name="Skipped" if report.state == "skipped" else "Completed")
