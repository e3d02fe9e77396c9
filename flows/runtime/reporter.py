"""Keeps the Prefect server up to date with a run, and hears from it when the run is cancelled.

All of it happens in the background, so that no step waits for the server, and no failure here reaches the run.
"""

import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import closing
from functools import partial
from uuid import UUID

from prefect import get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State, StateType
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from kube_teardown.call_threads import in_background
from kube_teardown.errors import TeardownError
from kube_teardown.flows.runtime import events, pace, runs
from kube_teardown.flows.runtime.admission import UID_LABEL, Admission
from kube_teardown.flows.runtime.artifacts import Artifacts
from kube_teardown.gate.plan import plan
from kube_teardown.gate.run import Run
from kube_teardown.kube.shared_reads import SharedReads
from kube_teardown.run_context import RunContext
from kube_teardown.targets import lookup

CANCELLED = "the run was cancelled; another goes on from here"
END_SECONDS = 10
"""How long a run that is over waits for its last artifact and event."""

# It logs a traceback each time that the server goes away, and then connects again by itself.
logging.getLogger("prefect.FlowRunSuspendingObserver").addFilter(lambda record: not record.exc_info)


class Reporter:
    _run: Run
    _reads: SharedReads

    def __init__(self, admission: Admission, subject: events.Subject):
        self._admission, self._subject = admission, subject
        self._id, self._logger = runs.current().id, get_run_logger()
        self._client, self._context = get_client(sync_client=True), contextvars.copy_context()
        self._task_runs: dict[str, UUID] = {}
        self._artifacts = Artifacts(self._client, self._id, self._task_runs)
        self._pinned = ""
        self._interrupted: State | None = None
        self._failed: set[str] = set()
        self._planning, self._plans_after_preflight = RunContext(), False
        self._over = threading.Event()
        self._jobs: list[futures.Future[None]] = []

    def begin(self, run: Run) -> None:
        self._run = run
        if self._subject == "cluster":  # No other run has a plan.
            self._reads = SharedReads(run.ctx, self._planning, lambda: run.report.steps[0].state != "done")
        self._start(self._follow)

    def write_plan(self, after_preflight: bool) -> None:
        """Makes a plan for the run's page. After `preflight` that takes no requests, and the fence leaves time."""
        self._plans_after_preflight = after_preflight
        self._start(self._pin)
        self._start(self._plan)

    def submitted(self, step: str, task_run: UUID) -> None:
        self._task_runs[step] = task_run

    def end(self, interrupted: State | None = None) -> None:
        """`interrupted` is the state of a run that a signal ends, and that Prefect would call crashed."""
        self._over.set()
        self._planning.stop("the run is over")
        self._interrupted = interrupted
        self._start(self._announce, self._report, *([self._cancel, self._flush] if interrupted else []))
        futures.wait(self._jobs, END_SECONDS)

    def _start(self, *jobs: Callable[[], None]) -> None:
        self._jobs.append(self._context.copy().run(in_background, partial(self._try, *jobs), "reporter"))

    def _try(self, *jobs: Callable[[], None]) -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:
                if job.__name__ not in self._failed and not isinstance(error, TeardownError):
                    self._failed.add(job.__name__)
                    self._logger.warning("The teardown goes on, but this page may lack something: %r", error)

    def _follow(self) -> None:
        while not self._over.wait(pace.current().report):
            self._try(self._listen, self._pin, self._progress)
        self._try(self._pin, self._progress)

    def _listen(self) -> None:
        """Stops the run if it was cancelled in the UI. One that a command started has no worker to do that."""
        if self._client.read_flow_run(self._id).state_type in (StateType.CANCELLING, StateType.CANCELLED):
            self._run.ctx.stop(CANCELLED)

    def _pin(self) -> None:
        if not self._admission.came_pinned and (uid := self._admission.uid) != self._pinned:
            self._client.update_flow_run_labels(self._id, {UID_LABEL: uid})
            self._pinned = uid

    def _progress(self) -> None:
        self._artifacts.show_progress(self._run)

    def _plan(self) -> None:
        run = self._run
        options = run.options.model_copy(update={"uid": self._admission.uid or None})
        with closing(self._reads):
            if self._plans_after_preflight:
                self._reads.wait()
            report = plan(lookup.open_cluster(run.target, options, self._planning))
        self._planning.check()
        if not report.exit_code:  # Otherwise the run's own report says why.
            self._artifacts.write_plan(report, is_overtaken=any(step.gone for step in run.report.steps))

    def _report(self) -> None:
        self._artifacts.write_report(self._run.conclude())

    def _cancel(self) -> None:
        """Leaves a run alone that its worker has scheduled again."""
        state, under_way = self._interrupted, (StateType.RUNNING, StateType.CANCELLING)
        if state and state.is_cancelled() and self._client.read_flow_run(self._id).state_type in under_way:
            self._client.set_flow_run_state(self._id, state, force=True)
            runs.current().state = state  # Prefect's engine reads this, and does not overwrite a final state.

    def _flush(self) -> None:
        """The signal may end the process before its exit handlers do this."""
        APILogWorker.drain_all()
        EventsWorker.drain_all()

    def _announce(self) -> None:
        events.ended(self._subject, self._run.conclude())
