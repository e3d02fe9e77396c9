"""Network interfaces, which go once they are detached."""

from collections.abc import Collection, Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter, filters_for
from kube_teardown.clouds.aws.kinds.security_group import groups_among
from kube_teardown.clouds.aws.resources import AwsResource


class NetworkInterfaces(AwsKind):
    name = "NetworkInterface"
    read_actions = ("ec2:DescribeNetworkInterfaces",)
    delete_actions = ("ec2:DeleteNetworkInterface",)
    id_filter = IdFilter("eni-", "network-interface-id")
    name_tag = tags.CNI

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=filters):
            holder, description = item.get("Attachment", {}).get("InstanceId"), item.get("Description", "")
            managed = item.get("RequesterManaged", False)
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
            )

    def find_users(self, aws: Calls, ours: Collection[AwsResource]) -> Iterator[AwsResource]:
        groups = groups_among(ours)
        for filters in filters_for("group-id", groups):
            yield from (interface for interface in self.find(aws, filters) if groups.intersection(interface.uses))

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_network_interface", NetworkInterfaceId=resource.id)


KIND = NetworkInterfaces()
