"""What a sweep tells Prefect about the fleet: the table of `status`, and which clusters are about to expire."""

import shlex
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort

from kube_teardown import text
from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.flows.runtime import events, runs
from kube_teardown.gate import overview
from kube_teardown.gate.standing import Status
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.targets import due, expiry
from kube_teardown.targets.sweep import Sweep

KEY = "kube-teardown-fleet"
WARNING_SECONDS = 3600
LATE_SECONDS = 60
"""How much later than its schedule says the next sweep may look."""
SUGGESTED = "4h"
MOST_ROWS = 1000
ANSWER_SECONDS = 20


def publish(
    sweep: Sweep, options: Options, say: Callable[[str], None], run: FlowRun | None = None, warn: bool = True
) -> int:
    """Returns how many events it emitted. A failure is only said, since the teardowns matter more."""
    api = sweep.api
    ctx = RunContext(ANSWER_SECONDS + overview.LOOK_SECONDS)
    try:
        with api.ctx.on_stop(lambda: ctx.stop("interrupted")):
            rows = overview.overview(api, sweep.records, options, may_look=due.is_opted_in)
            ctx.call(runs.server_name(), lambda: _leave_table(sweep, rows, run.id if run else None))
            return _warn(sweep, rows, ctx.call(runs.server_name(), lambda: notice(run)), say) if warn else 0
    except StoppedError:
        raise
    except Exception as error:
        say(f"warning: Prefect may lack this sweep's table, or its warnings of expiry: {error}")
        return 0


def _leave_table(sweep: Sweep, rows: Sequence[Status], run: UUID | None) -> None:
    when = expiry.show(sweep.api.transport.now())
    artifact = ArtifactCreate(
        type="markdown",
        key=KEY,
        description="The clusters, as the sweep found them",
        data=markdown(rows, when, str(sweep.refusal or "")),
        flow_run_id=run,
    )
    with get_client(sync_client=True) as client:
        client.create_artifact(artifact)


def markdown(rows: Sequence[Status], when: str, refusal: str) -> str:
    """What needs attention comes first, and then what expires soonest."""
    rows = sorted(rows, key=lambda row: (row.state == "idle", row.expires_at is None, row.expires_in_seconds or 0))
    head = [word.capitalize() for word in overview.HEAD]
    lines = [head, ["---"] * len(head), *([*map(text.markdown, overview.cells(row))] for row in rows[:MOST_ROWS])]
    parts = [
        f"## The fleet at {text.markdown(when)}",
        refusal and f"**The sweep refused:** {text.markdown(refusal)}",
        "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else "There are no records.",
        f"And {len(rows) - MOST_ROWS} more, which `teardown status` lists." * (len(rows) > MOST_ROWS),
    ]
    return "\n\n".join(filter(None, parts))


def notice(run: FlowRun | None) -> float:
    """How far ahead to warn: an hour, or up to the next sweep if that is later, since it would come too late."""
    if not run or not run.deployment_id:
        return WARNING_SECONDS
    now = datetime.now(UTC)
    chosen = {
        "deployment_id": {"any_": [run.deployment_id]},
        "state": {"type": {"any_": [StateType.SCHEDULED]}},
        "expected_start_time": {"after_": now},
    }
    with get_client(sync_client=True) as client:
        later = client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(chosen), sort=FlowRunSort.EXPECTED_START_TIME_ASC, limit=1
        )
    gaps = (((each.expected_start_time or now) - now).total_seconds() + LATE_SECONDS for each in later)
    return max([WARNING_SECONDS, *gaps])


def _warn(sweep: Sweep, rows: Sequence[Status], ahead: float, say: Callable[[str], None]) -> int:
    """Sends the event before it notes that, since two warnings are better than none."""
    count = 0
    for record, row in zip(sweep.records, rows, strict=True):
        when, left = row.expires_at, row.expires_in_seconds or 0
        if not when or not 0 < left <= ahead or row.protected or expiry.was_announced(record, when):
            continue
        command = shlex.join(["teardown", "extend", row.target, SUGGESTED])
        events.expiring(record, expiry.show(when), left, command)
        say(f"{row.target} expires {overview.expires(row)}; to keep it: {command}")
        count += 1
        try:
            expiry.note_announced(record, when)
        except TeardownError as error:
            record.api.ctx.check()
            say(f"warning: the next sweep will warn of {row.target} again: {error}")
    return count
