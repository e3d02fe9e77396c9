"""Security groups. Only those that a controller made for a load balancer can be the cluster's."""

from collections.abc import Iterable, Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope
from kube_teardown.clouds.resources import Role

CLASSIC = "k8s-elb-"
"""How Kubernetes' cloud provider names the group of a classic load balancer."""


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
            yield AwsResource(self.name, item["GroupId"], tags.of(item), item.get("VpcId"), item["GroupName"])

    def why_unproven(self, resource: AwsResource, scope: AwsScope) -> str | None:
        if tags.SERVICE in resource.tags or resource.name.startswith(CLASSIC):
            return None
        return "no controller made it; Terraform and the like tag their groups as owned too"

    def is_made_by_controller(self, resource: AwsResource) -> bool:
        return super().is_made_by_controller(resource) or resource.name.startswith(CLASSIC)

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_security_group", GroupId=resource.id)


def groups_among(resources: Iterable[AwsResource]) -> set[str]:
    return {resource.id for resource in resources if resource.kind == SecurityGroups.name}


KIND = SecurityGroups()
