"""Security groups. Only those that a controller made for a load balancer can be the cluster's."""

from collections.abc import Iterable, Iterator

from kube_teardown.clouds.aws import tags, users
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter, User
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope
from kube_teardown.clouds.resources import Role

CLASSIC = "k8s-elb-"
"""How Kubernetes' cloud provider names the group of a classic load balancer."""
MANAGED = "[k8s] Managed SecurityGroup for LoadBalancer"
"""How it describes the group of a network load balancer, which has no tag that names the Service."""
BACKEND = "[k8s] Shared Backend SecurityGroup for LoadBalancer"
"""How a load balancer controller describes the one group that all its load balancers are in."""


class SecurityGroups(AwsKind):
    name = "SecurityGroup"
    role = Role.BALANCER_PART
    read_actions = ("ec2:DescribeSecurityGroups",)
    delete_actions = ("ec2:DeleteSecurityGroup",)
    id_filter = IdFilter("sg-", "group-id")
    name_tag = tags.BALANCER_CONTROLLER
    blocks_when_borrowed = True

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_security_groups", "SecurityGroups", Filters=filters):
            id, name, about = item["GroupId"], item["GroupName"], item.get("Description", "")
            yield AwsResource(self.name, id, tags.of(item), item.get("VpcId"), name, about=about)

    def is_proven(self, resource: AwsResource, scope: AwsScope) -> bool:
        is_backend = resource.about == BACKEND and resource.tags.get(tags.AUTO_MODE) == scope.name
        return super().is_proven(resource, scope) or is_backend or tags.is_auto_modes(resource.tags, scope.name)

    def why_unproven(self, resource: AwsResource, scope: AwsScope) -> str | None:
        if tags.SERVICE in resource.tags or _is_cloud_providers(resource):
            return None
        return "no controller made it; Terraform and the like tag their groups as owned too"

    def is_made_by_controller(self, resource: AwsResource) -> bool:
        return super().is_made_by_controller(resource) or _is_cloud_providers(resource)

    def is_made_by_cluster(self, resource: AwsResource) -> bool:
        return self.is_made_by_controller(resource) or resource.about == BACKEND

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_security_group", GroupId=resource.id)

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        for ask in (users.members_of, users.rules_referring_to, users.vpcs_associated_with):
            yield from ask(aws, resource.id)


def _is_cloud_providers(group: AwsResource) -> bool:
    return group.name.startswith(CLASSIC) or (group.name.startswith("k8s-") and group.about == MANAGED)


def is_eks_own(resource: AwsResource) -> bool:
    """Whether it is the group that EKS makes for each cluster."""
    name = resource.tags.get(tags.EKS)
    return bool(name) and resource.kind == SecurityGroups.name and resource.name.startswith(f"eks-cluster-sg-{name}-")


def groups_among(resources: Iterable[AwsResource]) -> set[str]:
    return {resource.id for resource in resources if resource.kind == SecurityGroups.name}


KIND = SecurityGroups()
