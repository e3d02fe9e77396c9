"""Which disks the noted handles name, and whose a disk is. It makes no call."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from kube_teardown.clouds.gcp import kinds, names, paths
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.proof import Proof, tie
from kube_teardown.clouds.gcp.resources import Inventory, Resource
from kube_teardown.clouds.protocol import Evidence

VOLUME_KEY = "kubernetes.io/created-for/pv/name"
"""In the description of a disk that a driver made."""
OWNER_LABEL = "cluster-id-gke-io"
MULTI_ZONE_LABEL = "goog-gke-multi-zone"
GKE_LABELS = ("goog-k8s-cluster-name", "goog-k8s-cluster-location")


class Disks:
    def __init__(self, found: Inventory, evidence: Evidence, noted: Noted, project: str):
        self._evidence, self._noted, self._project = evidence, noted, project
        self._by_name: dict[str, list[Resource]] = defaultdict(list)
        for each in found.values():
            if each.kind is kinds.DISK:
                self._by_name[each.name].append(each)
        ours = (each for each in found.values() if each.kind is kinds.INSTANCE and noted.has_instance(each.id))
        self._gke_names = set(map(_gke_name, ours))
        self._handles = evidence.doomed_disks | evidence.kept_disks

    def maybe_named(self, handles: Iterable[str]) -> frozenset[str]:
        """Every disk that one of the handles may mean."""
        return frozenset(disk.id for handle in handles for disk in self._candidates(handle)[0])

    def named(self, handles: Iterable[str]) -> frozenset[str]:
        """Those that one of them can only mean."""
        judged = map(self._candidates, handles)
        return frozenset(disk.id for disks, doubt in judged if not doubt for disk in disks)

    def elsewhere(self) -> list[str]:
        """The handles of disks in other projects."""
        read = ((each, paths.read_handle(each)) for each in sorted(self._handles))
        return [text for text, handle in read if handle and handle.project not in ("", self._project)]

    def proofs(self) -> dict[str, Proof]:
        disks = {disk.id: disk for same in self._by_name.values() for disk in same}
        found = {id: proof for id, disk in disks.items() if (proof := self._without_volume(disk))}
        for candidates, doubt in map(self._candidates, self._handles):
            found |= {disk.id: tie(doubt) for disk in candidates}
        found |= dict.fromkeys(self.named(self._handles), Proof())
        for id, proof in found.items():
            if shared := self.why_shared(disks[id]):
                found[id] = replace(proof, ownership=replace(proof.ownership, shared=shared, is_lent=True))
        return found

    def why_shared(self, disk: Resource) -> str:
        if stranger := next((id for id in disk.users if not self._noted.has_instance(id)), None):
            return f"{disk} is attached to {stranger}, which is not known as one of the cluster's"
        if (name := _gke_name(disk)) and self._gke_names and name not in self._gke_names:
            return f"{disk} has the labels of the GKE cluster {name}"
        return ""

    def _candidates(self, text: str) -> tuple[list[Resource], str]:
        """The disks that a handle may mean, and why it does not prove that it does."""
        handle = paths.read_handle(text)
        if not handle or handle.project not in ("", self._project):
            return [], ""
        same = self._by_name.get(handle.name, [])
        if handle.place:
            return [disk for disk in same if paths.place(disk.id) == handle.place], ""
        zones = self._noted.zones_of(handle.name)
        near = [disk for disk in same if _may_be_in(disk, zones)]
        is_one_volumes = handle.is_multi_zone and names.OF_A_CLAIM.fullmatch(handle.name)
        if is_one_volumes and all(MULTI_ZONE_LABEL in disk.labels for disk in same):
            return same, ""
        if len(same) > 1:
            return near, f"a volume names it without a zone, and {len(same)} disks in the project have that name"
        if zones or names.OF_A_CLAIM.fullmatch(handle.name):
            return near, ""
        # A namesake may be all that is left of several. Or the handle is another driver's, such as a bucket's name.
        is_a_disks = zones is not None or "/" in text or self._evidence.more_marks
        return near if is_a_disks else [], "a volume names it, but with neither a zone nor a claim's UID"

    def _without_volume(self, disk: Resource) -> Proof | None:
        claim = names.OF_A_CLAIM.fullmatch(disk.name)
        if claim and (claim[1] in self._evidence.doomed_claims or f"pvc-{claim[1]}" in self._evidence.kept_disks):
            return Proof()
        if VOLUME_KEY not in disk.said or self.why_shared(disk):
            return None
        if (owner := disk.labels.get(OWNER_LABEL)) and owner == self._evidence.cluster_uid:
            return Proof()
        if disk.users:
            return tie("a driver made it and one of the cluster's machines has it, but no volume named it")
        if owner in self._noted.ids or _gke_name(disk) in self._gke_names - {""}:
            return tie("no volume named it, and an earlier cluster or a copy of this one would have the same labels")
        return None


def _gke_name(resource: Resource) -> str:
    """Empty if its labels name no GKE cluster."""
    values = [resource.labels.get(key, "") for key in GKE_LABELS]
    return " in ".join(values) if all(values) else ""


def _may_be_in(disk: Resource, zones: set[str] | None) -> bool:
    """A volume's affinity may give zones, regions or both."""
    scope, _, where = paths.place(disk.id).partition("/")
    if not zones or where in zones:
        return True
    if scope == kinds.REGIONS:
        return any(zone.rpartition("-")[0] == where for zone in zones)
    region = where.rpartition("-")[0]
    return region in zones and not any(zone.startswith(f"{region}-") for zone in zones)
