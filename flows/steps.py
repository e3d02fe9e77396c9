"""The thin wrappers that make a Prefect task of each step, and a flow's state of the report."""

import logging
import time
from collections.abc import Iterable
from typing import Any, Self

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture
from prefect.states import Cancelled, Completed, Failed

from kube_teardown import text
from kube_teardown.errors import TeardownError, TransientError
from kube_teardown.flows import observer
from kube_teardown.flows.story import Story
from kube_teardown.report import Report
from kube_teardown.tasks.run import Teardown

RETRY_SECONDS = [0.5, 1.0, 2.0, 2.0]

Futures = list[PrefectFuture[Any]]


class UnfinishedError(TeardownError):
    """What a call of the flow raises when the cluster is not gone."""

    def __init__(self, report: Report):
        super().__init__(report.message)
        self.report, self.exit_code = report, report.exit_code


def _is_no_traceback_of_ours(record: logging.LogRecord) -> bool:
    """Under a worker, Prefect logs a failed state once more, as an "unexpected exception" with its traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], TeardownError))


logging.getLogger("prefect.flow_runs").addFilter(_is_no_traceback_of_ours)


class Graph:
    def __init__(self, run: Teardown, story: Story):
        self._run, self._story = run, story
        self._observer = observer.current.get()
        self._futures: Futures = []

    def __enter__(self) -> Self:
        self._observer.started(self._run)
        self._story.begin()
        return self

    def __exit__(self, *failure: object) -> None:
        self._run.__exit__(*failure)
        self._story.end()
        self._observer.concluded(self._run)

    def step(self, name: str, *after: Iterable[PrefectFuture[Any]]) -> Futures:
        """Submits the step in its turn: the UI would draw one that waited in vain as if it ran for ever.

        One that is not reached, or that --step leaves out, hands on what came before it.
        """
        before = list(dict.fromkeys(future for futures in after for future in futures))
        for future in before:
            future.wait()
        if not self._run.includes(name) or not all(future.state.is_completed() for future in before):
            return before

        def perform() -> State:
            return self._perform(name)

        task = Task(
            perform,
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,  # The finalizers are the truth.
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_jitter_factor=0.5,
            retry_condition_fn=lambda *_: self._may_retry(name),
        )
        self._futures.append(task.submit(wait_for=before, return_state=False))
        return self._futures[-1:]

    def _perform(self, name: str) -> State:
        logger = get_run_logger()
        self._story.step_began(name)

        def say(line: str) -> None:
            logger.info("%s: %s", name, text.line(line))
            self._observer.said(self._run, name, line)

        self._run.perform(name, say)
        report = self._run.report.step(name)
        say(f"{report.state} after {report.seconds:.1f}s")
        if error := self._run.errors.get(name):
            for blocker in report.blockers[:20]:
                logger.error("%s", text.plain(f"{blocker.sentence}\n{blocker.remedy}".strip()))
            return Failed(message=text.line(str(error)))
        return Completed(name="Skipped" if report.state == "skipped" else "Completed")

    def _may_retry(self, name: str) -> bool:
        return isinstance(self._run.errors.get(name), TransientError) and time.monotonic() < self._run.until

    def outcome(self) -> Report | State:
        """Waits for every step. Prefect alone would call the flow completed though one has failed."""
        for future in self._futures:
            future.wait()
        report = self._run.conclude()
        if report.exit_code and self._story.cancelled:
            return Cancelled(message=text.line(report.message), data=UnfinishedError(report))
        if report.exit_code:
            return Failed(message=text.line(report.message), data=UnfinishedError(report))
        return report
