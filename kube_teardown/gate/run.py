"""What all runs share: performing a step, keeping its failure, and letting go at the end."""

import threading
from abc import ABC, abstractmethod
from typing import Self

from kube_teardown import durations
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BlockedError, RefusedError, ReportedError, StoppedError, TeardownError
from kube_teardown.gate import asker
from kube_teardown.gate.step import Steps
from kube_teardown.options import Options
from kube_teardown.report import Blocker, Report, State, StepReport, now
from kube_teardown.run_context import RunContext


class Run(ABC):
    """One attempt at a target. Whoever drives it calls `perform` for each step, in order, and then `conclude`."""

    def __init__(self, report: Report, options: Options, ctx: RunContext | None):
        self.report, self.target, self.options = report, report.target, options
        self.ctx = ctx or RunContext(durations.parse(options.timeout))
        report.started_at, report.reason, report.via = now(), options.reason, "direct"
        self.errors: dict[str, TeardownError] = {}
        self.began: dict[str, float] = {}
        """When each step that is now running began, on the context's clock."""
        self.last_active = self.ctx.now()
        """When it last was busy."""
        self.steps: Steps | None = None
        """Set once the first step has opened the target."""
        self._idle = threading.Condition()

    @abstractmethod
    def _pass(self, name: str) -> State: ...

    @abstractmethod
    def earlier(self, name: str) -> list[str]:
        """The steps that this one must wait for."""

    @abstractmethod
    def _conclude(self) -> Report: ...

    def conclude(self) -> Report:
        """The final report. Call it once no step is running."""
        if self.steps and not self.steps.cluster.stored:
            asker.name(self.report, self.steps.cluster.cloud_identity)
        report = self._conclude()
        self.report.ended_at = self.report.ended_at or now()
        for field in ("started_at", "ended_at", "flow_run_id", "reason", "actor", "via", "ran_as"):
            setattr(report, field, getattr(self.report, field))  # One that found nothing to do has a new report.
        return report

    def includes(self, name: str) -> bool:
        """Whether this run is to perform the step."""
        return True

    @property
    def is_busy(self) -> bool:
        """Whether the run itself is at work, and not waiting for whoever drives it."""
        return bool(self.began)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the run, and gives up its lock and its connections. Safe to call again."""
        self.ctx.stop("the run was ended before its steps were", TeardownError.cause)
        with self._idle:  # The lock must outlast our last write.
            is_idle = self._idle.wait_for(lambda: not self.began, 2 * self.ctx.waits.stopped_call)
        if steps := self.steps:
            lock = steps.cluster.lock
            lock.release() if is_idle and not self.ctx.has_abandoned_write else lock.abandon()
            steps.stop_watching()
            steps.cluster.close()

    def perform(self, name: str) -> None:
        """Runs one step, and may be called again for it. A failure is in `errors`, and in the report."""
        report = self.report.step(name)
        self.began[name] = self.ctx.now() - report.seconds
        self.errors.pop(name, None)
        report.state, report.cause, report.blockers = "pending", "", []
        try:
            report.state = self._pass(name)
            report.blockers = []
        except TeardownError as error:
            self._fail(report, error)
        except Exception as error:
            self._fail(report, TeardownError(f"a fault in kube-teardown, in {name}: {error!r}"))
            raise
        finally:
            with self._idle:
                self.last_active = self.ctx.now()
                report.seconds = round(self.last_active - self.began.pop(name), 3)
                self._idle.notify_all()

    def _fail(self, report: StepReport, error: TeardownError) -> None:
        if self.steps:
            error = blockers.as_ending(self.steps.cluster, error)
        self.errors[report.name], report.cause = error, error.cause
        report.state = "blocked" if isinstance(error, BlockedError | RefusedError) else "failed"
        if isinstance(error, BlockedError) and not report.blockers and not isinstance(error, ReportedError):
            report.blockers = [Blocker.of(error)]
        elif isinstance(error, RefusedError):
            self.ctx.stop(str(error), error.cause)  # What stops one step stops those beside it.

    def failure(self) -> TeardownError | None:
        """Why the run has not done all that it was asked to. A step that was only stopped by another comes last."""
        if causes := sorted(self.errors.values(), key=lambda error: isinstance(error, StoppedError)):
            return self.ctx.why_stopped if self.ctx.is_stopped and isinstance(causes[0], StoppedError) else causes[0]
        unfinished = (step.name for step in self.report.steps if self.includes(step.name) and step.state == "pending")
        if not (name := next(unfinished, None)):
            return None
        if self.ctx.is_stopped and self.ctx.why_stopped.cause != TeardownError.cause:
            return self.ctx.why_stopped
        return TeardownError(f"the step {name} did not run")
