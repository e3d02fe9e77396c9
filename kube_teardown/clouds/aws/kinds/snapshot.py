"""EBS snapshots, which are reported and never deleted."""

from collections.abc import Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.resources import Role


class Snapshots(AwsKind):
    name = "Snapshot"
    role = Role.SNAPSHOT
    read_actions = ("ec2:DescribeSnapshots",)
    delete_actions = ()

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_snapshots", "Snapshots", OwnerIds=["self"], Filters=filters):
            began, size = item.get("StartTime"), item.get("VolumeSize", 0)
            yield AwsResource(self.name, item["SnapshotId"], tags.of(item), created_at=began, size_gib=size)


KIND = Snapshots()
