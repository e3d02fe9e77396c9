"""Turns what the record has noted into what a teardown covers in AWS. It makes no call."""

from collections.abc import Collection

from kube_teardown.clouds import policy
from kube_teardown.clouds.aws import eks_remains, kinds, ownership, vpc
from kube_teardown.clouds.aws.resources import AwsScope, Inventory, ids_in
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import CloudResource, Role


def instances(name: str, vpc_id: str | None, evidence: Evidence, listed: Inventory) -> frozenset[str]:
    named = evidence.nodes | evidence.machines | evidence.control_plane | evidence.ending_with_control_plane
    return ids_in(named | evidence.all_nodes, "i") | ownership.instances(listed, name, vpc_id)


def scope_of(
    name: str,
    vpc_id: str | None,
    evidence: Evidence,
    found: Inventory,
    ended: Inventory,
    resources: Collection[CloudResource],
) -> AwsScope:
    kept = policy.kept_load_balancers(evidence.kept_load_balancers, resources)
    nodes = ids_in(evidence.nodes, "i")
    workers = ownership.hosted_workers(found, name, vpc_id, nodes) if evidence.is_hosted else frozenset()
    has_host = evidence.is_hosted and not evidence.host_is_gone
    ending_last = ids_in(evidence.ending_with_control_plane, "i") | workers
    retained = ids_in(evidence.retained_disks, "vol")  # Two volumes may spell one disk differently.
    return AwsScope(
        name,
        vpc_id,
        name_is_reused=bool(vpc.showing(name, found) - {vpc_id}),
        instances=instances(name, vpc_id, evidence, found | ended),
        live_instances=frozenset(each.id for each in kinds.with_role(Role.INSTANCE, found)),
        ended_elsewhere=frozenset(id for id, each in ended.items() if ownership.clusters_named(each) - {name}),
        nodes=nodes,
        machines=ids_in(evidence.machines, "i"),
        control_plane=frozenset(handle.rpartition("/")[2] for handle in evidence.control_plane),
        nodes_stay=evidence.nodes_stay,
        keep_load_balancers=evidence.keep_load_balancers,
        kept_load_balancers=kept,
        more_kept_load_balancers=evidence.more_kept_load_balancers,
        shared_load_balancers=frozenset(each for r in resources if r.shared_with for each in r.made_for),
        bound_groups=evidence.bound_groups,
        keep_volumes=evidence.keep_volumes,
        doomed_disks=ids_in(evidence.doomed_disks, "vol"),
        kept_disks=ids_in(evidence.kept_disks, "vol"),
        more_kept_disks=evidence.more_kept_disks,
        kept_volume_names=frozenset(name for name in evidence.kept_disks if name.startswith("pvc-")),
        released_disks=ids_in(evidence.released_disks, "vol"),
        retained_disks=retained - ids_in(evidence.kept_disks - evidence.retained_disks, "vol"),
        delete_retained=evidence.delete_retained,
        is_unseen=evidence.is_unseen,
        delete_orphan_disks=evidence.delete_orphan_disks,
        doomed_load_balancers=frozenset(entry.lower() for entry in evidence.doomed_load_balancers) - kept,
        controllers_at_work=evidence.controllers_at_work,
        is_hosted=evidence.is_hosted,
        hosted_workers=workers,
        host_sweeps=ownership.swept_by_host(found, name, vpc_id) if has_host else frozenset(),
        host_takes_disks=has_host and evidence.is_unseen,
        ending=ids_in(evidence.machines, "i") | ending_last,
        ending_with_control_plane=ending_last,
        is_dead=evidence.is_dead,
        needs_keep_tags=evidence.needs_keep_tags,
        left_by_eks=eks_remains.among(found, name) if evidence.control_plane_is_gone else frozenset(),
    )
