"""Holds a teardown to a saved plan: nothing that holds data or serves may go unless the plan has it.

A run and its record carry only a short digest of each thing in the plan, so that a large plan fits into a note.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

from kube_teardown.errors import StalePlanError
from kube_teardown.findings import Finding
from kube_teardown.gate.rows import listed
from kube_teardown.report import Blocker, StepReport
from kube_teardown.targets import formats, notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes

MOST_THINGS = 5000
MOST_BLOCKERS = 200
_DIGEST_LENGTH = 5
_MARK = "1:"
REMEDY = (
    "To let it go, save a new plan with `teardown plan --out` and the same choices. Review that, and apply it with "
    "`teardown delete --plan`."
)


def packed(things: Iterable[str]) -> str:
    return _MARK + "".join(sorted(set(map(_digest, things))))


def _digest(thing: str) -> str:
    return base64.b85encode(hashlib.sha256(thing.encode(errors="backslashreplace")).digest()[:4]).decode()


@lru_cache(maxsize=16)
def _unpacked(text: str) -> frozenset[str]:
    """Text that is not a packed plan approves nothing."""
    starts = range(len(_MARK), len(text), _DIGEST_LENGTH) if text.startswith(_MARK) else ()
    return frozenset(text[start : start + _DIGEST_LENGTH] for start in starts)


def _things(finding: Finding) -> Iterator[str]:
    """Its title with what tells it from another of that name; and what it takes along, unless that is under way."""
    id = finding.obj.uid if finding.obj else finding.external_id
    yield (thing := str(finding) if id in ("", finding.name) else f"{finding} ({id})")
    if finding.takes and not (finding.obj and finding.obj.terminating):
        yield f"{thing} with {finding.takes}"


def _reach(cluster: Cluster) -> Iterator[str]:
    """Which cluster it is, and where the spec lets the teardown delete what comes and goes."""
    spec = cluster.spec
    yield from (f"the cluster whose kube-system has the UID {uid}" for uid in cluster.uids)
    if spec.machines:
        where = (spec.machines.namespace, spec.machines.cluster_name)
        yield f"the {spec.machines.type} machines {'/'.join(filter(None, where))}".rstrip()
    if spec.control_plane and cluster.deletes_control_plane:
        yield f"the {spec.control_plane.type} control plane"
    if spec.cloud:
        yield from (f"what the cloud has under the name {name}" for name in spec.cloud.cluster_names)
    if spec.cloud and not spec.cloud.cluster_names:  # No name selects there, so the reach is where it looks.
        for cloud, settings in spec.cloud.model_dump(by_alias=True, exclude_defaults=True).items():
            for key, value in settings.items():
                places = [value] if isinstance(value, str) else value
                yield from (f"what {cloud} has under {key} {place}" for place in places)


class Binding:
    def __init__(self, cluster: Cluster):
        self._cluster = cluster

    @property
    def _plans(self) -> frozenset[str]:
        """A plan that this run was given takes the place of the record's."""
        given = self._cluster.options.plan
        return frozenset([given]) if given else self._cluster.record.noted(notes.PLAN)

    @property
    def is_bound(self) -> bool:
        return bool(self._plans)

    def to_note(self) -> Notes:
        given = self._cluster.options.plan
        return {notes.PLAN: [given], **formats.needing(notes.PLAN)} if given else {}

    def check_reach(self, report: StepReport) -> None:
        if self.is_bound:
            self._check(dict.fromkeys(_reach(self._cluster)), report)

    def check_place(self, place: str, report: StepReport) -> None:
        """For where the cloud's credentials have led, which neither the target nor the spec need say."""
        if self.is_bound:
            self._check({f"what is in {place}": None}, report)

    def check(self, going: Iterable[Finding], report: StepReport) -> None:
        """Refuses if the plan lacks one of these, and names each in `report`."""
        if self.is_bound:
            self._check({thing: finding for finding in going for thing in _things(finding)}, report)

    def _check(self, things: dict[str, Finding | None], report: StepReport) -> None:
        approved = frozenset.intersection(*map(_unpacked, self._plans))
        if not (lacking := {thing: each for thing, each in things.items() if _digest(thing) not in approved}):
            return
        found = list({each.identity: each for each in lacking.values() if each}.values())
        changed = {each.identity for each in found if next(_things(each)) not in lacking}
        new = "it would go, and is new, was made again or was to stay when the plan was saved"
        elsewhere = "its record or its credentials reach further than they did in the plan"
        report.blockers = [
            each.blocker(f"{each.takes} would go with it, and not by the plan" if each.identity in changed else new)
            for each in found[:MOST_BLOCKERS]
        ] or [Blocker(kind="Cluster", name=str(self._cluster.target), reason=elsewhere)]
        report.blockers[0].remedy = REMEDY
        whose = "the plan" if self._cluster.options.plan else "the saved plan that this teardown began with"
        names = [f"{each} with {each.takes}" if each.identity in changed else str(each) for each in found]
        named = listed(names or lacking.keys())
        raise StalePlanError(f"{whose} is stale: it does not delete {named}")


class Draft(Binding):
    """For the look that makes a plan. It approves all that it is asked about, whatever plan the record has."""

    def __init__(self, cluster: Cluster):
        super().__init__(cluster)
        self.things: set[str] = set()

    @property
    def is_bound(self) -> bool:
        return True

    def _check(self, things: dict[str, Finding | None], report: StepReport) -> None:
        self.things |= things.keys()
