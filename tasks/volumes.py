"""Claims go while their driver still runs. Volumes are left to the driver: deleting one can orphan its disk."""

import time
from collections.abc import Iterator
from functools import partial

from kube_teardown import durations, findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.diagnosis.owners import cleans_up
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import CLAIMS, PODS, SNAPSHOTS, VOLUMES, Claim, Pod, Volume, uses_claims
from kube_teardown.kube.view import View
from kube_teardown.report import StepReport
from kube_teardown.tasks.step import InClusterStep

MAKE_SAFE, ORDINARY, CONTROLLERS_OWN = range(3)
LATE_DISK_SECONDS = 30
PROVISIONER_ANNOTATIONS = {
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
}
RETAIN = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}


class Volumes(InClusterStep):
    name = "volumes"

    def __init__(self, cluster: Cluster, report: StepReport):
        super().__init__(cluster, report)
        self._since: dict[str, float] = {}
        self._arrived: set[str] = set()

    def needs(self) -> Iterator[Need]:
        workload = self.cluster.workload
        yield Need(workload, VOLUMES, f"{READ} get patch")
        yield Need(workload, SNAPSHOTS, READ)
        if self.cluster.keeps(self.name):
            yield Need(workload, CLAIMS, READ)
        else:
            yield from (Need(workload, kind, f"{READ} get delete") for kind in (CLAIMS, PODS))

    def find(self, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        # Claims first: the volume of one that goes in between is then still seen.
        claims, volumes = view.list(workload, CLAIMS), view.list(workload, VOLUMES)
        kept = self._kept_claims(claims, volumes)
        doomed = {(claim.namespace, claim.name): claim for claim in claims if claim.uid not in kept}
        users = list(_users(view.list(workload, PODS, where=uses_claims), doomed)) if doomed else []
        last = {claim.uid for pod, used in users if cleans_up(pod) for claim in used}
        for claim in claims:
            if claim.uid in kept:
                yield findings.keep(workload, claim, kept[claim.uid])
            else:
                yield findings.delete(workload, claim, stage=CONTROLLERS_OWN if claim.uid in last else ORDINARY)
        yield from (self._pod(pod, used, last) for pod, used in users)
        yield from (self._volume(volume, kept, last) for volume in volumes)
        yield from self._late_disks(claims, volumes)
        yield from (findings.keep(workload, s, "snapshots are kept") for s in view.list(workload, SNAPSHOTS))

    def _kept_claims(self, claims: list[Claim], volumes: list[Volume]) -> dict[str, str]:
        if self.cluster.keeps(self.name):
            return {claim.uid: "volumes are kept in this teardown" for claim in claims}
        by_volume = {v.claim_uid: f"its volume has {sign}" for v in volumes if (sign := notes.keep_sign(v))}
        return by_volume | {c.uid: f"the claim has {sign}" for c in claims if (sign := notes.keep_sign(c))}

    def _pod(self, pod: Pod, used: list[Claim], last: set[str]) -> Finding:
        stage = CONTROLLERS_OWN if all(claim.uid in last for claim in used) else ORDINARY
        finding = findings.delete(self.cluster.workload, pod, f"it uses the claim {used[0].name}", stage)
        if not any(claim.terminating for claim in used):
            finding.act = None  # Only a terminating claim keeps its replacement from being scheduled.
        elif stage == CONTROLLERS_OWN and self.record.owes("load-balancers") and cleans_up(pod):
            finding.act, finding.problem = None, "it runs a controller that load-balancers may still need"
        return finding

    def _volume(self, volume: Volume, kept: dict[str, str], last: set[str]) -> Finding:
        workload, policy = self.cluster.workload, volume.spec.persistent_volume_reclaim_policy
        if self.cluster.keeps(self.name):
            reason = "volumes are kept in this teardown"
        elif volume.claim_uid in kept:
            reason = kept[volume.claim_uid]
        elif not volume.provisioner:
            reason = "no provisioner made it"
        elif policy != "Delete":
            reason = f"its reclaim policy is {policy}"
        else:
            stage = CONTROLLERS_OWN if volume.claim_uid in last else ORDINARY
            return findings.wait(workload, volume, "its driver deletes it, with its disk", stage)
        finding = findings.keep(workload, volume, reason + (f" (disk {volume.disk})" if volume.disk else ""))
        if policy != "Retain":
            finding.stage, finding.verb = MAKE_SAFE, "set to Retain"
            finding.act = partial(workload.patch, volume, RETAIN)
        return finding

    def _late_disks(self, claims: list[Claim], volumes: list[Volume]) -> Iterator[Finding]:
        """A disk that was being made when its claim went still arrives, and shows only then."""
        if not (pending := self.record.noted(notes.PENDING_CLAIMS) - {notes.OVERFLOW}):
            return
        self._arrived |= pending & {volume.claim_uid for volume in volumes}
        limit = min(LATE_DISK_SECONDS, durations.parse(self.cluster.options.confirm_timeout))
        for uid in sorted(pending - self._arrived - {claim.uid for claim in claims}):
            reason = f"its claim was Pending, so it is awaited for {limit}s in case it still arrives"
            finding = Finding(VOLUMES.name, f"pvc-{uid}", "wait", reason=reason, stage=ORDINARY)
            if time.monotonic() - self._since.setdefault(uid, time.monotonic()) > limit:
                finding.given_up, finding.reason = (
                    True,
                    f"its claim was Pending, and it did not arrive in {limit}s",
                )
            yield finding

    def notes(self, found: list[Finding]) -> Notes:
        disks = [(f.obj.disk, f.action) for f in found if isinstance(f.obj, Volume) and f.obj.disk]
        claims = (f.obj for f in found if isinstance(f.obj, Claim) and f.action == "delete")
        return {
            notes.DOOMED_DISKS: [disk for disk, action in disks if action != "keep"],
            notes.KEPT_DISKS: [disk for disk, action in disks if action == "keep"],
            notes.PENDING_CLAIMS: [claim.uid for claim in claims if _is_being_provisioned(claim)],
            notes.NOT_CHECKED: [f"{finding}: {finding.reason}" for finding in found if finding.given_up],
        }


def _is_being_provisioned(claim: Claim) -> bool:
    return not claim.spec.volume_name and not PROVISIONER_ANNOTATIONS.isdisjoint(claim.annotations)


def _users(pods: list[Pod], claims: dict[tuple[str, str], Claim]) -> Iterator[tuple[Pod, list[Claim]]]:
    """A pod that is not scheduled holds no claim, but it would get its own ephemeral ones made again."""
    for pod in pods:
        used = [claims[pod.namespace, name] for name in pod.claims if (pod.namespace, name) in claims]
        owned = any(ref.uid == pod.uid for claim in used for ref in claim.metadata.owner_references)
        if used and (pod.spec.node_name or owned):
            yield pod, used
