"""What a step is, and the gate that every step passes."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.clusters.record import refuse_if_protected
from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.keeping.kept import TOO_LATE, Kept
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.report import State, StepReport
from kube_teardown.tasks.rows import Rows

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
MOST_LATE = 10
"""How many notes a step gives to signs that came too late. Its resources name them all."""


class Step:
    """Says what is to go. Waiting, retrying and finalizers are the gate's. One instance serves one run."""

    name: ClassVar[str]
    polls: ClassVar[bool] = False
    """Whether `find` reads something that cannot be watched."""
    outlives_record: ClassVar[bool] = False
    """Whether others may rightly let the record go before this step is done."""

    def __init__(self, cluster: Cluster, report: StepReport, keeper: Keeper | None = None):
        """All steps of a teardown share one `keeper`."""
        self.cluster, self.record, self.report = cluster, cluster.record, report
        self.keeper, self.rows = keeper or Keeper(cluster), Rows(report)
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

    def look(self, view: View) -> list[Finding]:
        """What `find` finds, with no act on what a sign or a veto stands against."""
        found = self._obeying_signs(self.find(view))
        for finding in (finding for finding in found if finding.veto):
            finding.act, finding.problem = None, finding.veto
        for finding in found:
            if finding.reason.startswith(TOO_LATE) and len(self.report.notes) < MOST_LATE:
                self.remark(f"{finding}: {finding.reason.partition('; ')[0]}")
        return found

    def vetoes(self, view: View, found: list[Finding]) -> list[Finding]:
        """For `preflight`: what would stop this step, among its findings and what they depend on."""
        return [finding for finding in (*found, *self._obeying_signs(self.depends_on(view))) if finding.veto]

    def depends_on(self, view: View) -> Iterable[Finding]:
        """What goes with its findings, and is not waited for. It may be protected or paused all the same."""
        return ()

    def _obeying_signs(self, found: Iterable[Finding]) -> list[Finding]:
        """Refuses for a sign on what this step has no way to spare."""
        found = list(found)
        for finding in found:
            if (obj := finding.obj) and finding.action != "keep":
                refuse_if_protected(obj)
                # On a pod, the sign keeps its claims.
                if finding.kind != "Pod" and (sign := notes.keep_sign(obj)):
                    if not obj.terminating:
                        raise RefusedError(f"{obj} has {sign}, but {self.name} cannot spare it; remove that to go on")
                    finding.reason = f"{TOO_LATE} (it has {sign})"
        return found

    def existing(self, but: Api | None) -> dict[str, bool]:
        """For the last look: which of its rows are there now, by identity. `but` is a server that may be gone."""
        return self.rows.existing(but)

    def notes(self, found: list[Finding]) -> Notes:
        """What a later run must know of these. It is in the record before any of them is touched."""
        return {}

    def conclude(self, found: list[Finding]) -> None:
        """Called with what is left, once nothing is outstanding. Only remarks."""


class WorkloadStep(Step):
    @property
    def reachable(self) -> bool:
        return not self.cluster.options.workload_gone


class InClusterStep(WorkloadStep):
    """Says what it would delete. What is kept of that, and how it is made safe, is the keeper's to say."""

    kinds: ClassVar[tuple[Kind[Any], ...]]
    """Those that it must see gone."""

    def candidates(self, kept: Kept, view: View) -> Iterable[Finding]:
        raise NotImplementedError

    def find(self, view: View) -> list[Finding]:
        kept = self.keeper.look(view, self.kinds)
        found = [kept.applied(finding) for finding in self.candidates(kept, view)]
        return [*found, *kept.remaining(found, listed=False)]

    def _obeying_signs(self, found: Iterable[Finding]) -> list[Finding]:
        return list(found)

    def begun(self, found: list[Finding]) -> Notes:
        """By this note, a later choice to keep is known to come late."""
        return {notes.BEGUN_STEPS: [self.name] if any(f.listed and f.action != "keep" for f in found) else []}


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
