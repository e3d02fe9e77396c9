"""What a run tells the Prefect server besides its logs, and the cancellation that it hears from there.

All of it happens on threads of its own, so that no step waits for the server, and no failure here reaches the run.
"""

import contextvars
import hashlib
import re
import threading
import time
from collections.abc import Callable
from uuid import UUID

from prefect import get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import StateType
from prefect.runtime import task_run

from kube_teardown.clusters import lookup
from kube_teardown.errors import TeardownError
from kube_teardown.flows import events, markdown, runs
from kube_teardown.flows.admission import UID_LABEL, Admission
from kube_teardown.kube.brake import Brake
from kube_teardown.tasks import survey
from kube_teardown.tasks.run import Teardown

TICK_SECONDS = 2
LONG_STEP_SECONDS = 3
LAST_WORDS_SECONDS = 10


class Story:
    def __init__(self, run: Teardown, admission: Admission, subject: events.Subject):
        self.cancelled = False
        self._run, self._admission, self._subject = run, admission, subject
        self._id, self._logger = runs.current().id, get_run_logger()
        self._client, self._context = get_client(sync_client=True), contextvars.copy_context()
        self._task_runs: dict[str, UUID] = {}
        self._bars: dict[str, tuple[UUID, str]] = {}
        self._pinned = ""
        self._failed: set[str] = set()
        self._looking = Brake()
        self._over = threading.Event()
        self._threads: list[threading.Thread] = []

    def begin(self) -> None:
        self._start(self._follow)

    def plan(self) -> None:
        """Looks while preflight and the fence are at work."""
        self._start(self._pin)
        self._start(self._write_plan)

    def step_began(self, name: str) -> None:
        self._task_runs[name] = UUID(task_run.id)

    def end(self) -> None:
        self._over.set()
        self._looking.pull("the run is over")
        self._start(self._announce, self._write_report)
        until = time.monotonic() + LAST_WORDS_SECONDS
        for thread in self._threads:
            thread.join(max(0, until - time.monotonic()))

    def _start(self, *jobs: Callable[[], None]) -> None:
        thread = threading.Thread(target=self._context.copy().run, args=[self._try, *jobs], name="story", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _try(self, *jobs: Callable[[], None]) -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:
                if job.__name__ not in self._failed and not isinstance(error, TeardownError):
                    self._failed.add(job.__name__)
                    self._logger.warning("The teardown goes on, but this page may lack something: %r", error)

    def _follow(self) -> None:
        while not self._over.wait(TICK_SECONDS):
            self._try(self._listen, self._pin, self._show_progress)
        self._try(self._pin, self._show_progress)

    def _listen(self) -> None:
        """A run that the command line started has no worker to stop it."""
        if self._client.read_flow_run(self._id).state_type in (StateType.CANCELLING, StateType.CANCELLED):
            self.cancelled = True
            self._run.brake.pull("the run was cancelled; another goes on from here")

    def _pin(self) -> None:
        if not self._admission.came_pinned and (uid := self._admission.uid) != self._pinned:
            self._client.update_flow_run_labels(self._id, {UID_LABEL: uid})
            self._pinned = uid

    def _show_progress(self) -> None:
        for step in self._run.report.steps:
            began, gone = self._run.began.get(step.name), step.gone
            total = gone + step.remaining
            is_long = began is not None and time.monotonic() - began > LONG_STEP_SECONDS
            if not total or not (is_long or step.name in self._bars):
                continue
            percent, words = 100 * gone / total, f"{step.name}: {gone} of {total} gone"
            if step.name not in self._bars:
                self._bars[step.name] = self._create("progress", percent, words, step=step.name), words
            elif (bar := self._bars[step.name])[1] != words:
                self._client.update_artifact(bar[0], ArtifactUpdate(data=percent, description=words))
                self._bars[step.name] = bar[0], words

    def _write_plan(self) -> None:
        run = self._run
        options = run.options.model_copy(update={"uid": self._admission.uid or None})
        plan = survey.plan(lookup.open_record(run.target, options, self._looking), options)
        self._looking.check()
        if not plan.exit_code:  # Otherwise the report says why.
            overtaken = any(step.gone for step in run.report.steps)
            caveat = "The teardown had begun before this look ended, so some of what went may be missing."
            self._create("markdown", markdown.of_plan(plan, caveat * overtaken), "What the run set out to do", "plan")

    def _write_report(self) -> None:
        report = self._run.conclude()
        self._create("markdown", markdown.of_run(report), f"The outcome: {report.outcome}", "report")

    def _announce(self) -> None:
        events.ended(self._subject, self._run.conclude())

    def _create(self, type_: str, data: str | float, description: str, title: str = "", step: str = "") -> UUID:
        key = artifact_key(title, self._run.target) if title else None
        artifact = ArtifactCreate(
            type=type_,
            data=data,
            description=description,
            key=key,
            flow_run_id=self._id,
            task_run_id=self._task_runs.get(step),
        )
        return self._client.create_artifact(artifact).id


def artifact_key(title: str, target: str) -> str:
    """A key has only a-z, 0-9 and dashes. Where that would make two targets alike, a digest tells them apart."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{title}-{target}".lower())
    if len(key) <= 200 and re.fullmatch(r"[-a-z]+/([a-z0-9]+/)?[a-z0-9]+(-[a-z0-9]+)*", target):
        return key
    return f"{key[:180]}--{hashlib.sha256(target.encode()).hexdigest()[:8]}"
