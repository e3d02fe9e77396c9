"""Claims go while their driver still runs. Volumes are left to the driver: deleting one can orphan its disk."""

import time
from collections.abc import Iterator

from kube_teardown import durations, findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.diagnosis import webhooks
from kube_teardown.diagnosis.owners import cleans_up
from kube_teardown.findings import Finding
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.keeping.kept import TOO_LATE, UNKNOWN_SERVER, Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import CLAIMS, PODS, SNAPSHOTS, VOLUMES, Claim, Pod, Volume
from kube_teardown.kube.view import View
from kube_teardown.report import StepReport
from kube_teardown.tasks import volume_order
from kube_teardown.tasks.step import InClusterStep
from kube_teardown.tasks.volume_order import CONTROLLERS_OWN

LATE_DISK_SECONDS = 30
PROVISIONER_ANNOTATIONS = {
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
}


class Volumes(InClusterStep):
    name = "volumes"
    kinds = (CLAIMS, VOLUMES)

    def __init__(self, cluster: Cluster, report: StepReport, keeper: Keeper | None = None):
        super().__init__(cluster, report, keeper)
        self._since: dict[str, float] = {}
        self._arrived = set() if self.owed else set(self.record.noted(notes.PENDING_CLAIMS))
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

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        workload, scene = self.cluster.workload, kept.scene
        users = list(_users(kept))
        hooks = webhooks.backends(workload, view) if users else set()
        serving = [service for service in scene.services if (service.namespace, service.name) in hooks]
        needed = {pod.uid for pod, _ in users if cleans_up(pod) or any(map(pod.is_behind, serving))}
        stages = volume_order.stages(kept, [claim for pod, used in users if pod.uid in needed for claim in used])
        yield from (findings.delete(workload, claim, stage=stages[claim.uid]) for claim in scene.claims)
        for pod, used in users:
            yield self._pod(pod, used, min(stages[claim.uid] for claim in used), pod.uid in needed)
        for volume in scene.volumes:
            yield findings.wait(workload, volume, "its driver deletes it, with its disk", stages[volume.uid])
        yield from self._late_disks(scene.claims, scene.volumes)
        yield from (findings.keep(workload, snapshot, "snapshots are kept") for snapshot in scene.snapshots)

    def _pod(self, pod: Pod, used: list[Claim], stage: int, is_needed: bool) -> Finding:
        finding = findings.delete(self.cluster.workload, pod, f"it uses the claim {used[0].name}", stage)
        if not any(claim.terminating for claim in used):
            finding.act = None  # Only a terminating claim keeps its replacement from being scheduled.
        elif stage >= CONTROLLERS_OWN and self.record.owes("load-balancers") and is_needed:
            finding.act, finding.problem = None, "it runs a controller that load-balancers may still need"
        return finding

    def _late_disks(self, claims: list[Claim], volumes: list[Volume]) -> Iterator[Finding]:
        """A disk that was being made when its claim went still arrives, and shows only then."""
        if not (pending := self.record.noted(notes.PENDING_CLAIMS) - {notes.OVERFLOW}):
            return
        self._arrived |= pending & {volume.claim_uid for volume in volumes}
        limit = min(LATE_DISK_SECONDS, durations.parse(self.cluster.options.confirm_timeout))
        for uid in sorted(pending - self._arrived - {claim.uid for claim in claims}):
            reason = f"its claim was Pending, so it is awaited for {limit}s in case it still arrives"
            finding = Finding(VOLUMES.name, f"pvc-{uid}", "wait", reason=reason)
            if time.monotonic() - self._since.setdefault(uid, time.monotonic()) > limit:
                finding.given_up, finding.reason = (
                    True,
                    f"its claim was Pending, and it did not arrive in {limit}s",
                )
            yield finding

    def notes(self, found: list[Finding]) -> Notes:
        volumes = [(f.obj, f.action) for f in found if isinstance(f.obj, Volume) and f.obj.disk]
        pending = [f for f in found if isinstance(f.obj, Claim) and _is_being_provisioned(f.obj)]
        # The disk of a kept claim may arrive after our last look at the cluster. Its tags name its volume.
        coming = [f"pvc-{f.identity}" for f in pending if f.action == "keep" or f.reason.startswith(TOO_LATE)]
        unchecked = [f"{finding}: {finding.reason}" for finding in found if finding.given_up]
        if any(UNKNOWN_SERVER in finding.reason for finding in found):
            unchecked.append("whether each kept volume's data outlasts the machines: the server of some is not known")
        is_over = not any(finding.outstanding for finding in found)
        return {
            notes.DOOMED_DISKS: [volume.disk for volume, action in volumes if action != "keep"],
            notes.KEPT_DISKS: [*coming, *(volume.disk for volume, action in volumes if action == "keep")],
            notes.LEAKED_DISKS: [
                *self._leaked([volume for volume, _ in volumes]),
                *([notes.ALL_SEEN] if is_over else []),
            ],
            notes.PENDING_CLAIMS: [finding.identity for finding in pending if finding.action == "delete"],
            notes.NOT_CHECKED: unchecked,
            **self.begun(found),
        }

    def _leaked(self, volumes: list[Volume]) -> list[str]:
        """Only a volume that this run saw go counts. One that went between runs may have been rescued first."""
        self._early |= {v.uid: v.disk for v in volumes if v.terminating and v.status.phase == "Bound"}
        present = {volume.uid for volume in volumes}
        return [disk for uid, disk in self._early.items() if uid not in present]


def _is_being_provisioned(claim: Claim) -> bool:
    return not claim.spec.volume_name and not PROVISIONER_ANNOTATIONS.isdisjoint(claim.annotations)


def _users(kept: Kept) -> Iterator[tuple[Pod, list[Claim]]]:
    """A pod that is not scheduled holds no claim, but it would get its own ephemeral ones made again."""
    for pod in kept.scene.pods:
        used = [claim for claim in kept.scene.claims_of(pod) if not kept.keeps(claim)]
        owned = any(ref.uid == pod.uid for claim in used for ref in claim.metadata.owner_references)
        if used and (pod.spec.node_name or owned):
            yield pod, used
