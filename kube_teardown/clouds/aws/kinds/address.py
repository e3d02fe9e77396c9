"""Elastic IP addresses, which go once they are disassociated."""

from collections.abc import Iterator

from kube_teardown.clouds.aws import tags, users
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, User
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope
from kube_teardown.clouds.resources import Role
from kube_teardown.errors import BlockedError


class Addresses(AwsKind):
    name = "Address"
    role = Role.ADDRESS
    read_actions = ("ec2:DescribeAddresses",)
    delete_actions = ("ec2:ReleaseAddress",)

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.call("ec2", "describe_addresses")["Addresses"]:
            holder = item.get("NetworkInterfaceId") or item.get("InstanceId")
            yield AwsResource(
                self.name,
                item["AllocationId"],
                tags.of(item),
                name=item.get("PublicIp", ""),
                attached_to=(holder,) if holder else (),
                managed=bool(item.get("ServiceManaged")),
            )

    def why_unproven(self, resource: AwsResource, scope: AwsScope) -> str | None:
        if not self.is_made_by_controller(resource):
            return "no controller made it, and an address that is released cannot be had back"
        return None

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        try:
            aws.call("ec2", "release_address", AllocationId=resource.id)
        except BlockedError:
            # AWS answers AuthFailure for an address that is released already and has passed to another account.
            if any(address.id == resource.id for address in self.find(aws, [])):
                raise

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        remedy = "Disassociate it; or, if a load balancer or a NAT gateway has it, delete that."
        for holder in (id for address in self.find(aws, []) if address.id == resource.id for id in address.attached_to):
            if holder.startswith("i-"):
                yield User(f"Instance {holder}", remedy)
            for item in users.interfaces(aws, "network-interface-id", holder):
                yield User(users.interface_title(item), remedy)


KIND = Addresses()
