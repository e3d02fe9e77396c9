"""Claims go while their driver still runs. Volumes are left to the driver: deleting one can orphan its disk."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from kube_teardown import durations, findings
from kube_teardown.controllers import cleans_up
from kube_teardown.diagnosis import webhooks
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Steps
from kube_teardown.keeping.kept import TOO_LATE, UNKNOWN_SERVER, Kept
from kube_teardown.keeping.storage import left_by_driver, lies_on_nodes
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import CLAIMS, NODES, PODS, SNAPSHOTS, VOLUMES, Claim, Node, Pod, Volume
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.operators.operator import Key
from kube_teardown.steps import volume_order
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.steps.volume_order import CONTROLLERS_OWN
from kube_teardown.targets import formats, notes
from kube_teardown.targets.notes import Notes

LATE_DISK_SECONDS = 30
PROVISIONER_ANNOTATIONS = {
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
}
RECLAIM_FINALIZERS = {"external-provisioner.volume.kubernetes.io/finalizer", "kubernetes.io/pv-controller"}
RECLAIM = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
ABANDONED = "it was deleted before its claim and has no finalizer of its driver, which therefore leaves the disk"


class Volumes(InClusterStep):
    kinds = (CLAIMS, VOLUMES)

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._since: dict[str, float] = {}
        self._arrived = set() if self.is_pending else set(self.record.noted(notes.PENDING_CLAIMS))
        self._only_retained: Collection[str] = ()
        self._were_pending: Collection[str] = ()
        self._early: dict[str, str] = {}
        """By UID, the disks of volumes that were deleted before their claims. A driver may leave those."""

    def needs(self) -> Iterator[Need]:
        workload = self.cluster.workload
        yield Need(workload, VOLUMES, f"{READ} get patch")
        yield Need(workload, SNAPSHOTS, READ)
        if self.cluster.keeps(self.name):
            yield Need(workload, CLAIMS, READ)
        else:
            yield from (Need(workload, kind, f"{READ} get delete") for kind in (CLAIMS, PODS))

    def fenced(self) -> list[Kind[Claim]]:
        """Fences claims, but not volumes: a disk that was being made must still show itself."""
        return [] if self.cluster.keeps(self.name) else [CLAIMS]

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        workload, contents = self.cluster.workload, kept.contents
        users = list(_users(kept))
        hooks = webhooks.backends(workload, view) if users else set()
        serving = [service for service in contents.services if (service.namespace, service.name) in hooks]
        needed = {pod.uid for pod, _ in users if cleans_up(pod) or any(map(pod.is_behind, serving))}
        stages = volume_order.stages(kept, [claim for pod, used in users if pod.uid in needed for claim in used])
        disks = {claim.uid: volume.disk for volume in contents.volumes if (claim := contents.claim_of(volume))}
        for claim in contents.claims:
            finding = findings.delete(workload, claim, stage=stages[claim.uid])
            finding.external_id = disks.get(claim.uid, "")
            yield finding
        for pod, used in users:
            yield self._pod(pod, used, min(stages[claim.uid] for claim in used), pod.uid in needed)
        self._only_retained, self._were_pending = kept.only_retained, self.record.noted(notes.PENDING_CLAIMS)
        yield from (self._volume(volume, stages[volume.uid], view) for volume in contents.volumes)
        yield from self._late_disks(contents.claims, contents.volumes)
        handles = {key: each.id for each in contents.externals.values() for key in each.needed_by}
        for snapshot in contents.snapshots:
            finding = findings.keep(workload, snapshot, "snapshots are kept")
            finding.external_id = handles.get(Key.of(snapshot), "")
            yield finding

    def _volume(self, volume: Volume, stage: int, view: View) -> Finding:
        """As it is if it goes. The keeper has the last word."""
        api, is_free = self.cluster.workload, volume.status.phase in ("Released", "Failed")
        reason = "its driver deletes it, " + ("but may leave its data" if left_by_driver(volume) else "with its disk")
        reason = ABANDONED if _is_abandoned(volume) else reason
        finding = findings.wait(api, volume, reason, stage)
        # One that arrives after we have deleted its Pending claim was never used.
        finding.comes_and_goes = volume.claim_uid in self._were_pending
        if is_free and (place := _lost_place(volume, lambda: view.list(api, NODES))):
            finding.given_up, finding.reason = True, f"its data lay on the Node {place}, which is gone"
        elif volume.uid in self._only_retained:
            finding.reason = f"--delete-retained sets it to Delete once its claim is gone, and {reason}"
            finding.patched("set to Delete", RECLAIM)
            # Guarded by the resourceVersion, so that a new `keep` stops it.
            finding.act = partial(api.patch, volume, RECLAIM, locked=True) if is_free else None
        return finding

    def _pod(self, pod: Pod, used: list[Claim], stage: int, is_needed: bool) -> Finding:
        finding = findings.delete(self.cluster.workload, pod, f"it uses the claim {used[0].name}", stage)
        if not any(claim.terminating for claim in used):
            finding.act = None  # Only a terminating claim keeps its replacement from being scheduled.
        elif stage >= CONTROLLERS_OWN and self.record.is_pending("load-balancers") and is_needed:
            finding.act, finding.problem = None, "it runs a controller that load-balancers may still need"
        return finding

    def _late_disks(self, claims: list[Claim], volumes: list[Volume]) -> Iterator[Finding]:
        """Waits for the disks of pending claims. A disk that was being made still arrives after its claim has gone."""
        if not (pending := self.record.noted(notes.PENDING_CLAIMS) - {notes.OVERFLOW}):
            return
        self._arrived |= pending & {volume.claim_uid for volume in volumes}
        limit = min(LATE_DISK_SECONDS, durations.parse(self.cluster.options.confirm_timeout))
        for uid in sorted(pending - self._arrived - {claim.uid for claim in claims}):
            reason = f"its claim was Pending, so it is awaited for {limit}s in case it still arrives"
            finding = Finding(VOLUMES.name, f"pvc-{uid}", "wait", reason=reason, is_timed=True)
            if self.ctx.now() - self._since.setdefault(uid, self.ctx.now()) > limit:
                finding.given_up, finding.reason = (
                    True,
                    f"its claim was Pending, and it did not arrive in {limit}s",
                )
            yield finding

    def to_note(self, found: list[Finding]) -> Notes:
        volumes = [(f.obj, f.action) for f in found if isinstance(f.obj, Volume) and f.obj.disk]
        pending = [f for f in found if isinstance(f.obj, Claim) and _is_being_provisioned(f.obj)]
        # The disk of a kept claim may arrive after our last look at the cluster. Its tags name its volume.
        coming = [f"pvc-{f.identity}" for f in pending if f.action == "keep" or f.reason.startswith(TOO_LATE)]
        unchecked = [f"{finding}: {finding.reason}" for finding in found if finding.given_up]
        unchecked += filter(None, (left_by_driver(volume) for volume, action in volumes if action != "keep"))
        if not self.cluster.spec.cloud:
            unchecked += (
                f"{volume}: {ABANDONED} {volume.disk}".rstrip()
                for volume in (f.obj for f in found if f.action != "keep")
                if isinstance(volume, Volume) and _is_abandoned(volume)
            )
        if any(UNKNOWN_SERVER in finding.reason for finding in found):
            unchecked.append("whether each kept volume's data outlasts the machines: the server of some is not known")
        is_over = not any(finding.outstanding for finding in found)
        return {
            notes.DOOMED_DISKS: [volume.disk for volume, action in volumes if action != "keep"],
            notes.KEPT_DISKS: [*coming, *(volume.disk for volume, action in volumes if action == "keep")],
            notes.RETAINED_DISKS: [notes.digest(v.disk) for v, action in volumes if self._is_retained(v, action)],
            notes.LEAKED_DISKS: [
                *self._leaked([volume for volume, _ in volumes]),
                *([notes.ALL_SEEN] if is_over else []),
            ],
            notes.PENDING_CLAIMS: [finding.identity for finding in pending if finding.action == "delete"],
            notes.NOT_CHECKED: unchecked,
            **self.begun(found),
            **(formats.needing(notes.LEAKED_DISKS) if is_over and self._may_be_rescued() else {}),
        }

    def to_forget(self, found: list[Finding]) -> Notes:
        """A `Retain` disk that an earlier run kept may since have got `keep`, or --delete-retained."""
        volumes = [(f.obj, f.action) for f in found if isinstance(f.obj, Volume) and f.obj.disk]
        released = [v.disk for v, action in volumes if action != "keep" and v.uid in self._only_retained]
        others = [notes.digest(v.disk) for v, action in volumes if not self._is_retained(v, action)]
        return {notes.KEPT_DISKS: released, notes.RETAINED_DISKS: others}

    def _is_retained(self, volume: Volume, action: str) -> bool:
        return action == "keep" and volume.uid in self._only_retained

    def _may_be_rescued(self) -> bool:
        """Whether `cloud` must spare a doomed disk if that is still there. The first release would delete it."""
        leaked = self.record.noted(notes.LEAKED_DISKS) | set(self._early.values())
        return bool(self.cluster.spec.cloud and self.record.noted(notes.DOOMED_DISKS) - leaked)

    def _leaked(self, volumes: list[Volume]) -> list[str]:
        """The disks whose volumes this run saw go before their claims. One that went between runs may be rescued."""
        self._early |= {v.uid: v.disk for v in volumes if v.terminating and v.status.phase == "Bound"}
        present = {volume.uid for volume in volumes}
        return [disk for uid, disk in self._early.items() if uid not in present]


def _is_abandoned(volume: Volume) -> bool:
    return volume.terminating and volume.status.phase == "Bound" and RECLAIM_FINALIZERS.isdisjoint(volume.finalizers)


def _lost_place(volume: Volume, nodes: Callable[[], list[Node]]) -> str:
    """The Node that held the volume's data, if that is gone. Its provisioner would wait for it for ever."""
    if not (lies_on_nodes(volume) and volume.places):
        return ""
    is_there = any(not volume.places.isdisjoint({node.name, *node.labels.values()}) for node in nodes())
    return "" if is_there else min(volume.places)


def _is_being_provisioned(claim: Claim) -> bool:
    return not claim.spec.volume_name and not PROVISIONER_ANNOTATIONS.isdisjoint(claim.annotations)


def _users(kept: Kept) -> Iterator[tuple[Pod, list[Claim]]]:
    """The pods that hold claims which go. An unscheduled pod counts only if it would get its own made again."""
    for pod in kept.contents.pods:
        used = [claim for claim in kept.contents.claims_of(pod) if not kept.keeps(claim)]
        owned = any(ref.uid == pod.uid for claim in used for ref in claim.metadata.owner_references)
        if used and (pod.spec.node_name or owned):
            yield pod, used
