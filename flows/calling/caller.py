"""Calls flows for a command. Each report comes from the run itself, so it is true whatever Prefect does."""

import math
import time
from collections.abc import Callable
from concurrent import futures

from prefect.client.schemas.objects import State

from kube_teardown import durations
from kube_teardown.call_threads import in_background
from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.flows.calling import flush
from kube_teardown.flows.runtime import observer, runs
from kube_teardown.flows.runtime.observer import Observer
from kube_teardown.gate.run import Run
from kube_teardown.report import Report

PATIENCE_SECONDS = 5
"""How long Prefect may keep a run idle once its time-out has passed."""
STOP_SECONDS = 3.5
"""How long after a signal Prefect may take to store the runs' last states."""
LAST_STATE_SECONDS = 60
SILENCE_SECONDS = 10
"""A run that Prefect keeps idle for this long says so."""


class Caller(Observer):
    def __init__(self, listener: Observer | None = None):
        self.has_lost_prefect = False
        """Whether the server lacks something that the runs sent. Prefect would hold up the process's exit for it."""
        self._listener = listener or Observer()
        self._runs: dict[str, Run] = {}
        self._due: dict[str, float] = {}
        """When each run's time-out ends, counted from the call of its flow."""
        self._concluded: set[str] = set()
        self._given_up: set[str] = set()
        self._reason, self._stop_by, self._flush_by = "", math.inf, 0.0

    def call(self, unstarted: Report, timeout: str, flow: Callable[[], State]) -> Report:
        """Runs the flow. `unstarted` names the target, and is the report if no run comes about."""
        target = unstarted.target
        if self._reason:
            return unstarted.end_with(StoppedError(self._reason))

        def call_flow() -> State:
            observer.current.set(self)
            return flow()

        self._due[target] = time.monotonic() + durations.parse(timeout)
        engine = in_background(call_flow, "flow")
        has_ended = self._wait(engine, target)
        self.has_lost_prefect |= not has_ended
        self._given_up.add(target)
        run = self._runs.pop(target, None)
        if run and (has_ended or target in self._concluded):
            return run.conclude()
        if has_ended:
            cause = repr(engine.exception()) if engine.exception() else engine.result().message
            return unstarted.end_with(TeardownError(f"Prefect did not start the run: {cause}"))
        return self._cut_short(run, unstarted)

    def flush(self) -> None:
        """Sends the runs' last logs and events, unless that would outlast their time-out or a signal."""
        if not self.has_lost_prefect:
            self.has_lost_prefect = not flush.flush(lambda: time.monotonic() < min(self._flush_by, self._stop_by))

    def stop(self, reason: str) -> None:
        """Stops every run. Safe in a signal handler."""
        if not self._reason:
            self._reason, self._stop_by = reason, time.monotonic() + STOP_SECONDS
        for run in list(self._runs.values()):
            run.ctx.stop(reason)

    @property
    def was_stopped(self) -> bool:
        return bool(self._reason)

    def started(self, run: Run) -> None:
        # A server that was slow to start the run has used up that much of its time.
        run.ctx.deadline = min(run.ctx.deadline, self._due.get(run.target, math.inf) + PATIENCE_SECONDS)
        self._runs[run.target] = run
        if self._reason:
            run.ctx.stop(self._reason)
        elif run.target in self._given_up:  # A server that wakes late must not start what we reported.
            run.ctx.stop("the command has given up on this run", "timeout")
        self._listener.started(run)

    def said(self, target: str, step: str, text: str) -> None:
        self._listener.said(target, step, text)

    def concluded(self, run: Run) -> None:
        self._concluded.add(run.target)

    def _wait(self, engine: futures.Future[State], target: str) -> bool:
        """Returns whether the flow ended. The steps obey the deadline themselves; this makes Prefect obey it."""
        called, has_said = time.monotonic(), False
        while target not in self._concluded and not futures.wait([engine], flush.POLL_SECONDS).done:
            run, now = self._runs.get(target), time.monotonic()
            idle = 0 if run and run.is_busy else now - (run.last_active if run else called)
            is_late = run.ctx.is_late if run else now > self._due[target]
            if now > self._stop_by or (is_late and idle > PATIENCE_SECONDS):
                return False
            if idle > SILENCE_SECONDS and not has_said:
                self.said(target, "", f"waiting for {runs.server_name()}")
                has_said = True
        until = max(self._due[target], time.monotonic() + PATIENCE_SECONDS)
        self._flush_by = max(self._flush_by, until + 1)
        return flush.wait_while_it_answers(
            engine, LAST_STATE_SECONDS, lambda: time.monotonic() < min(until, self._stop_by)
        )

    def _cut_short(self, run: Run | None, unstarted: Report) -> Report:
        """The report of a run that Prefect has not brought to its end."""
        error: TeardownError = StoppedError(f"{self._reason} (it was waiting for {runs.server_name()})")
        if not self._reason:
            error = TeardownError(f"the time-out ended the wait for {runs.server_name()}").because("timeout")
        if not run:
            return unstarted.end_with(error)
        run.ctx.stop(str(error), error.cause)
        run.close()
        report = run.conclude()
        return report.end_with(error) if report.has_failed and not run.errors else report
