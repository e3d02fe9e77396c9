"""Which DNS records go, and which are named. It makes no call.

A record goes only if its owner mark is ours and the teardown deletes every one of its targets. The mark alone proves
nothing, since many clusters share an owner id.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from kube_teardown.clouds.dns.marks import Marks
from kube_teardown.clouds.dns.records import RecordSet
from kube_teardown.clouds.dns.targets import Fate, Targets
from kube_teardown.report import Action

DELETED = (Fate.GONE, Fate.FREE, Fate.GOING)


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str
    is_due: bool = False
    """It may be deleted now."""
    dangles: bool = False
    """It points at something that the teardown deletes."""


@dataclass
class Ruling:
    """The verdicts on one zone. A record that has nothing to do with the cluster has none."""

    verdicts: dict[RecordSet, Verdict] = field(default_factory=dict)
    changes: list[list[RecordSet]] = field(default_factory=list)
    """What is due, in groups that must go at once: records, with the marks that they are the last to need."""


@dataclass(frozen=True)
class Rule:
    targets: Targets
    names: Collection[str]
    """The names that the cluster asked for."""
    no_owner: str = ""
    """Why no mark can be ours, if that is so."""
    denied: Collection[str] = ()
    """The ids of the records that we may not delete."""
    denial: str = ""

    def apply(self, records: Sequence[RecordSet], marks: Marks) -> Ruling:
        verdicts = {record: verdict for record in records if (verdict := self._judge(record, marks))}
        changes = _changes([record for record, verdict in verdicts.items() if verdict.is_due], marks)
        return Ruling(verdicts | dict(self._judge_marks(verdicts, marks)), changes)

    def _judge(self, record: RecordSet, marks: Marks) -> Verdict | None:
        fates = {target: self.targets.fate(target) for target in record.targets}
        if not fates or (set(fates.values()) == {Fate.FOREIGN} and record.name not in self.names):
            return None
        doomed = [target for target, fate in fates.items() if fate in DELETED]
        dangles = bool(doomed) or Fate.LOST in fates.values()
        if holds := next(filter(None, map(self.targets.why_it_holds, fates)), ""):
            also = f", and at {doomed[0]}, which is deleted" if doomed else ""
            return Verdict("keep", holds + also, dangles=dangles)
        at = f"it points at {', '.join(fates)}"
        if obstacle := self.no_owner or marks.why_not_ours(record) or (record.id in self.denied and self.denial):
            reason = f"{at}, which {'is' if doomed else 'may be'} deleted, but {obstacle}"
            return Verdict("keep", reason, dangles=dangles)
        if Fate.OPEN in fates.values():
            return Verdict("wait", f"{at}, and goes only if that does")
        if Fate.GOING in fates.values():
            return Verdict("delete", f"{at}, and waits for that to be deleted")
        return Verdict("delete", f"{at}, which is deleted, and its owner mark is the cluster's", is_due=True)

    def _judge_marks(self, verdicts: dict[RecordSet, Verdict], marks: Marks) -> Iterator[tuple[RecordSet, Verdict]]:
        going = {record for record, verdict in verdicts.items() if verdict.action != "keep"}
        meant = going | {record for record in verdicts if record.id in self.denied}
        for mark in marks.are_ours({mark for record in meant for mark in marks.beside(record)}):
            marked = sorted(marks.marked_by(mark), key=str)
            if staying := [record for record in marked if record not in going]:
                yield mark, Verdict("keep", f"it may be the owner mark of {staying[0]}, which stays")
            elif len(mark.values) > 1:
                yield mark, Verdict("keep", f"it holds other text besides the owner mark of {marked[0]}")
            else:
                is_open = any(verdicts[record].action == "wait" for record in marked)
                yield mark, Verdict("wait" if is_open else "delete", f"it is the owner mark of {marked[0]}")
        for mark in marks.are_ours({mark for name in self.names for mark in marks.under(name)}):
            if not marks.marked_by(mark):
                yield mark, Verdict("keep", "it is an owner mark whose record is gone, so no target shows whose it is")


def _changes(due: list[RecordSet], marks: Marks) -> list[list[RecordSet]]:
    groups: dict[RecordSet, set[RecordSet]] = {record: {record} for record in due}
    all_due = set(due)
    for mark in marks.are_ours({mark for record in due for mark in marks.beside(record)}):
        if marks.marked_by(mark) <= all_due and len(mark.values) == 1:
            joined = {mark}.union(*(groups[record] for record in marks.marked_by(mark)))
            groups |= dict.fromkeys(joined, joined)
    return [sorted(group, key=str) for group in {id(group): group for group in groups.values()}.values()]


def leading_to_ours(records: Sequence[RecordSet], ruling: Ruling, names: Collection[str]) -> dict[RecordSet, Verdict]:
    """Names the records that point at one of the cluster's names, in whichever zone. They are never deleted."""
    going = {record for record, verdict in ruling.verdicts.items() if verdict.action != "keep" and record.targets}
    ours = {*names, *(record.name for record in going)}
    resolving = {record.name for record in records if record.targets and record not in going}
    zones = {record.zone.name for record in records}
    found = {}
    for record in (each for each in records if each not in ruling.verdicts):
        if name := next((target for target in record.targets if target in ours), None):
            parts = name.split(".")
            parents = [".".join(parts[start:]) for start in range(len(parts))]
            answers = {name, *(f"*.{parent}" for parent in parents[1:])} & resolving
            is_lost = not answers and not zones.isdisjoint(parents)
            reason = f"it points at {name}, a name of the cluster's{' that has no record left' if is_lost else ''}"
            found[record] = Verdict("keep", reason, dangles=is_lost)
    return found
