"""Where a teardown stands: a plan, read in the light of what the record and the Leases say."""

from contextlib import suppress

from kube_teardown.errors import TeardownError
from kube_teardown.gate.plan import plan
from kube_teardown.gate.standing import FENCE, Status
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.tables import order
from kube_teardown.targets import fence, formats, lookup
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.live_runs import LiveRuns

OWNED = "owned"
"""The cause of a refusal for a control plane that another tool made."""


def of_target(target: str, options: Options, ctx: RunContext) -> Status:
    """As `status`. That the control plane is another tool's is no reason not to look at the rest."""
    found = _opened(target, options, ctx)
    if found.cause != OWNED or options.keep_control_plane:
        return found
    rest = _opened(target, options.model_copy(update={"keep_control_plane": True}), ctx)
    for opening in rest.steps[:1]:
        opening.notes.append(f"shown as with --keep-control-plane: {found.message}")
    return rest


def _opened(target: str, options: Options, ctx: RunContext) -> Status:
    try:
        return status(lookup.open_cluster(target, options, ctx))
    except TeardownError as error:
        return Status(target=target, detail=str(error), protected=error.cause == "protected").end_with(error)


def status(cluster: Cluster, runs: LiveRuns | None = None) -> Status:
    """Where a teardown stands. Its exit code is 0 whatever it finds, unless it could not look."""
    found = Status.of(plan(cluster))
    # A deletion protection on something in the cluster is a blocker, and no wish to keep the cluster.
    found.protected = found.cause == "protected" and not any(step.blockers for step in found.steps)
    if record := cluster.stored:
        found.read(record)
    has_looked = found.outcome == "planned"
    found.exit_code *= found.outcome == "failed"
    if has_looked:
        if first := next((blocker for step in found.steps for blocker in step.blockers), None):
            found.outcome, found.message, found.cause = "blocked", first.sentence, "blocked"
            found.detail = found.detail if found.state == "malformed" else first.sentence
        elif found.being_deleted:
            found.outcome = "in-progress"
    try:
        with suppress(TeardownError):
            _look_for_a_run(cluster, found, runs, has_looked)
        with suppress(TeardownError):
            _look_at_the_fence(cluster, found, has_looked)
    finally:
        cluster.close()
    return found if found.exit_code else found.settle(found.outcome in ("blocked", "refused") and not found.protected)


def _look_for_a_run(cluster: Cluster, found: Status, runs: LiveRuns | None, has_looked: bool) -> None:
    if not (record := cluster.stored):
        return
    runs, uids = runs or LiveRuns(record.api), cluster.uids if has_looked else ()
    found.held_by(runs.on(record, uids), runs.is_known)
    if not found.run and has_looked and cluster.connected not in (None, record.api):
        inside = LiveRuns(cluster.workload)
        found.held_by(inside.on(record, uids), runs.is_known or inside.is_known)
    if found.run_alive is None:
        found.not_checked.append(runs.denied)


def _look_at_the_fence(cluster: Cluster, found: Status, has_looked: bool) -> None:
    if not (has_looked and cluster.connected and cluster.workload.get(fence.BINDINGS, fence.NAME)):
        return
    if formats.was_begun(cluster.record.annotations):
        found.step(FENCE).state = "done"
    elif not found.being_deleted and not found.run_alive and found.outcome == "planned":
        _as_emptied(found)


def _as_emptied(found: Status) -> None:
    """A teardown that left the control plane has taken its record along. Only its fence tells of it."""
    found.step(FENCE).state = "done"
    to_go = {step.name for step in found.steps for each in step.resources if each.action == "delete"}
    if to_go.intersection(order.needing_workload()[:-1]):
        found.detail = "an earlier teardown's fence is up"
        return
    found.state = "emptied"
    found.detail = f"its fence is up; `teardown release {found.target}` takes that down"
    if not to_go:
        found.outcome, found.message = "deleted", "it has been emptied, and its fence is up"
        for step in (step for step in found.steps if step.state == "pending"):
            step.state = "done"
