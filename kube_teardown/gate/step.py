"""What a step is. It says what is to go; waiting, retrying and finalizers are the gate's work."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, TypeVar

from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.gate.account import Accountant
from kube_teardown.gate.binding import Binding
from kube_teardown.gate.rows import Rows
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.keeping.kept import TOO_LATE
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.report import Report
from kube_teardown.tables import order
from kube_teardown.targets import signs
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes

S = TypeVar("S", bound="Step")
MOST_LATE = 10
"""How many remarks a step makes on signs that came too late. Its resources name them all."""


class Steps:
    """The steps of one run, in order, and what they share."""

    def __init__(self, cluster: Cluster, report: Report):
        self.cluster, self.report, self.keeper = cluster, report, Keeper(cluster)
        self.by_name: dict[str, Step] = {}
        self.binding = Binding(cluster)
        self.account = Accountant(cluster, report, lambda: {step.name: step.rows for step in self})

    @classmethod
    def from_table(cls, cluster: Cluster, report: Report) -> Self:
        """The steps of a whole teardown, which `plan`, `status` and `delete` share."""
        steps = cls(cluster, report)
        for entry in order.entries():
            steps.by_name[entry.name] = resolve_name(entry.code)(entry.name, steps)
        return steps

    def __iter__(self) -> Iterator["Step"]:
        return iter(self.by_name.values())

    def of(self, step_class: type[S]) -> S:
        return next(step for step in self if isinstance(step, step_class))

    def after(self, step: "Step") -> list["Step"]:
        return [self.by_name[name] for name in order.after(step.name)]

    def not_checked(self) -> list[str]:
        rows = (resource for step in self for resource in list(step.report.resources))
        reported = {id for row in rows for id in (row.name, *row.external_id.split(", "))}
        return [line for step in self for line in step.not_checked(reported)]

    def stop_watching(self) -> None:
        self.keeper.close()
        for step in self:
            step.stop_watching()


class Step:
    """One step of one run. A subclass needs only `find`."""

    kinds: ClassVar[tuple[Kind[Any], ...]] = ()
    """The kinds in the workload cluster that it must see gone."""
    polls = False
    """Whether `find` reads something that cannot be watched."""
    has_findings: ClassVar[bool] = True
    """False where `prepare` is all that it does."""
    outlives_record: ClassVar[bool] = False
    """Whether others may rightly let the record go before this step is done."""
    looks_inside: ClassVar[bool] = False
    """Whether it can do nothing without the workload cluster. The gate then skips it, and says so."""
    comes_and_goes: ClassVar[bool] = False
    """Whether that is true of all its findings."""

    def __init__(self, name: str, steps: Steps):
        self.name, self.steps, self.report = name, steps, steps.report.step(name)
        self.cluster, self.record, self.ctx = steps.cluster, steps.cluster.record, steps.cluster.ctx
        self.keeper, self.rows = steps.keeper, Rows(self.report)

    def say(self, text: str) -> None:
        self.ctx.say(self.name, text)

    def remark(self, text: str) -> None:
        """Says it once, and puts it in the report."""
        if text not in self.report.notes:
            self.report.notes.append(text)
            self.say(text)

    @property
    def is_pending(self) -> bool:
        return self.record.is_pending(self.name)

    @property
    def is_repeated(self) -> bool:
        """Whether it is done, and a later step will run it once more."""
        return False

    @property
    def can_look(self) -> bool:
        return self.cluster.has_workload or not self.looks_inside

    def guard(self) -> Notes:
        """Refuses before the first write, or returns what must be noted before anything goes. Only reads."""
        return {}

    def needs(self) -> Iterable[Need]:
        """The permissions without which a run is refused."""
        return ()

    def fenced(self) -> Iterable[Kind[Any]]:
        """The kinds that the fence must stop from being made again."""
        return ()

    def find(self, view: View) -> Iterable[Finding]:
        """What is there now. Only reads, and through `view`, so that a change wakes the gate."""
        return ()

    def depends_on(self, view: View) -> Iterable[Finding]:
        """What goes with its findings, and is not waited for. It may be protected or paused all the same."""
        return ()

    def to_note(self, found: list[Finding]) -> Notes:
        """What a later run must know of these findings. It is in the record before any of them is touched."""
        return {}

    def to_forget(self, found: list[Finding]) -> Notes:
        """What the record notes that these findings prove wrong."""
        return {}

    def prepare(self) -> None:
        """Called when its turn has come, before the first look. Never in a plan."""

    def before_look(self) -> None:
        """Called before each look of a run. Never in a plan."""

    def settle(self, view: View) -> None:
        """Called when all that it deleted seems gone, before the list that confirms that."""

    def conclude(self, found: list[Finding]) -> None:
        """Called with what is left, once nothing is outstanding. It may only remark, since a plan calls it too."""

    def wrap_up(self) -> None:
        """Called just before its finalizer comes off."""

    def stop_watching(self) -> None:
        """Ends the watches that it keeps for itself."""

    def look_ahead(self, look: Callable[[], object]) -> str:
        """Runs `look` before its turn. It may return why that could not be done, rather than raise."""
        look()
        return ""

    def existing(self, but: Api | None) -> dict[str, bool]:
        """For the last look: which of its rows are there now, by identity. `but` is a server that may be gone."""
        return self.rows.existing(but)

    def unseen_kinds(self) -> Collection[str]:
        """The names of the kinds that its last look went without. Empty text stands for one whose name is not known."""
        return ()

    def not_checked(self, reported: Collection[str]) -> Iterable[str]:
        """Lines for the report's `not_checked`. `reported` are the names and ids that the report lists."""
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

    def planned(self, found: list[Finding]) -> list[Finding]:
        """Those that a saved plan must have. Inside the cluster, what is waited for goes with something deleted."""
        if self.comes_and_goes:
            return []
        lasting = (each for each in found if each.listed and not each.comes_and_goes and each.kind != "Pod")
        return [f for f in lasting if f.action == "delete" or (f.action == "wait" and f.obj and self.looks_inside)]

    def vetoes(self, view: View, found: list[Finding]) -> list[Finding]:
        """What would stop this step, among its findings and what they depend on."""
        return [finding for finding in (*found, *self._obeying_signs(self.depends_on(view))) if finding.veto]

    def _obeying_signs(self, found: Iterable[Finding]) -> list[Finding]:
        """Refuses for a sign on what this step has no way to spare."""
        found = list(found)
        for finding in found:
            if (obj := finding.obj) and finding.action != "keep":
                signs.refuse_if_protected(obj)
                # On a pod, the sign keeps its claims.
                if finding.kind != "Pod" and (sign := signs.keep_sign(obj)):
                    if not obj.terminating:
                        raise RefusedError(f"{obj} has {sign}, but {self.name} cannot spare it; remove that to go on")
                    finding.reason = f"{TOO_LATE} (it has {sign})"
        return found


class OpeningStep(Step):
    """The first step, which runs the guards of all. A plan asks it too."""

    def check_all(self, first_look: Callable[[], object] = lambda: None) -> Notes:
        """Runs every guard, and returns what the record must note. Only reads.

        `first_look` is called once the workload is known to be the right one, and all choices to keep are known.
        """
        raise NotImplementedError

    def warn(self) -> None:
        """Remarks on what will probably hold the teardown up."""
