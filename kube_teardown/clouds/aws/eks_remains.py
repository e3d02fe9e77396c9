"""What EKS made for a cluster and removes with it, unless a free interface pins it. Left there, it blocks the VPC."""

from kube_teardown.clouds.aws import kinds, tags
from kube_teardown.clouds.aws.kinds.network_interface import is_plugins
from kube_teardown.clouds.aws.kinds.security_group import is_eks_own
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.resources import Role


def among(found: Inventory, name: str) -> frozenset[str]:
    """Returns the cluster's security group, its control plane's interfaces, and the free ones of its nodes."""
    groups = {id for id, each in found.items() if is_eks_own(each) and each.tags[tags.EKS] == name}
    instances = {each.id for each in kinds.with_role(Role.INSTANCE, found)}

    def is_a_nodes(each: AwsResource) -> bool:
        is_free = not (each.is_in_use or each.made_by in instances)
        return is_free and is_plugins(each) and not groups.isdisjoint(each.uses)

    return frozenset(groups | {id for id, each in found.items() if each.eks_cluster == name or is_a_nodes(each)})
