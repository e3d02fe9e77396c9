"""Reads from an AWS resource's tags whose it is, for the keep policy that all clouds share. It makes no call."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from kube_teardown.clouds import policy
from kube_teardown.clouds.aws import kinds, tags
from kube_teardown.clouds.aws.kinds.security_group import groups_among, is_eks_own
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope, Inventory
from kube_teardown.clouds.resources import CloudResource, Ownership, Role


def judge(resource: AwsResource, cluster: AwsScope) -> policy.Verdict | None:
    """Says whether a resource is deleted, kept or waited for. Returns None if it does not concern the cluster."""
    return policy.decide(described(resource), prove(resource, cluster), cluster)


def verdicts(found: Inventory, resources: Mapping[str, CloudResource], scope: AwsScope) -> dict[str, policy.Verdict]:
    """`judge` for a whole inventory, whose resources have been `described`."""
    decided = ((id, policy.decide(resources[id], prove(each, scope), scope)) for id, each in found.items())
    return {id: verdict for id, verdict in decided if verdict}


def described(resource: AwsResource) -> CloudResource:
    """Returns the resource as the shared policy and order see it."""
    kind = kinds.of(resource)
    return CloudResource(
        kind.name,
        resource.id,
        Role.OTHER if is_eks_own(resource) else kind.role,
        name=resource.name,
        about=resource.about,
        tags=resource.tags,
        clusters=frozenset(clusters_named(resource)),
        made_for=tags.made_for(resource.tags),
        by_controller=kind.is_made_by_controller(resource),
        by_karpenter=tags.KARPENTER in resource.tags,
        shared_with=resource.shared_with,
        made_at=_made_by_cni_at(resource),
        attached_to=resource.attached_to,
        uses=resource.uses,
        takes=tuple(resource.takes),
        serves=resource.serves,
        parent=resource.parent,
        going=resource.going,
        blocks_when_borrowed=kind.blocks_when_borrowed and not is_eks_own(resource),
        ignores_protection=tags.AUTO_SCALING in resource.tags or tags.SPOT_FLEET in resource.tags,
    )


def prove(resource: AwsResource, scope: AwsScope) -> Ownership:
    in_no_vpc = f"it is in no VPC, and another cluster in this region is also named {scope.name}"
    anothers, is_linked = _why_anothers(resource, scope), kinds.of(resource).is_linked(resource, scope)
    is_left_by_eks = resource.id in scope.left_by_eks
    return Ownership(
        foreign=anothers or _why_managed(resource, is_left_by_eks) or "",
        is_anothers=bool(anothers) or tags.is_a_cluster_systems(resource.tags),
        shared=why_shared(resource, scope.name, scope.instances) or "",
        is_lent=bool(_borrower(resource, scope.instances)),
        is_linked=is_linked or is_left_by_eks,
        unproven="" if is_left_by_eks else _why_unproven(resource, scope) or _why_tags_alone(resource, scope),
        ambiguous=in_no_vpc if resource.vpc is None and scope.name_is_reused and not is_linked else "",
        needs_machine=resource.tags.get(tags.CLUSTER + scope.name) in kinds.of(resource).machine_tag_values,
        is_held=is_left_by_eks and resource.is_in_use,
        has_manager=bool(tags.manager(resource.tags)),
        by_local_controller=resource.vpc == scope.vpc and tags.BALANCER_CONTROLLER in resource.tags,
    )


def clusters_named(resource: AwsResource, but: str = "") -> set[str]:
    """Returns the names of the clusters that a resource is tagged for, leaving out the tag `but`."""
    keys = (*tags.NAME_IN_VALUE, kinds.of(resource).name_tag)
    return tags.clusters(resource.tags, [key for key in keys if key and key != but])


def instances(listed: Inventory, name: str, vpc: str | None) -> frozenset[str]:
    """Returns the instances that are tagged for this cluster alone. One that has ended no longer shows its VPC."""
    return frozenset(
        each.id
        for each in kinds.with_role(Role.INSTANCE, listed)
        if clusters_named(each) == {name}
        and each.tags.get(tags.CLUSTER + name) != "shared"
        and (each.vpc == vpc or (each.gone and not each.vpc))
    )


def why_shared(disk: AwsResource, name: str, its_instances: frozenset[str]) -> str | None:
    """Says how something other than the cluster has a share in a disk."""
    if kinds.of(disk).role is not Role.DISK:
        return None
    if others := clusters_named(disk) - {name}:
        return f"{disk} is tagged for the cluster {min(others)}"
    if disk.tags.get(tags.CLUSTER + name) == "shared":
        return f"{disk} is tagged as shared"
    if holder := _borrower(disk, its_instances):
        return f"{disk} is attached to {holder}, which is not known as one of the cluster's instances"
    return None


def _borrower(resource: AwsResource, its_instances: frozenset[str]) -> str:
    return min(set(resource.attached_to) - its_instances, default=resource.lent_to)


def nameless_disks(found: Inventory) -> set[str]:
    """Returns the free disks that a cluster's driver made, and on which it did not write which cluster's."""
    return {
        disk.id
        for disk in kinds.with_role(Role.DISK, found)
        if any(key in disk.tags for key in tags.DISK_DRIVERS)
        and not (clusters_named(disk) or disk.attached_to or disk.lent_to or disk.going or disk.gone)
        and not policy.why_spared(described(disk))
    }


def about_nameless(disks: Collection[str], region: str, whose: str) -> list[str]:
    """Returns the line for `not_checked`, if there are any."""
    if not disks:
        return []
    return [
        f"free disks in {region} that an EBS driver made, and whose tags name no cluster: "
        f"{len(disks)}, such as {min(disks)}. Any of them may be {whose}"
    ]


def hosted_workers(found: Inventory, name: str, vpc: str | None, nodes: frozenset[str]) -> frozenset[str]:
    """Returns the instances that Gardener ends. Their tags show them even where the cluster cannot be asked."""

    def is_worker(each: AwsResource) -> bool:
        is_tagged = each.tags.get(tags.CLUSTER + name) == tags.GARDENERS and tags.NODE_ROLE in each.tags
        return (each.id in nodes or (is_tagged and each.vpc == vpc)) and tags.KARPENTER not in each.tags

    return frozenset(each.id for each in kinds.with_role(Role.INSTANCE, found) if is_worker(each))


def swept_by_host(found: Inventory, name: str, vpc: str | None) -> frozenset[str]:
    """Returns the load balancers and security groups that Gardener deletes. It reads one tag, and no other."""
    owned = {each.id: each for each in found.values() if each.tags.get(tags.CLUSTER + name) == "owned"}
    swept = {*(each.id for each in kinds.with_role(Role.LOAD_BALANCER, owned)), *groups_among(owned.values())}
    return frozenset(id for id in swept if vpc in (None, owned[id].vpc))


def _why_anothers(resource: AwsResource, scope: AwsScope) -> str | None:
    kind = kinds.of(resource)
    if resource.vpc and resource.vpc != scope.vpc:
        return f"it is in {resource.vpc}, which is not the cluster's VPC"
    value = resource.tags.get(tags.CLUSTER + scope.name, "owned")
    is_named = resource.id in scope.machines or resource.id in scope.hosted_workers
    if value not in ("owned", *kind.machine_tag_values) and not (value == tags.GARDENERS and is_named):
        return f"its tag {tags.CLUSTER}{scope.name} is {value or 'empty'}, not owned"
    if others := clusters_named(resource) - {scope.name}:
        return f"the cluster {min(others)} claims it"
    return None


def _why_managed(resource: AwsResource, is_left_by_eks: bool) -> str | None:
    kind = kinds.of(resource)
    if manager := tags.manager(resource.tags):
        return f"{manager} manages it"
    if is_left_by_eks:
        return None
    if tags.EKS in resource.tags and not (kind.role is Role.INSTANCE and tags.KARPENTER in resource.tags):
        return "EKS manages it"
    return "an AWS service manages it" if resource.managed else None


def _why_unproven(resource: AwsResource, scope: AwsScope) -> str | None:
    kind = kinds.of(resource)
    if kind.is_proven(resource, scope):
        return None
    if tags.CLUSTER + scope.name in resource.tags:
        return kind.why_unproven(resource, scope)
    if scope.dooms(resource.id):
        return "it has no ownership tag, so only its controller may delete it; if it stays, delete it yourself"
    return kind.why_unmarked(resource, scope)


def _why_tags_alone(resource: AwsResource, scope: AwsScope) -> str:
    """Nothing proves a dead cluster's name, so it is not enough that a resource is tagged with it."""
    if scope.sign_of_life:
        return f"the cluster is gone, but something of its name lives: {scope.sign_of_life}"
    if scope.is_dead and not kinds.of(resource).is_made_by_cluster(resource):
        return (
            "only a tag names the cluster, and nothing shows that a controller made it; Terraform or a person may have"
        )
    return ""


def _made_by_cni_at(resource: AwsResource) -> datetime | None:
    try:
        return datetime.fromisoformat(resource.tags[tags.CNI_CREATED]).astimezone(UTC)
    except (KeyError, ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class Cluster(AwsScope):
    """`AwsScope` as version 0.1 offered it to callers of `judge`."""

    has_namesake: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "name_is_reused", self.has_namesake)
