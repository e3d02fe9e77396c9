"""The in-cluster steps look once more at the last moment at which their controllers live."""

from collections.abc import Callable, Iterable

from kube_teardown.clusters import notes
from kube_teardown.errors import RefusedError, ReportedError, StoppedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.kube.view import View
from kube_teardown.tasks.clearing import Clearing
from kube_teardown.tasks.rows import listed
from kube_teardown.tasks.step import InClusterStep, Step

KEEPING_NOTES = (notes.KEPT_DISKS, notes.KEPT_LOAD_BALANCERS)


def is_repeated(step: Step) -> bool:
    """Only a step that a run is known to have finished. Whoever took its finalizer off by hand meant to skip it."""
    record = step.record
    is_finished = (
        not step.owed and step.name in record.noted(notes.FINISHED_STEPS) and bool(record.finalizer(step.name))
    )
    return isinstance(step, InClusterStep) and is_finished and not record.has_begun("nodes")


def look_again(steps: Iterable[Step], until: float, upkeep: Callable[[], None]) -> None:
    for step in (step for step in steps if isinstance(step, InClusterStep) and not step.owed):
        if not is_repeated(step):
            name_what_is_left(step)
            continue
        try:
            Clearing(step, until, upkeep).run()
        except ReportedError:
            step.report.state = "blocked"
            raise


def name_what_is_left(step: InClusterStep) -> None:
    """Deletes nothing. Once nodes are going, even a look may fail: a kind's webhook may have run on them."""
    record = step.record
    try:
        with View() as view:
            found = [finding for finding in step.look(view) if finding.listed and finding.obj]
    except TeardownError as error:
        if isinstance(error, StoppedError | RefusedError) or not record.has_begun("nodes"):
            raise
        record.note({notes.NOT_CHECKED: [f"{step.name}: what was made after that step, which could not be seen"]})
        return
    step.rows.add(finding for finding in found if finding.action == "keep" and not finding.act)
    record.note({note: members for note, members in step.notes(found).items() if note in KEEPING_NOTES})
    if left := [_named(finding) for finding in found if finding.action != "keep" and finding.kind != "Pod"]:
        record.note({notes.NOT_CHECKED: [f"{step.name} did not run for these, which are left: {listed(left)}"]})


def _named(finding: Finding) -> str:
    behind = finding.resource().external_id
    return f"{finding} ({behind})" if behind else str(finding)
