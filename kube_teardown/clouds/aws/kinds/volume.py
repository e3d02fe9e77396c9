"""EBS volumes, which go after the instances that they are attached to."""

from collections.abc import Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, IdFilter, User
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.keep_tag import KEEP_TAG, RETAIN
from kube_teardown.clouds.policy import CREATED_FOR
from kube_teardown.clouds.resources import Role


class Volumes(AwsKind):
    name = "Volume"
    role = Role.DISK
    read_actions = ("ec2:DescribeVolumes",)
    delete_actions = ("ec2:DeleteVolume",)
    id_filter = IdFilter("vol-", "volume-id")
    searched_tags = tags.DISK_DRIVERS
    blocks_when_borrowed = True

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_volumes", "Volumes", Filters=filters):
            attachments = [each for each in item.get("Attachments", ()) if each.get("State") != "detached"]
            others = (each for each in attachments if not each.get("InstanceId"))
            yield AwsResource(
                self.name,
                item["VolumeId"],
                tags.of(item),
                attached_to=tuple(each["InstanceId"] for each in attachments if each.get("InstanceId")),
                going=item["State"] == "deleting",
                gone=item["State"] == "deleted",
                managed=item.get("Operator", {}).get("Managed", False),
                lent_to=next((each.get("AssociatedResource") or "an AWS service" for each in others), ""),
                created_at=item.get("CreateTime"),
                size_gib=item.get("Size", 0),
                variant=item.get("VolumeType", ""),
            )

    def is_made_by_cluster(self, resource: AwsResource) -> bool:
        """A teardown writes `retain` only on what a provisioner made."""
        is_marked = any(key.startswith((*tags.DISK_DRIVERS, "CSIVolumeName", CREATED_FOR)) for key in resource.tags)
        return is_marked or resource.tags.get(KEEP_TAG) == RETAIN

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "delete_volume", VolumeId=resource.id)

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        for disk in self.find(aws, [{"Name": "volume-id", "Values": [resource.id]}]):
            for holder in filter(None, (*(f"Instance {id}" for id in disk.attached_to), disk.lent_to)):
                yield User(holder, f"Unmount it and detach it from {holder}.")


KIND = Volumes()
