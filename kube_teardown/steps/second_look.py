"""The in-cluster steps look once more at the last moment at which their controllers live."""

from kube_teardown.errors import RefusedError, ReportedError, StoppedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.gate import left_over
from kube_teardown.gate.rows import listed
from kube_teardown.gate.step import Steps
from kube_teardown.gate.wait_loop import WaitLoop
from kube_teardown.kube.core import CLAIMS
from kube_teardown.kube.view import View
from kube_teardown.steps.external_resources import ExternalResources
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.targets import notes

KEEPING_NOTES = (
    notes.KEPT_DISKS,
    notes.RETAINED_DISKS,
    notes.KEPT_LOAD_BALANCERS,
    notes.BALANCER_MARKS,
    notes.BOUND_GROUPS,
    notes.KEPT_OUTSIDE,
)


def look_again(steps: Steps) -> None:
    for step in (step for step in steps if isinstance(step, InClusterStep) and not step.is_pending):
        if not step.is_repeated:
            name_what_is_left(step)
            continue
        try:
            WaitLoop(step).run()
        except ReportedError:
            step.report.state = "blocked"
            raise


def name_what_is_left(step: InClusterStep) -> None:
    """Puts what the step finds into `not_checked`. Once nodes are going, even looking may fail: a webhook ran there."""
    record = step.record
    try:
        with View() as view:
            found = [finding for finding in step.look(view) if finding.listed and finding.obj]
    except TeardownError as error:
        if isinstance(error, StoppedError | RefusedError) or not record.is_deleting_nodes:
            raise
        record.note({notes.NOT_CHECKED: [f"{step.name}: what was made after that step, which could not be seen"]})
        return
    step.rows.add(finding for finding in found if finding.action == "keep" and not finding.act)
    left_over.note(step, found)
    record.note({note: members for note, members in step.to_note(found).items() if note in KEEPING_NOTES})
    record.forget(step.to_forget([finding for finding in found if finding.action == "keep"]))
    left = [finding for finding in found if finding.action != "keep" and finding.kind != "Pod"]
    # If `cloud` is still to come, it deletes or counts the load balancers and disks itself.
    is_ours = isinstance(step, ExternalResources) or not (step.cluster.spec.cloud and record.is_pending("cloud"))
    billing = [finding for finding in left if finding.resource().external_id and finding.kind != CLAIMS.name]
    left_over.note_unreached(step, billing if is_ours else [])  # A claim's disk counts with its volume.
    if left:
        named = listed([*map(_named, left)])
        record.note({notes.NOT_CHECKED: [f"{step.name} did not run for these, which are left: {named}"]})


def _named(finding: Finding) -> str:
    behind = finding.resource().external_id
    return f"{finding} ({behind})" if behind else str(finding)
