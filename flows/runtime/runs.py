"""What the Prefect server knows of our flow runs, and whether it answers."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import FlowRunContext, SettingsContext, get_settings_context
from prefect.settings import get_current_settings

DELETE_CLUSTER = "delete-cluster/delete-cluster"
ANSWER_SECONDS = 15
PAGE_SIZE = 200
BURST = timedelta(minutes=1)
LATELY = timedelta(hours=1)
STARTING = timedelta(minutes=2)
"""How long a run may take to get its Lease. An older one without it has died, whatever its state says."""


def server_name() -> str:
    """How messages name the configured server: by its address, without any password in that."""
    url = httpx.URL(get_current_settings().api.url or "").copy_with(username=None, password=None)
    return f"the Prefect server at {url}"


def trouble() -> str | None:
    """Why the configured server does not answer, if so. It asks once, where Prefect's client would go on trying."""
    context = get_settings_context()
    # `temporary_settings` would read every setting again, which takes longer than the question.
    once = {"client": context.settings.client.model_copy(update={"max_retries": 0})}
    with SettingsContext(profile=context.profile, settings=context.settings.model_copy(update=once)):
        error = get_client(httpx_settings={"timeout": ANSWER_SECONDS}, sync_client=True).api_healthcheck()
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == httpx.codes.TOO_MANY_REQUESTS:
        return None  # It is alive, and Prefect's client waits its turn.
    return f"{server_name()} does not answer ({type(error).__name__})" if error else None


def current() -> FlowRun:
    context = FlowRunContext.get()
    assert context
    assert context.flow_run
    return context.flow_run


def requested_around(run: FlowRun) -> set[str]:
    """The targets of the runs that events started at about the same time as this one."""
    if not run.deployment_id or not (moment := run.expected_start_time):
        return set()
    others = _of(run.deployment_id, expected_start_time={"after_": moment - BURST, "before_": moment + BURST})
    return {_target(other) for other in others if (other.parameters.get("unattended") or {}).get("by") == "event"}


def requested_uids() -> set[str]:
    """The UIDs of the records that events have lately started a run for, unless that run crashed."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(DELETE_CLUSTER).id
    lately = _of(deployment, expected_start_time={"after_": datetime.now(UTC) - LATELY})
    given = [run.parameters for run in lately if run.state_type != StateType.CRASHED]
    return {uid for each in given if each.get("unattended") and (uid := (each.get("options") or {}).get("uid"))}


def about_to_start(deployment: UUID) -> set[str]:
    """The targets of the runs that wait for a worker, or have only just been taken by one."""
    now = datetime.now(UTC)
    unfinished = {"type": {"any_": [StateType.SCHEDULED, StateType.PENDING, StateType.RUNNING]}}

    def is_starting(run: FlowRun) -> bool:
        if run.state_type == StateType.SCHEDULED:
            return (run.next_scheduled_start_time or now) < now + STARTING
        return bool(run.state and run.state.timestamp > now - STARTING)

    return {_target(run) for run in _of(deployment, state=unfinished) if is_starting(run)}


def _of(deployment: UUID, **conditions: Any) -> Iterator[FlowRun]:
    chosen = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}, **conditions})
    with get_client(sync_client=True) as client:
        for offset in count(0, PAGE_SIZE):
            page = client.read_flow_runs(
                flow_run_filter=chosen, sort=FlowRunSort.EXPECTED_START_TIME_ASC, limit=PAGE_SIZE, offset=offset
            )
            yield from page
            if len(page) < PAGE_SIZE:
                return


def _target(run: FlowRun) -> str:
    return str(run.parameters.get("target"))
