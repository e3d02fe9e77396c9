"""EC2 instances."""

import json
from collections.abc import Iterator

from kube_teardown.clouds.aws import spot, tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Command, Filters, IdFilter
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.resources import Role


class Instances(AwsKind):
    name = "Instance"
    role = Role.INSTANCE
    read_actions = ("ec2:DescribeInstances", "ec2:DescribeInstanceAttribute")
    delete_actions = (spot.ACTION, "ec2:TerminateInstances")
    id_filter = IdFilter("i-", "instance-id")
    machine_tag_values = ("",)  # Kubermatic's.

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for reservation in aws.pages("ec2", "describe_instances", "Reservations", Filters=filters):
            for item in reservation["Instances"]:
                disks = {each["DeviceName"]: each.get("Ebs", {}) for each in item.get("BlockDeviceMappings", ())}
                yield AwsResource(
                    self.name,
                    item["InstanceId"],
                    tags.of(item),
                    item.get("VpcId"),
                    takes={disk["VolumeId"]: name for name, disk in disks.items() if disk.get("DeleteOnTermination")},
                    going=item["State"]["Name"] == "shutting-down",
                    gone=item["State"]["Name"] == "terminated",
                    managed=item.get("Operator", {}).get("Managed", False),
                    about=tags.of(item).get("Name", ""),
                    spot_request=item.get("SpotInstanceRequestId", ""),
                    created_at=item.get("LaunchTime"),
                    variant=item.get("InstanceType", ""),
                )

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("ec2", "terminate_instances", InstanceIds=[resource.id])

    def unprotect_command(self, aws: Calls, resource: AwsResource) -> Command | None:
        id = resource.id
        answer = aws.call("ec2", "describe_instance_attribute", InstanceId=id, Attribute="disableApiTermination")
        if not answer.get("DisableApiTermination", {}).get("Value"):
            return None
        return ["ec2", "modify-instance-attribute", "--instance-id", id, "--no-disable-api-termination"]

    def delete_command(self, resource: AwsResource) -> Command:
        return ["ec2", "terminate-instances", "--instance-ids", resource.id]

    def keep_disk_command(self, resource: AwsResource, disk: str) -> Command:
        mapping = json.dumps([{"DeviceName": resource.takes[disk], "Ebs": {"DeleteOnTermination": False}}])
        return ["ec2", "modify-instance-attribute", "--instance-id", resource.id, "--block-device-mappings", mapping]


KIND = Instances()
