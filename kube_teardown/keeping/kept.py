"""What is kept at one moment, and what that makes of a step's findings. No step decides this for itself."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from kube_teardown import findings
from kube_teardown.errors import RefusedError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.keeping import memory, storage
from kube_teardown.keeping.contents import Contents
from kube_teardown.keeping.memory import Memory
from kube_teardown.keeping.owners import Owners
from kube_teardown.keeping.reasons import Closure, Reasons, spread
from kube_teardown.keeping.retained import objections
from kube_teardown.keeping.storage import Servers
from kube_teardown.keeping.ties import Ties
from kube_teardown.kube.api import Body
from kube_teardown.kube.core import Claim, Node, Pod, Snapshot, Volume
from kube_teardown.kube.objects import Object, Reference
from kube_teardown.lazy import asked_once
from kube_teardown.machines.lookup import is_of_machines
from kube_teardown.targets import signs
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.signs import refuse_if_protected, refuse_if_signed

RETAIN = {"persistentVolumeReclaimPolicy": "Retain"}
LEAVE_STORAGE = {"storage": {"managementState": "Unmanaged"}}
UNKNOWN_SERVER = "we cannot tell whether its server keeps the data on the cluster's own machines"
NOT_ASKED = "--delete-external-resources was not given"
TOO_LATE = "it was being deleted already, so it is too late to keep it"


@dataclass
class Safeguard:
    """One write that keeps an object from going along with what is deleted, or from taking something along."""

    obj: Object
    verbs: list[str] = field(default_factory=list)
    spec: Body | None = None
    cut: list[Reference] = field(default_factory=list)
    signs: bool = False
    """Whether it sets `keep` too, so that --delete-retained never takes our `Retain` for a chart's."""

    def patch(self, current: Object) -> Body:
        metadata = findings.without_owners(current, self.cut)["metadata"] if self.cut else {}
        metadata |= {"annotations": {signs.KEEP: "true"}} if self.signs else {}
        return {key: value for key, value in (("spec", self.spec), ("metadata", metadata)) if value}


class Kept:
    def __init__(
        self,
        cluster: Cluster,
        contents: Contents,
        doomed_nodes: Callable[[], list[Node]],
        spared: Mapping[str, str] | None,
        earlier: Memory,
    ):
        """Refuses where a sign cannot be obeyed. `spared` has the cloud's reasons, by disk or address, if any."""
        self._cluster, self.contents, self._doomed_nodes = cluster, contents, cache(doomed_nodes)
        self.servers = Servers(contents)
        self.signed = [obj for obj in contents.objects.values() if signs.is_signed(obj)]
        for obj in self.signed:
            (refuse_if_signed if obj is contents.namespaces.get("kube-system") else refuse_if_protected)(obj)
        self.ties = Ties(contents)
        closure = Closure(contents, self.servers, self.ties)
        recalled = list(memory.recalled(cluster.record, contents))
        choose = partial(closure.chosen, self.signed, cluster.kept_steps, spared or {}, recalled)
        chosen_now = choose(lambda *_: True)
        self.chosen = earlier.chosen | chosen_now
        snapshots = {snapshot.uid: "snapshots are kept" for snapshot in contents.snapshots}
        self._objections = objections(cluster.record, contents, closure.retained)
        self.only_retained = {uid for uid, cause in self._objections.items() if not (cause or uid in self.chosen)}
        """The UIDs of the volumes that --delete-retained deletes."""
        # Only the cloud can tell that another cluster uses a disk. If it did not answer, `cloud` deletes those later.
        may_release = cluster.deletes_retained and not (cluster.spec.cloud and spared is None)
        found = closure.retained(self.only_retained if may_release else ())
        retained = {uid: earlier.retained.get(uid, reason) for uid, reason in found.items()}
        self._reasons = snapshots | retained | self.chosen
        self._reasons = self._externals_left() | self._reasons
        self.safeguards: dict[str, Safeguard] = {}
        self._make_safe()
        fleeting = chosen_now.keys() - choose(self._will_last).keys()
        at_risk = (obj for obj in contents.deletable if obj.uid in fleeting and self.keeps(obj))
        marks = earlier.at_risk | memory.marks(cluster.record, at_risk)
        self.memory = Memory(self.chosen, retained, marks, earlier.made_safe)

    def keeps(self, obj: Object) -> bool:
        """Whether it stays. A volume that is being deleted still counts: its disk can be saved."""
        return obj.uid in self._reasons and (isinstance(obj, Volume) or not self._is_going(obj))

    def _is_going(self, obj: Object) -> bool:
        return self.contents.is_going(obj) or self.ties.is_forfeit(obj.uid)

    def is_left_over(self, obj: Object) -> bool:
        """Whether a kept object stands for something that may bill, and that nobody chose to keep."""
        if isinstance(obj, Volume):
            may_bill = bool(obj.disk) and not storage.lies_on_nodes(obj)
        else:
            may_bill = isinstance(obj, Snapshot) or self.ties.stands_for_something(obj)
        return may_bill and obj.uid not in self.chosen

    def _externals_left(self) -> Reasons:
        """The operators' objects that stay. One whose policy leaves its resource may still go with its wrapper."""
        contents, ties = self.contents, self.ties
        ours = [each for each in contents.externals.values() if each.operator.deletes]
        if not self._cluster.deletes_external_resources:
            return {each.obj.uid: each.spared or each.retained or NOT_ASKED for each in ours}
        seeds = [(each.obj, each.spared) for each in contents.externals.values() if each.spared]
        seeds += ((each.obj, each.retained) for each in ours if each.retained and not ties.may_go_along(each))
        seeds += ((contents.objects[uid], reason) for uid, reason in self._reasons.items() if uid in contents.objects)
        needed = spread(seeds, ties.needed)
        return {each.obj.uid: needed[each.obj.uid] for each in ours if each.obj.uid in needed}

    def is_too_late_for(self, obj: Object) -> bool:
        return obj.uid in self.chosen and not self.keeps(obj)

    def applied(self, finding: Finding) -> Finding:
        """Turns a step's finding into `keep` if it is kept, and adds its safeguard."""
        api, obj = finding.api, finding.obj
        if not api or not obj:
            return finding
        if finding.kind != "Pod" and self.keeps(obj):
            if finding.action != "keep":
                finding = replace(findings.keep(api, obj, ""), external_id=finding.external_id)
            finding.reason, finding.left_over = self._reason(obj), self.is_left_over(obj)
        elif self.is_too_late_for(obj) and finding.kind != "Pod":
            finding.reason = f"{TOO_LATE} ({self.chosen[obj.uid]})"
        if finding.action == "delete" and finding.act:
            along = self._owners.taken_along(obj)
            finding.act = partial(api.delete_unless, obj, partial(_has_new_sign, obj), orphan=bool(along))
            if along:
                fate = "is kept" if self.keeps(along) else "goes later"
                finding.reason = _joined(finding.reason, f"what it owns is orphaned, since {along} {fate}")
        return self._guarded(finding)

    def remaining(self, found: list[Finding], listed: bool) -> Iterator[Finding]:
        """The safeguards that are not among a step's findings. No step deletes anything until all are in place."""
        covered = {finding.identity for finding in found} if self.safeguards else set()
        for uid, safeguard in self.safeguards.items():
            if uid not in covered and self._is_due(safeguard):
                finding = findings.keep(self._cluster.workload, safeguard.obj, self._reasons.get(uid, ""))
                finding.listed = listed
                yield self._guarded(finding)

    def _will_last(self, one: Object | None, other: Object) -> bool:
        """Whether a later run could follow this link too.

        A pod, an object that is going or a cut reference is lost. So may be any owner that stands between the two.
        """
        if isinstance(other, Pod) or self._is_going(other):
            return False
        return not one or not (self._cuts(one, other) or self._cuts(other, one) or self.ties.is_far_above(other, one))

    def _cuts(self, dependent: Object, owner: Object) -> bool:
        safeguard = self.safeguards.get(dependent.uid)
        return bool(safeguard and any(ref.uid == owner.uid for ref in safeguard.cut))

    def _guarded(self, finding: Finding) -> Finding:
        if (safeguard := self.safeguards.get(finding.identity)) and self._is_due(safeguard):
            finding.patched(", and ".join(safeguard.verbs), safeguard.patch(safeguard.obj))
            finding.act = partial(self._write, safeguard)
            finding.stage, finding.reason = MAKE_SAFE, _joined(finding.reason, f"first: {finding.verb}")
        return finding

    def _is_due(self, safeguard: Safeguard) -> bool:
        return (safeguard.obj.uid, safeguard.obj.metadata.resource_version) not in self.memory.made_safe

    def _write(self, safeguard: Safeguard) -> None:
        """Operators' objects are watched only if they are to be deleted. Otherwise the server's answer must do."""
        obj = safeguard.obj
        written = self._cluster.workload.edit(obj, safeguard.patch)
        if obj.uid in self.contents.externals and not self._cluster.deletes_external_resources:
            owners = {ref.uid for ref in written.metadata.owner_references} if written else set()
            if owners.isdisjoint(ref.uid for ref in safeguard.cut):
                self.memory.made_safe.add((obj.uid, obj.metadata.resource_version))

    def _reason(self, obj: Object) -> str:
        reason = self._reasons[obj.uid]
        if not isinstance(obj, Volume):
            return reason
        if storage.lies_on_nodes(obj):
            return f"{reason}; its data lies on a machine, and lasts only as long as that does"
        reason = f"{reason} (disk {obj.disk})" if obj.disk else reason
        if self._cluster.deletes_retained and obj.uid not in self.chosen and (cause := self._objections.get(obj.uid)):
            reason += f"; --delete-retained leaves it: {cause}"
        is_unknown = storage.may_be_served(obj) and not self.servers.pods(obj) and self._doomed_nodes()
        return f"{reason}; {UNKNOWN_SERVER}" if is_unknown else reason

    def _make_safe(self) -> None:
        contents = self.contents
        for obj in (contents.objects[uid] for uid in self._reasons if uid in contents.objects):
            if isinstance(obj, Volume):
                self._refuse_if_on_a_doomed_machine(obj)
                if obj.spec.persistent_volume_reclaim_policy != "Retain":
                    safeguard = self._add(obj, "set to Retain")
                    safeguard.spec, safeguard.signs = RETAIN, obj.uid in self.chosen
            cut = self._owners.to_cut(obj) if self._must_outlast_its_owners(obj) else []
            # With a turn, preflight has cut these. Without one, nobody asked for more than that the disk stays.
            if cut and not (isinstance(obj, Claim) and self._is_kept_without_a_turn):
                self._add(obj, findings.cutting(cut)).cut = cut
        # The controllers need requests until the first steps are done. A volume that goes as `Retain` leaves its disk.
        for obj in (*contents.requests, *(each for each in contents.volumes if each.uid in self.only_retained)):
            is_waiting = obj.metadata.owner_references and not (self.keeps(obj) or contents.is_going(obj))
            if is_waiting and (cut := self._owners.to_cut(obj, for_good=False)):
                self._add(obj, findings.cutting(cut)).cut = cut
        for config in contents.configs:
            claim = contents.claims_by_name.get(config.claim) if config.claim else None
            if claim and self.keeps(claim) and not config.leaves_storage and not self.keeps(config):
                self._add(config, f"set its storage to Unmanaged, or its operator deletes {claim}").spec = LEAVE_STORAGE

    def _add(self, obj: Object, verb: str) -> Safeguard:
        safeguard = self.safeguards.setdefault(obj.uid, Safeguard(obj))
        safeguard.verbs.append(verb)
        return safeguard

    def _must_outlast_its_owners(self, obj: Object) -> bool:
        """Whether a kept object's owner references need a look. A pod's do not: its sign keeps only its claims."""
        if not obj.metadata.owner_references or not self.keeps(obj) or obj.type.name == "Pod":
            return False
        externals = self.contents.externals
        # Operators' objects above it are kept with it. If someone else has deleted one, we do not step in.
        is_among_its_kind = {obj.uid, *(ref.uid for ref in obj.metadata.owner_references)} <= externals.keys()
        return obj.uid in self.chosen or not is_among_its_kind

    @property
    def _is_kept_without_a_turn(self) -> bool:
        """Whether all volumes are kept, and their step is over or was never to run."""
        return self._cluster.keeps("volumes") and not self._cluster.record.is_pending("volumes")

    def _refuse_if_on_a_doomed_machine(self, volume: Volume) -> None:
        if volume.uid not in self.chosen or self._is_kept_without_a_turn:
            return
        if not volume.spec.claim_ref and not signs.keep_sign(volume):  # Nothing has written to it.
            return
        if places := volume.places if storage.may_be_served(volume) or storage.lies_on_nodes(volume) else set():
            nodes = [self._doomed_by_name[place] for place in sorted(places) if place in self._doomed_by_name]
            where = str(nodes[0]) if len(nodes) == len(places) else ""
        else:
            where = "the Nodes" if storage.lies_on_nodes(volume) and self._doomed_nodes() else ""
        if where:
            raise RefusedError(
                f"{volume} is to be kept ({self.chosen[volume.uid]}), but its data lies on {where}, which the teardown "
                "deletes; copy the data elsewhere, and then delete that volume with its claim, or stop keeping it"
            )

    @asked_once
    def _doomed_by_name(self) -> dict[str, Node]:
        nodes = self._doomed_nodes()
        return {name: n for n in nodes for name in (n.name, n.labels.get("kubernetes.io/hostname", n.name))}

    @cached_property
    def _owners(self) -> Owners:
        contents = self.contents
        doomed = {obj.uid for obj in contents.deletable if not self.keeps(obj)}
        users = {pod.uid for pod in contents.pods if any(claim.uid in doomed for claim in contents.claims_of(pod))}
        reclaimed = {volume.uid for volume in contents.volumes if not self.keeps(volume)}
        following = users | reclaimed | set(filter(self.ties.has_parent, doomed))
        doomed_nodes = self._doomed_nodes  # Through `self`, a circle would keep each look in memory until a collection.

        def goes(ref: Reference) -> bool:
            on_machines = (ref.group, ref.kind) in (("", "Pod"), ("", "Node")) or is_of_machines(
                ref.group, in_workload=True
            )
            return ref.uid in following or (on_machines and bool(doomed_nodes()))

        return Owners(contents, doomed, goes)


def _has_new_sign(seen: Object, current: Object) -> bool:
    return signs.is_signed(current) and not signs.is_signed(seen)


def _joined(*clauses: str) -> str:
    return "; ".join(filter(None, clauses))
