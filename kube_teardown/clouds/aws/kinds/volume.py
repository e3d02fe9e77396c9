"""EBS volumes, which go after the instances that they are attached to."""

from collections.abc import Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.resources import Role


class Volumes(AwsKind):
    name = "Volume"
    role = Role.DISK
    read_actions = ("ec2:DescribeVolumes",)
    delete_actions = ("ec2:DeleteVolume",)
    id_filter = IdFilter("vol-", "volume-id")
    blocks_when_borrowed = True

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_volumes", "Volumes", Filters=filters):
            attachments = (each for each in item.get("Attachments", ()) if each.get("State") != "detached")
            yield AwsResource(
                self.name,
                item["VolumeId"],
                tags.of(item),
                attached_to=tuple(each["InstanceId"] for each in attachments if each.get("InstanceId")),
                going=item["State"] == "deleting",
                gone=item["State"] == "deleted",
                managed=item.get("Operator", {}).get("Managed", False),
            )

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_volume", VolumeId=resource.id)


KIND = Volumes()
