"""What stays kept when the way to its sign is lost: within a run, and through the record from one run to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kube_teardown.errors import RefusedError
from kube_teardown.keeping.contents import Contents
from kube_teardown.keeping.reasons import Reasons
from kube_teardown.kube.objects import Object
from kube_teardown.targets import notes, signs
from kube_teardown.targets.record import Record

MARK = 10
"""How many characters of a UID the record notes. Two that end alike are both kept."""
MOST_MARKS = notes.KEPT_OBJECTS.limit // (MARK + 1)


@dataclass(frozen=True)
class Memory:
    """What a run has worked out so far."""

    chosen: Reasons = field(default_factory=dict)
    """These stay kept, though the pod or owner that led to them goes."""
    retained: Reasons = field(default_factory=dict)
    """Their first reasons, which the `Retain` that we set would hide."""
    at_risk: frozenset[str] = frozenset()
    """For the record, before anything is written: the way from a sign to these may not outlast this run."""
    made_safe: set[tuple[str, str]] = field(default_factory=set)
    """The UID and resourceVersion of each unwatched copy whose safeguard is in place. All looks share this set."""


def marks(record: Record, at_risk: Iterable[Object]) -> frozenset[str]:
    """How the record notes these. Refuses if it cannot note them all."""
    found = frozenset(obj.uid[-MARK:] for obj in at_risk)
    if len(found | record.noted(notes.KEPT_OBJECTS)) > MOST_MARKS:
        raise RefusedError(
            f"more than {MOST_MARKS} objects are kept only by a sign on a pod or an owner that goes, which is more "
            f"than the record can note; put {signs.KEEP} on them, on their workload or on their namespace"
        )
    return found


def recalled(record: Record, contents: Contents) -> Iterator[tuple[Object, str]]:
    """What the record says is kept. That includes what a finished step left: the second look is for what is new."""
    if noted := record.noted(notes.KEPT_OBJECTS):
        reason = "keep stood on a pod or an owner of it earlier in this teardown"
        yield from ((obj, reason) for obj in contents.deletable if obj.uid[-MARK:] in noted)
    reason = "it was kept when its step ran"
    if not record.is_pending("load-balancers") and (names := record.noted(notes.KEPT_LOAD_BALANCERS)):
        yield from ((each, reason) for each in contents.exposed if f"{each.namespace}/{each.name}" in names)
    if not record.is_pending("volumes") and (disks := record.noted(notes.KEPT_DISKS)):
        yield from ((claim, reason) for v in contents.volumes if v.disk in disks and (claim := contents.claim_of(v)))
