"""Names what operators own outside the cluster. On request it deletes that, while those operators still run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.gate import left_over
from kube_teardown.gate.rows import MOST_NAMED, listed
from kube_teardown.gate.step import Steps
from kube_teardown.keeping.externals import EVERY_CUSTOM_KIND
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ApiError, ForbiddenError
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.operators import survey
from kube_teardown.operators.operator import External, Key
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.steps.target_groups import TargetGroups
from kube_teardown.targets import fence, notes, signs
from kube_teardown.targets.notes import Notes

CHECK = "what custom objects own outside the cluster"
OPTION = "--delete-external-resources"


class ExternalResources(InClusterStep):
    kinds = (EVERY_CUSTOM_KIND,)

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._groups = TargetGroups(self.cluster)
        self._outlived: set[str] = set()
        """The UIDs of objects that go, and leave their resources."""
        self._unchecked: list[str] = []
        self._bound: list[str] = []

    @property
    def is_repeated(self) -> bool:
        """It needs no finalizer for that: whatever it leaves, it left on purpose."""
        record = self.record
        is_finished = not self.is_pending and self.name in record.noted(notes.FINISHED_STEPS)
        return is_finished and not record.is_deleting_nodes

    def needs(self) -> Iterator[Need]:
        if self.cluster.deletes_external_resources:
            kept = self.keeper.look()
            going = (
                each.obj for each in kept.contents.externals.values() if each.operator.deletes and not each.retained
            )
            kinds = {obj.type for obj in going if not kept.keeps(obj)}
            yield from (Need(self.cluster.workload, kind, f"{READ} get delete") for kind in kinds)
            yield from (
                Need(self.cluster.workload, kind, READ) for kind in islice(kept.contents.unsurveyed, MOST_NAMED)
            )

    def fenced(self) -> Iterable[Kind[Any]]:
        if not self.cluster.deletes_external_resources:
            return ()
        return [
            fence.Partly(kind.name, kind.group, kind.plural, kind.model, admitted=cel)
            if (cel := its.admitted)
            else kind
            for kind, its in survey.claimed(self.cluster.workload).items()
            if its.is_fenced(kind)
        ]

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        contents = kept.contents
        for error in contents.unsurveyed.values():  # One of those may be kept, and be a part of what we can see.
            raise error.with_traceback(None)
        self._unchecked = _unread(self.keeper.unread_kinds)
        self._bound = [each.id.rpartition("/")[2] for each in contents.externals.values() if each.is_binding]
        snapshots, held = set(map(Key.of, contents.snapshots)), _held_back(contents.externals.values(), kept)
        other = next((each.obj for each in contents.externals.values() if each.is_cluster), None)
        # What is under way comes first, so that it is the first to be explained.
        for external in sorted(contents.externals.values(), key=lambda each: not each.obj.terminating):
            if snapshots.isdisjoint(external.needed_by):  # `volumes` lists those, with this one's handle.
                finding = self._left(external, kept) or self._deleting(external, kept, held)
                finding.external_id = finding.takes = external.id
                if other and finding.act:  # It has come since `preflight`.
                    finding.act, finding.problem = None, f"nothing is deleted while this cluster manages {other}"
                yield finding

    def _left(self, external: External, kept: Kept) -> Finding | None:
        obj, deletes = external.obj, self.cluster.deletes_external_resources
        if external.is_cluster or not external.operator.deletes or kept.keeps(obj):
            reason = external.spared
        elif external.retained:
            self._outlived.add(obj.uid)
            reason = f"{external.retained}, so the object goes and its resource stays"
        elif not deletes:
            reason = f"someone else is deleting it, and without {OPTION} it is not awaited"
        elif others := self._groups.strangers_in(external):
            reason = f"deleting it would take others' targets out of its group: {listed(others)}"
        else:
            return None
        finding = findings.keep(self.cluster.workload, obj, reason)
        finding.left_over = kept.is_left_over(obj)
        if external.is_cluster and deletes:
            finding.veto = f"{survey.ANOTHER_CLUSTER}, which {OPTION} never deletes and might harm"
            finding.remedy = f"Delete that cluster first, or move it to another manager. Or leave {OPTION} out."
        return finding

    def _deleting(self, external: External, kept: Kept, held: Collection[str]) -> Finding:
        api, obj = self.cluster.workload, external.obj
        finding = findings.delete(api, obj, f"{external.operator.name} deletes what it owns")
        if obstacle := external.obstacle:
            finding.veto, finding.is_protected = obstacle.cause, obstacle.is_protection
            finding.remedy = (
                f"If it should go: {api.command(obstacle.on, *obstacle.lifting)}\n"
                f"If it should stay: {api.command(obj, 'annotate', '--overwrite', f'{signs.KEEP}=true')}"
            )
        elif obj.uid in held:
            finding.act, finding.reason = None, "a part of it is protected or paused"
        elif external.held_by and not obj.terminating:
            finding = findings.wait(api, obj, f"it is deleted once {external.held_by} has gone with its user")
        elif wrappers := kept.ties.wrappers(external):
            finding.act, finding.reason = None, f"it goes with {wrappers[0].obj}, or after it"
        if doubt := external.doubt or self._groups.doubt(external):
            self._unchecked.append(doubt)
        return finding

    def to_note(self, found: list[Finding]) -> Notes:
        lasting = left_over.for_good(each for each in found if each.identity in self._outlived)
        chosen = [each.external_id for each in found if each.action == "keep" and not each.left_over]
        seen = {notes.NOT_CHECKED: self._unchecked, notes.BOUND_GROUPS: self._bound if self.cluster.spec.cloud else []}
        return notes.merged([seen, {notes.KEPT_OUTSIDE: [*filter(None, chosen)]}, lasting, self.begun(found)])

    def to_forget(self, found: list[Finding]) -> Notes:
        """A sign may have come or gone since an earlier run."""
        chosen = (replace(each, left_over=True) for each in found if each.action == "keep" and not each.left_over)
        others = [each.external_id for each in found if each.action != "keep" or each.left_over]
        return {notes.KEPT_OUTSIDE: others, **left_over.for_good(chosen)}

    def not_checked(self, reported: Collection[str]) -> Iterator[str]:
        unread = _unread(self.keeper.unread_kinds)  # A look after `nodes` has begun does not note these.
        yield from (line for line in unread if line not in self.record.noted(notes.NOT_CHECKED))
        unseen = self.record.noted(notes.KEPT_OUTSIDE) - set(reported)
        if (unread or not self.rows.has_looked) and (ids := sorted(unseen - {notes.OVERFLOW})):
            more = ", and more than the record could note" if notes.OVERFLOW in unseen else ""
            yield f"what operators own that an earlier run kept, and this one did not see: {', '.join(ids)}{more}"

    def conclude(self, found: list[Finding]) -> None:
        """Drops the rows of what was only named, and has gone by itself: with its Service, say."""
        self.rows.drop_kept(but={*self._outlived, *(finding.identity for finding in found)})

    def unseen_kinds(self) -> Collection[str]:
        return {kind.name for kind in self.keeper.unread_kinds}

    def existing(self, but: Api | None) -> dict[str, bool]:
        return {uid: is_there for uid, is_there in super().existing(but).items() if uid not in self._outlived}


def _held_back(externals: Iterable[External], kept: Kept) -> set[str]:
    """The UIDs of the wrappers whose deletion would reach something protected or paused."""
    held: set[str] = set()
    queue = [each for each in externals if each.obstacle]
    while queue:
        above = [each for each in kept.ties.wrappers(queue.pop()) if each.obj.uid not in held]
        held |= {each.obj.uid for each in above}
        queue += above
    return held


def _unread(kinds: dict[Kind[Any], ApiError]) -> list[str]:
    """One line for what is denied, and one for what did not answer."""
    by_cause: dict[str, set[str]] = defaultdict(set)
    for kind, error in kinds.items():
        is_denied = isinstance(error, ForbiddenError)
        by_cause["not allowed to list" if is_denied else "the server could not list"].add(kind.resource)
    return [f"{CHECK}: {cause} {listed(resources)}" for cause, resources in by_cause.items()]
