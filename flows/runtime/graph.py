"""A flow run's steps as Prefect tasks, and its report as the flow's state."""

import logging
import time
from collections.abc import Iterable
from typing import Any, Self

from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture
from prefect.states import Cancelled, Completed, Failed

from kube_teardown import text
from kube_teardown.errors import TeardownError
from kube_teardown.flows.runtime import form, observer
from kube_teardown.flows.runtime.reporter import CANCELLED, Reporter
from kube_teardown.flows.steps import UnfinishedError
from kube_teardown.gate.run import Run
from kube_teardown.report import CALLED_OFF, Report
from kube_teardown.tasks.step import perform_step

Future = PrefectFuture[Any]
LEFT_OVER = "LeftOver"
"""The name of the state of a run that is done, and has left something that --strict objects to."""
ONE_STEP = "StepDone"
"""The same for a run of one step, after which the cluster is not gone."""
LAST_TASK_SECONDS = 2
"""How long after a signal the steps may take to end."""


def _is_no_traceback_of_ours(record: logging.LogRecord) -> bool:
    """Drops Prefect's traceback for an error that the run has explained already."""
    return not (record.exc_info and isinstance(record.exc_info[1], TeardownError))


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_is_no_traceback_of_ours)


class Graph:
    def __init__(self, run: Run, reporter: Reporter):
        self._run, self._reporter = run, reporter
        self._observer = observer.current.get()
        self._futures: dict[str, Future] = {}

    def __enter__(self) -> Self:
        if self._run.report.via != "direct":
            self._run.ctx.say = form.naming_fields(self._run.ctx.say)
        self._observer.started(self._run)
        self._reporter.begin(self._run)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # That is how a signal, and so a worker's cancellation, reaches a flow on the main thread.
        is_interrupted = error is not None and not isinstance(error, Exception)
        if is_interrupted:
            self._run.ctx.stop(CANCELLED)
            until = time.monotonic() + LAST_TASK_SECONDS
            for future in self._futures.values():
                future.wait(max(0.01, until - time.monotonic()))
        self._run.close()
        self._observer.concluded(self._run)
        self._reporter.end(_unfinished(self._run.conclude()) if is_interrupted else None)

    def submit(self, name: str, wait_for: Iterable[Future] = ()) -> Future:
        """Submits the step as a task, and returns at once.

        An earlier step that is in the table and not in the flow is submitted first, so that none is left out.
        """
        wait_for = list(wait_for)
        for earlier in self._run.earlier(name):
            if earlier not in self._futures:
                wait_for.append(self._submit_from_table(earlier))
        task = perform_step.with_options(name=name, task_run_name=name)
        # Prefect's overloads allow `wait_for` only beside `return_state`, which it has deprecated.
        future: Future = task.submit(self._run, name, wait_for=wait_for)  # type: ignore[call-overload]
        self._futures[name] = future
        self._reporter.submitted(name, future.task_run_id)
        return future

    def _submit_from_table(self, name: str) -> Future:
        return self.submit(name, [self._futures[earlier] for earlier in self._run.earlier(name)])

    def outcome(self) -> Report | State:
        """Waits for every step, and returns the report or, if the target is not gone, a state that carries it."""
        for future in self._futures.values():
            future.wait()
        report = self._run.conclude()
        if report.outcome == "in-progress":
            return Completed(name=ONE_STEP, message=report.message, data=report)
        if not report.exit_code:
            return report
        if not report.has_failed:
            return Completed(name=LEFT_OVER, message=text.line(report.message), data=report)
        return _unfinished(report, UnfinishedError(report))


def _unfinished(report: Report, error: UnfinishedError | None = None) -> State:
    if report.cause in CALLED_OFF:
        return Cancelled(name=report.cause.capitalize(), message=text.line(report.message), data=error)
    fields = form.fields_in(report.message) if report.via != "direct" else ""
    return Failed(message=text.line(report.message + (fields and f" ({fields})")), data=error)
