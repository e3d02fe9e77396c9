"""Kept disks in a resource group that goes with the cluster, judged by their handles where no cloud is asked."""

from kube_teardown import clouds
from kube_teardown.errors import RefusedError
from kube_teardown.gate.rows import listed
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.kube.core import NODES
from kube_teardown.targets import formats
from kube_teardown.targets.cluster import Cluster


def refuse_for_kept_disks(cluster: Cluster, keeper: Keeper) -> None:
    """A teardown that has begun can no longer be given a cloud, and goes on. A host checks its own group."""
    record = cluster.record
    may_take_the_nodes_group = cluster.deletes_control_plane and cluster.spec.control_plane and not cluster.spec.host
    if formats.was_begun(record.annotations) or not (record.doomed_groups or may_take_the_nodes_group):
        return
    kept = keeper.look()
    volumes = [(each, clouds.group_of(each.disk)) for each in kept.contents.volumes if kept.keeps(each)]
    if not any(group for _, group in volumes):
        return
    if doomed := {name.lower() for name in record.doomed_groups}:
        fate, way_out = "goes with the cluster", "Move the disk to another group and delete its volume"
    else:
        doomed = {clouds.group_of(node.spec.provider_id) for node in cluster.workload.list(NODES)} - {""}
        fate, way_out = "may go with the control plane", "Have the group checked, with --cloud auto or spec.cloud"
    if lost := [(each, group) for each, group in volumes if group in doomed]:
        raise RefusedError(
            f"the resource group {lost[0][1]} {fate}, and would take the kept disk of "
            f"{listed([str(each) for each, _ in lost])}. {way_out}. "
            "Or, if only Retain keeps it and it should go, give --delete-retained"
        )
