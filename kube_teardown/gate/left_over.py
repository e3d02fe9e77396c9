"""What a teardown leaves that may bill, and that nobody chose to keep. The record carries it from run to run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from kube_teardown.findings import Finding
from kube_teardown.gate.rows import listed, price
from kube_teardown.gate.step import Step, Steps
from kube_teardown.report import LEFT_OVER_EXIT_CODE, Report, Resource
from kube_teardown.targets.notes import LEFT_OVER, OVERFLOW, Notes

ROOM = 1200
"""How many bytes of the note one step may take. What does not fit is only counted."""
_STORAGE = ("PersistentVolume", "Volume", "Disk", "VolumeSnapshot", "VolumeSnapshotContent", "Snapshot")
_FOR_GOOD = "-"
"""In place of a step: no look can find it again."""


class Entry(NamedTuple):
    step: str
    title: str
    id: str = ""
    amount: int = 1

    @classmethod
    def of(cls, step: str, resource: Resource) -> Self:
        return cls(step, str(resource), resource.external_id)

    @classmethod
    def read(cls, line: str) -> Self:
        step, title, id, amount, *_ = *line.split("\t"), "", "", ""
        return cls(step, title or "more", id, int(amount) if amount.isdecimal() else 1)

    @property
    def line(self) -> str:
        return "\t".join(" ".join(str(part).split()) for part in self)

    @property
    def key(self) -> str:
        """Equal for a volume and its disk, or a snapshot and the cloud's own."""
        is_storage = self.id and self.title.partition(" ")[0] in _STORAGE
        return self.id.rpartition("/")[2].lower() if is_storage else f"{self.title} {self.id}"

    def __str__(self) -> str:
        return f"{self.title} ({self.id})" if self.id and self.id not in self.title else self.title


def note(step: Step, found: list[Finding]) -> None:
    """Writes down what the step leaves, in place of what an earlier look found."""
    _write(step, step.name, [each for each in found if each.left_over and each.is_row])


def note_unreached(step: Step, found: list[Finding]) -> None:
    """The same for what the step would delete if it could still run. Those have no rows, so they are noted apart."""
    _write(step, f"after {step.name}", found)


def _write(step: Step, heading: str, found: list[Finding]) -> None:
    entries = sorted(Entry.of(heading, each.resource()) for each in found)
    lines, room = set(), ROOM
    for number, entry in enumerate(entries):
        if (room := room - len(entry.line.encode())) < 0:
            if rest := len({each.key for each in entries[number:]} - {each.key for each in entries[:number]}):
                lines.add(Entry(heading, f"{rest} more of {step.name}", amount=rest).line)
            break
        lines.add(entry.line)
    earlier = {line for line in step.record.noted(LEFT_OVER) if Entry.read(line).step == heading}
    standing = _unseen(earlier - lines, step)
    step.rows.carried |= standing
    step.record.note({LEFT_OVER: lines})
    step.record.forget({LEFT_OVER: earlier - lines - standing})


def _unseen(lines: set[str], step: Step) -> set[str]:
    """The lines that may be about kinds which the step could not read."""
    kinds, seen = step.unseen_kinds(), {str(each) for each in step.report.resources}
    titles = {line: title for line in lines if (title := Entry.read(line).title) not in seen}
    found = {line for line, title in titles.items() if title.partition(" ")[0] in kinds or "" in kinds}
    return found and found | {line for line, title in titles.items() if title.endswith(f" more of {step.name}")}


def for_good(found: Iterable[Finding]) -> Notes:
    """The note for resources that outlast their objects. It must be written before those go."""
    return {LEFT_OVER: [Entry.of(_FOR_GOOD, each.resource()).line for each in found if each.left_over]}


def add_up(steps: Steps, report: Report) -> list[Entry]:
    """Counts and prices it in the report, names there what only earlier runs saw, and returns all of it."""
    price((step.rows for step in steps), report)
    rows = [(Entry.of(step.name, row), row) for step in steps for row in list(step.report.resources)]
    deleted = {entry.key for entry, row in rows if row.action == "delete"}
    # A disk has a row as a volume and one in the cloud. The first knows whether the user kept it.
    first = {entry.key: (entry, row) for entry, row in reversed(rows) if row.action == "keep"}
    seen = {key: entry for key, (entry, row) in first.items() if row.left_over and key not in deleted}
    settled = {*seen, *deleted}
    earlier = sorted({each.key: each for each in _noted(steps) if each.key not in settled}.values())
    if earlier:
        report.not_checked.append(f"what an earlier run left, which may bill: {', '.join(map(str, earlier))}")
    found = sorted([*seen.values(), *earlier])
    report.left_over = sum(each.amount for each in found)
    return found


def _noted(steps: Steps) -> Iterator[Entry]:
    looked = {step.name: step.rows.carried for step in steps if step.rows.has_looked}
    for line in sorted(steps.cluster.record.noted(LEFT_OVER)):
        entry = Entry(_FOR_GOOD, "more than the record could note") if line == OVERFLOW else Entry.read(line)
        if entry.step not in looked or line in looked[entry.step]:
            yield entry


def be_strict(report: Report, found: list[Entry]) -> None:
    if found:
        report.exit_code, report.cause = LEFT_OVER_EXIT_CODE, "left-over"
        report.message = f"--strict, and nobody chose to keep {listed([*map(str, found)])}"
