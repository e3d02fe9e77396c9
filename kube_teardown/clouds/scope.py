"""What one teardown covers in a cloud."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

from kube_teardown.clouds.keep_tag import KEEP_TAG, PLAIN_KEEP_TAG
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import CloudResource, Role

Ids = Callable[[Iterable[str]], frozenset[str]]
"""Turns provider IDs or handles into a cloud's own ids."""


@dataclass(frozen=True)
class Scope:
    """The record's `Evidence`, whose fields these are, with each provider ID and handle as the cloud's own id."""

    name: str
    """The cluster's name in the cloud."""
    _: KW_ONLY
    cloud: str
    """The cloud's name, for reasons."""
    keep_key: str = KEEP_TAG
    """The key under which this cloud writes the keep tag."""
    nodes: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    control_plane: frozenset[str] = frozenset()
    is_hosted: bool = False
    hosted_workers: frozenset[str] = frozenset()
    """The instances that the control plane's system ends along with it."""
    host_sweeps: frozenset[str] = frozenset()
    """The other resources that this system takes for the cluster's and deletes, whatever else their tags say."""
    host_takes_disks: bool = False
    """It deletes disks by their claims, and the run has not seen which of the tagged ones would go."""
    ending: frozenset[str] = frozenset()
    """The instances that the teardown leads a machine controller to end."""
    ending_with_control_plane: frozenset[str] = frozenset()
    """Those of them that end with the control plane at the latest."""
    nodes_stay: bool = False
    controllers_at_work: bool = False
    keep_load_balancers: bool = False
    kept_load_balancers: frozenset[str] = frozenset()
    """In lower case."""
    more_kept_load_balancers: bool = False
    doomed_load_balancers: frozenset[str] = frozenset()
    """In lower case."""
    shared_load_balancers: frozenset[str] = frozenset()
    """What the load balancers that also serve another cluster were made for."""
    bound_groups: frozenset[str] = frozenset()
    keep_volumes: bool = False
    doomed_disks: frozenset[str] = frozenset()
    kept_disks: frozenset[str] = frozenset()
    more_kept_disks: bool = False
    kept_volume_names: frozenset[str] = frozenset()
    """The names of the volumes that kept claims are still waiting for."""
    released_disks: frozenset[str] = frozenset()
    retained_disks: frozenset[str] = frozenset()
    delete_retained: bool = False
    delete_orphan_disks: bool = False
    is_unseen: bool = False
    is_dead: bool = False
    needs_keep_tags: bool = False

    def dooms(self, id: str) -> bool:
        """Whether the record names this instance or disk as one to delete."""
        return id in self.machines or id in self.doomed_disks

    def goes_with_control_plane(self, resource: CloudResource) -> bool:
        is_named = resource.id in self.ending_with_control_plane or resource.id in self.host_sweeps
        return is_named or (resource.role is Role.DISK and self.host_takes_disks and resource.id not in self.kept_disks)

    def awaits(self, disk: CloudResource) -> bool:
        """Whether its marks name a volume that a kept claim was waiting for."""
        return disk.role is Role.DISK and not self.kept_volume_names.isdisjoint(disk.tags.values())

    @property
    def has_staying_instances(self) -> bool:
        return self.nodes_stay or bool(self.control_plane)


def by_marks(
    name: str,
    cloud: str,
    evidence: Evidence,
    *,
    instances: Ids,
    disks: Ids,
    workers: frozenset[str],
    kept_load_balancers: frozenset[str],
) -> Scope:
    """The scope in a cloud that goes by marks. `workers` count only if the cluster is hosted."""
    workers = workers if evidence.is_hosted else frozenset()
    machines, last = instances(evidence.machines), instances(evidence.ending_with_control_plane) | workers
    chosen = evidence.kept_disks - evidence.retained_disks
    return Scope(
        name,
        cloud=cloud,
        keep_key=PLAIN_KEEP_TAG,
        machines=machines,
        control_plane=instances(evidence.control_plane),
        is_hosted=evidence.is_hosted,
        hosted_workers=workers,
        host_takes_disks=evidence.is_hosted and evidence.is_unseen and not evidence.host_is_gone,
        ending=machines | last,
        ending_with_control_plane=last,
        nodes_stay=evidence.nodes_stay,
        controllers_at_work=evidence.controllers_at_work,
        keep_load_balancers=evidence.keep_load_balancers,
        kept_load_balancers=kept_load_balancers,
        more_kept_load_balancers=evidence.more_kept_load_balancers,
        doomed_load_balancers=frozenset(map(str.lower, evidence.doomed_load_balancers)) - kept_load_balancers,
        keep_volumes=evidence.keep_volumes,
        doomed_disks=disks(evidence.doomed_disks),
        kept_disks=disks(evidence.kept_disks),
        more_kept_disks=evidence.more_kept_disks,
        kept_volume_names=frozenset(each for each in chosen if each.startswith("pvc-")),
        released_disks=disks(evidence.released_disks),
        retained_disks=disks(evidence.retained_disks) - disks(chosen),  # Two volumes may spell one disk differently.
        delete_retained=evidence.delete_retained,
        delete_orphan_disks=evidence.delete_orphan_disks,
        is_unseen=evidence.is_unseen,
        needs_keep_tags=evidence.needs_keep_tags,
    )
