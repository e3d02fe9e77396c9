"""Reads past runs from the Prefect server, a page at a time, and no further back than the list needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowFilter
from prefect.client.schemas.objects import Artifact, FlowRun, StateType
from prefect.client.schemas.sorting import ArtifactSort, FlowRunSort
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from pydantic import ValidationError

from kube_teardown.errors import TransientError
from kube_teardown.flows.history import merging
from kube_teardown.flows.history.merging import PastTeardown
from kube_teardown.flows.runtime import entry, runs
from kube_teardown.flows.runtime.admission import UID_LABEL
from kube_teardown.flows.runtime.entry import Entry
from kube_teardown.run_context import RunContext

T = TypeVar("T")
_OURS = FlowFilter.model_validate({"name": {"any_": ["delete-cluster"]}})
_OUTCOME = "The outcome: "
"""How every release has begun the description of a run's report."""
_ENDINGS = {
    StateType.COMPLETED: ("deleted", ""),
    StateType.FAILED: ("failed", ""),
    StateType.CRASHED: ("failed", "crashed"),
    StateType.CANCELLED: ("failed", "cancelled"),
}


def read(target: str | None, limit: int, ctx: RunContext) -> tuple[list[PastTeardown], bool]:
    """The latest teardowns, and whether there may be more."""
    entries: list[Entry] = []
    found: list[PastTeardown] = []
    seen: set[UUID] = set()  # A run that starts meanwhile shifts the pages.
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 2}):
        client = get_client(sync_client=True)
        newest_first = partial(client.read_flow_runs, flow_filter=_OURS, sort=FlowRunSort.EXPECTED_START_TIME_DESC)
        for page in _pages(newest_first, ctx):
            chosen = [run for run in page if run.id not in seen and target in (None, run.parameters.get("target"))]
            seen.update(run.id for run in chosen)
            entries += _entries(client, chosen, ctx)
            found = merging.teardowns(entries)
            reached = page[-1].expected_start_time
            if len(found) > limit and reached and all(reached < each.started_at for each in found[:limit]):
                break
    return found[:limit], len(found) > limit


def _pages(ask: Callable[..., list[T]], ctx: RunContext) -> Iterator[list[T]]:
    for offset in count(0, runs.PAGE_SIZE):
        try:
            page = ctx.call(runs.server_name(), partial(ask, limit=runs.PAGE_SIZE, offset=offset))
        except httpx.HTTPStatusError as error:
            raise TransientError(f"{runs.server_name()} answers with HTTP {error.response.status_code}") from None
        except httpx.HTTPError as error:
            raise TransientError(f"{runs.server_name()} does not answer ({type(error).__name__})") from None
        except ValueError:
            raise TransientError(f"{runs.server_name()} sent what is no list of runs") from None
        if page:
            yield page
        if len(page) < runs.PAGE_SIZE:
            return


def _artifacts(client: SyncPrefectClient, ids: list[UUID], type_: str, ctx: RunContext) -> Iterator[Artifact]:
    if ids:
        chosen = ArtifactFilter.model_validate({"flow_run_id": {"any_": ids}, "type": {"any_": [type_]}})
        for page in _pages(partial(client.read_artifacts, artifact_filter=chosen, sort=ArtifactSort.ID_DESC), ctx):
            yield from page


def _entries(client: SyncPrefectClient, found: list[FlowRun], ctx: RunContext) -> Iterator[Entry]:
    """One for each attempt. A run that has stored none is described by what Prefect knows of it."""
    found = [run for run in found if run.start_time or run.state_type in _ENDINGS]
    stored: dict[UUID | None, list[Entry]] = defaultdict(list)
    for artifact in _artifacts(client, [run.id for run in found], entry.TYPE, ctx):
        with suppress(ValidationError):
            stored[artifact.flow_run_id].append(Entry.model_validate(artifact.data))
    outcomes = {
        artifact.flow_run_id: artifact.description.removeprefix(_OUTCOME)
        for artifact in _artifacts(client, [run.id for run in found if not stored[run.id]], "markdown", ctx)
        if artifact.description and artifact.description.startswith(_OUTCOME)
    }
    for run in found:
        options = _mapping(run.parameters.get("options"))
        attempts = sorted(stored[run.id], key=lambda each: each.started_at)
        attempts = attempts or [_unrecorded(run, options)]
        for attempt in attempts:
            attempt.uids |= {str(uid) for uid in (options.get("uid"), run.labels.get(UID_LABEL)) if uid}
            attempt.step = str(options.get("step") or "")
            if not attempt.ended_at and attempt is attempts[-1]:
                _end_as_prefect_says(attempt, run, outcomes.get(run.id))
            elif not attempt.ended_at:
                attempt.outcome, attempt.cause = _ENDINGS[StateType.CRASHED]
        yield from attempts


def _unrecorded(run: FlowRun, options: dict[str, Any]) -> Entry:
    by = _mapping(run.parameters.get("unattended")).get("by")
    return Entry(
        flow_run_id=str(run.id),
        target=str(run.parameters.get("target", ""))[:300],
        started_at=run.start_time or run.expected_start_time or run.created,
        via=by if by in ("sweep", "event") else "deployment" if run.deployment_id else "direct",
        reason=str(options.get("reason") or "")[: entry.LONGEST_MESSAGE],
    )


def _end_as_prefect_says(attempt: Entry, run: FlowRun, outcome: str | None) -> None:
    if run.state and run.state.type in _ENDINGS:
        attempt.outcome, attempt.cause = _ENDINGS[run.state.type]
        attempt.ended_at, attempt.message = run.state.timestamp, (run.state.message or "")[: entry.LONGEST_MESSAGE]
        if outcome and not attempt.cause:
            attempt.outcome = outcome
        elif attempt.step and attempt.has_deleted:
            attempt.outcome = "in-progress"


def _mapping(value: object) -> dict[str, Any]:
    """A run that Prefect rejected has whatever parameters it was given."""
    return value if isinstance(value, dict) else {}
