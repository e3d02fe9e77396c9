"""What a step is, and the gate that every step passes."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import Need
from kube_teardown.kube.view import View
from kube_teardown.report import State, StepReport

ORDER = (
    ("preflight",),
    ("fence",),
    ("load-balancers", "volumes", "image-registry"),
    ("credentials-requests",),
    ("nodes",),
    ("cloud",),
    ("control-plane",),
    ("credentials",),
    ("verify",),
)
"""The steps of one row run side by side."""


class Step:
    """Says what is to go. Waiting, retrying and finalizers are the gate's. One instance serves one run."""

    name: ClassVar[str]
    polls: ClassVar[bool] = False
    """Whether `find` reads something that cannot be watched."""
    outlives_record: ClassVar[bool] = False
    """Whether others may rightly let the record go before this step is done."""

    def __init__(self, cluster: Cluster, report: StepReport):
        self.cluster, self.record, self.report = cluster, cluster.record, report
        self.listener: Callable[[str], None] = lambda _: None

    def say(self, text: str) -> None:
        self.listener(text)

    def remark(self, text: str) -> None:
        """Says it once, and puts it in the report."""
        if text not in self.report.notes:
            self.report.notes.append(text)
            self.say(text)

    @property
    def owed(self) -> bool:
        return self.record.owes(self.name)

    @property
    def reachable(self) -> bool:
        """False where --workload-gone leaves nothing to look at."""
        return True

    def guard(self) -> Notes:
        """Refuses before the first write, or returns what must be noted before anything goes. Only reads."""
        return {}

    def needs(self) -> Iterable[Need]:
        return ()

    def find(self, view: View) -> Iterable[Finding]:
        """What is there now. Only reads, and through `view`, so that a change wakes the gate."""
        return ()

    def notes(self, found: list[Finding]) -> Notes:
        """What a later run must know of these. It is in the record before any of them is touched."""
        return {}

    def conclude(self, found: list[Finding]) -> None:
        """Called with what is left, once nothing is outstanding. Only remarks."""


class InClusterStep(Step):
    @property
    def reachable(self) -> bool:
        return not self.cluster.options.workload_gone


def refuse_out_of_turn(step: Step) -> None:
    row = next(index for index, names in enumerate(ORDER) if step.name in names)
    record = step.record
    if earlier := [name for names in ORDER[:row] for name in names if record.owes(name)]:
        finalizer = record.finalizer(earlier[0])
        sign = f" (the finalizer {finalizer} remains)" if finalizer in record.obj.finalizers else ""
        raise RefusedError(f"{step.name} must wait for {', '.join(earlier)}{sign}")


def pass_gate(step: Step, work: Callable[[], None]) -> State:
    """`work` returns only when all that the step finds is gone."""
    record = step.record
    record.refresh()
    if not step.owed:
        return "skipped"
    check_record(step)
    if not record.gone:
        refuse_out_of_turn(step)
    if step.reachable:
        work()
    else:
        step.remark("not looked at, because of --workload-gone")
    if record.owes(step.name):
        record.finish(step.name)
    return "done" if step.reachable else "skipped"


def check_record(step: Step) -> None:
    """Also before each batch of deletes, so that a protection added during a run stops it."""
    record = step.record
    record.guard()
    if record.gone and record.finalizer(step.name) in record.obj.finalizers and not step.outlives_record:
        raise TeardownError(
            f"{record.obj} is gone, but {step.name} had not finished: someone removed its finalizers. "
            "What the cluster held may be left"
        )
