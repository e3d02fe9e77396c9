"""Network interfaces, which go once they are detached."""

from collections.abc import Collection, Iterator

from kube_teardown.clouds.aws import tags, users
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter, User, filters_for
from kube_teardown.clouds.aws.kinds.security_group import groups_among
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope

MADE_BY_PLUGIN = "aws-k8s-"
"""How the network plugin describes what it makes. It also tags a user's own interface that it finds on a node."""
MADE_BY_EKS = "Amazon EKS "
"""What stands before the cluster's name in the description of a control plane's interface."""
ADDRESSES = {
    "PrivateIpAddresses": "PrivateIpAddress",
    "Ipv4Prefixes": "Ipv4Prefix",
    "Ipv6Addresses": "Ipv6Address",
    "Ipv6Prefixes": "Ipv6Prefix",
}


class NetworkInterfaces(AwsKind):
    name = "NetworkInterface"
    read_actions = ("ec2:DescribeNetworkInterfaces",)
    delete_actions = ("ec2:DeleteNetworkInterface",)
    id_filter = IdFilter("eni-", "network-interface-id")
    name_tag = tags.CNI
    searched_tags = (tags.CNI_INSTANCE,)

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=filters):
            holder, description = item.get("Attachment", {}).get("InstanceId"), item.get("Description", "")
            managed = item.get("RequesterManaged", False) or item.get("Operator", {}).get("Managed", False)
            if managed and description.startswith("ELB "):
                # Nothing but the description says whose it is: a classic name, or the end of an ARN.
                holder = description.removeprefix("ELB ")
            yield AwsResource(
                self.name,
                item["NetworkInterfaceId"],
                tags.of(item, "TagSet"),
                item.get("VpcId"),
                attached_to=(holder,) if holder else (),
                uses=tuple(group["GroupId"] for group in item.get("Groups", ())),
                managed=managed or (not holder and item["Status"] in ("in-use", "associated")),
                about=users.about_interface(item),
                made_by=tags.of(item, "TagSet").get(tags.CNI_INSTANCE, ""),
                is_in_use=bool(holder) or item["Status"] != "available",
                addresses=tuple(each[key] for many, key in ADDRESSES.items() for each in item.get(many, ())),
                eks_cluster=description.removeprefix(MADE_BY_EKS) if description.startswith(MADE_BY_EKS) else "",
            )

    def find_users(self, aws: Calls, ours: Collection[AwsResource]) -> Iterator[AwsResource]:
        groups = groups_among(ours)
        for filters in filters_for("group-id", groups):
            yield from (interface for interface in self.find(aws, filters) if groups.intersection(interface.uses))

    def is_proven(self, resource: AwsResource, scope: AwsScope) -> bool:
        is_a_nodes = is_plugins(resource) and _is_of_a_node_that_goes(resource, scope)
        return super().is_proven(resource, scope) or is_a_nodes

    def is_made_by_cluster(self, resource: AwsResource) -> bool:
        return is_plugins(resource)

    def is_linked(self, resource: AwsResource, scope: AwsScope) -> bool:
        """A free one in the cluster's VPC is named even if AWS has forgotten its instance, since it pins a subnet."""
        is_stray = not (resource.attached_to or tags.clusters(resource.tags)) and resource.vpc == scope.vpc
        is_placed = resource.made_by in scope.live_instances or resource.made_by in scope.ended_elsewhere
        return _is_of_a_node_that_goes(resource, scope) or (bool(resource.made_by) and is_stray and not is_placed)

    def why_unmarked(self, resource: AwsResource, scope: AwsScope) -> str:
        if _is_of_a_node_that_goes(resource, scope):
            return f"it served the cluster's instance {resource.made_by}, but the network plugin did not make it"
        if resource.made_by and resource.made_by not in scope.live_instances:
            return f"its instance {resource.made_by} is gone, and nothing shows whose that was; it pins its subnet"
        return super().why_unmarked(resource, scope)

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_network_interface", NetworkInterfaceId=resource.id)

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        for item in users.interfaces(aws, "network-interface-id", resource.id):
            if instance := item.get("Attachment", {}).get("InstanceId"):
                yield User(f"Instance {instance}", f"Detach it from {instance}.")
            elif item["Status"] != "available" and (about := users.about_interface(item)):
                yield User(f"what made it ({about})", "Delete what made it.")


def is_plugins(resource: AwsResource) -> bool:
    return resource.kind == NetworkInterfaces.name and resource.about.lower().startswith(MADE_BY_PLUGIN)


def _is_of_a_node_that_goes(interface: AwsResource, scope: AwsScope) -> bool:
    may_stay = scope.has_staying_instances and interface.made_by in scope.live_instances
    return interface.made_by in scope.instances and not may_stay


KIND = NetworkInterfaces()
