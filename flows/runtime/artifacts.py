"""A run's artifacts in Prefect: its plan, a bar for each long step, its report, and its entry for `history`."""

import hashlib
import re
import threading
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter

from kube_teardown.flows.runtime import entry, markdown
from kube_teardown.flows.runtime.entry import Entry
from kube_teardown.gate.run import Run
from kube_teardown.report import Report

LONG_STEP_SECONDS = 3


class Artifacts:
    def __init__(self, client: SyncPrefectClient, flow_run: UUID, task_runs: Mapping[str, UUID]):
        """`task_runs` has each step's task run, by the step's name."""
        self._client, self._flow_run, self._task_runs = client, flow_run, task_runs
        self._bars: dict[str, tuple[UUID, str]] = {}
        self._entry: UUID | None = None
        self._lock, self._is_over = threading.Lock(), False

    def show_progress(self, run: Run) -> None:
        with self._lock:
            if self._is_over:
                return
            if run.report.teardown and not self._entry:  # If the run crashes, this much is known of it.
                self._write_entry(run.report)
            self._show_bars(run)

    def _show_bars(self, run: Run) -> None:
        for step in run.report.steps:
            began, gone = run.began.get(step.name), step.gone
            total = gone + step.remaining
            is_long = began is not None and run.ctx.now() - began > LONG_STEP_SECONDS
            if not total or not (is_long or step.name in self._bars):
                continue
            percent, words = 100 * gone / total, f"{step.name}: {gone} of {total} gone"
            if step.name not in self._bars:
                self._bars[step.name] = self._create("progress", percent, words, step=step.name), words
            elif (bar := self._bars[step.name])[1] != words:
                self._client.update_artifact(bar[0], ArtifactUpdate(data=percent, description=words))
                self._bars[step.name] = bar[0], words

    def write_plan(self, plan: Report, is_overtaken: bool) -> None:
        caveat = "The teardown had begun before this look ended, so some of what went may be missing." * is_overtaken
        key = artifact_key("plan", plan.target)
        self._create("markdown", markdown.of_plan(plan, caveat), "What the run set out to do", key)

    def write_report(self, report: Report) -> None:
        with self._lock:
            self._is_over = True
            self._write_entry(report)
            self._create("markdown", markdown.of_run(report), f"The outcome: {report.word}", self._key_of(report))
            # A bar says that something is under way. One may be left from an attempt that crashed.
            if self._bars or report.is_resumed:
                for bar in self._matching(flow_run_id=self._flow_run, type="progress"):
                    self._client.delete_artifact(bar)

    def _key_of(self, report: Report) -> str:
        """The UI shows a key's latest artifact. A run that was turned away must not hide where a teardown stands."""
        key = artifact_key("report", report.target)
        has_news = bool(report.steps) and (report.steps[0].state == "done" or report.outcome == "blocked")
        is_beside_another = report.cause == "lease-held"
        if has_news or not (is_beside_another or self._matching(limit=1, key=key)):
            return key
        return artifact_key("attempt", report.target)

    def _matching(self, limit: int | None = None, **fields: object) -> list[UUID]:
        chosen = ArtifactFilter.model_validate({name: {"any_": [value]} for name, value in fields.items()})
        return [artifact.id for artifact in self._client.read_artifacts(artifact_filter=chosen, limit=limit)]

    def _write_entry(self, report: Report) -> None:
        data = Entry.of(report).model_dump(mode="json", exclude_defaults=True)
        if self._entry:
            self._client.update_artifact(self._entry, ArtifactUpdate(data=data))
        else:
            self._entry = self._create(entry.TYPE, data, entry.DESCRIPTION)

    def _create(self, type_: str, data: Any, description: str, key: str | None = None, step: str = "") -> UUID:
        artifact = ArtifactCreate(
            type=type_,
            data=data,
            description=description,
            key=key,
            flow_run_id=self._flow_run,
            task_run_id=self._task_runs.get(step),
        )
        return self._client.create_artifact(artifact).id


def artifact_key(title: str, target: str) -> str:
    """The key of a target's artifact. A key has only a-z, 0-9 and dashes, so a digest tells alike targets apart."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{title}-{target}".lower())
    if len(key) <= 200 and re.fullmatch(r"[-a-z]+/([a-z0-9]+/)?[a-z0-9]+(-[a-z0-9]+)*", target):
        return key
    return f"{key[:180]}--{hashlib.sha256(target.encode()).hexdigest()[:8]}"
