"""Makes resources in one VPC, with whatever tags it is given."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Tags = Mapping[str, str]


def tag_list(tags: Tags) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _ec2_tags(resource_type: str, tags: Tags) -> dict[str, Any]:
    return {"TagSpecifications": [{"ResourceType": resource_type, "Tags": tag_list(tags)}]} if tags else {}


def _elb_tags(tags: Tags) -> dict[str, Any]:
    return {"Tags": tag_list(tags)} if tags else {}


def _unique(prefix: str) -> str:
    return prefix + secrets.token_hex(8)


class Network:
    """Each method returns the id, or the ARN, or for a classic load balancer the name."""

    def __init__(self, client: Callable[[str], Any], region: str):
        self._client, self._ec2 = client, client("ec2")
        self.zone = f"{region}a"
        self.vpc_id: str = self._ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        subnet = self._ec2.create_subnet(VpcId=self.vpc_id, CidrBlock="10.0.0.0/16", AvailabilityZone=self.zone)
        self.subnet_id: str = subnet["Subnet"]["SubnetId"]

    def instance(self, tags: Tags, groups: Sequence[str] = ()) -> str:
        answer = self._ec2.run_instances(
            ImageId="ami-00000000",
            InstanceType="m5.large",
            MinCount=1,
            MaxCount=1,
            SubnetId=self.subnet_id,
            SecurityGroupIds=list(groups),
            **_ec2_tags("instance", tags),
        )
        return str(answer["Instances"][0]["InstanceId"])

    def spot_instance(self, tags: Tags, type: str = "persistent") -> tuple[str, str]:
        """The ids of the instance and of its request."""
        launch = {"ImageId": "ami-00000000", "InstanceType": "m5.large", "SubnetId": self.subnet_id}
        (request,) = self._ec2.request_spot_instances(Type=type, LaunchSpecification=launch)["SpotInstanceRequests"]
        self._ec2.create_tags(Resources=[request["InstanceId"]], Tags=tag_list(tags))
        return request["InstanceId"], request["SpotInstanceRequestId"]

    def disk(self, tags: Tags) -> str:
        answer = self._ec2.create_volume(AvailabilityZone=self.zone, Size=1, **_ec2_tags("volume", tags))
        return str(answer["VolumeId"])

    def snapshot(self, tags: Tags, disk: str) -> str:
        return str(self._ec2.create_snapshot(VolumeId=disk, **_ec2_tags("snapshot", tags))["SnapshotId"])

    def interface(self, tags: Tags, groups: Sequence[str] = (), description: str = "") -> str:
        answer = self._ec2.create_network_interface(
            SubnetId=self.subnet_id,
            Groups=list(groups),
            Description=description,
            **_ec2_tags("network-interface", tags),
        )
        return str(answer["NetworkInterface"]["NetworkInterfaceId"])

    def address(self, tags: Tags, interface: str | None = None) -> str:
        address = self._ec2.allocate_address(Domain="vpc", **_ec2_tags("elastic-ip", tags))["AllocationId"]
        if interface:
            self._ec2.associate_address(AllocationId=address, NetworkInterfaceId=interface)
        return str(address)

    def group(self, tags: Tags, prefix: str = "group-", description: str = "sandbox") -> str:
        answer = self._ec2.create_security_group(
            GroupName=_unique(prefix),
            Description=description,
            VpcId=self.vpc_id,
            **_ec2_tags("security-group", tags),
        )
        return str(answer["GroupId"])

    def rule(self, group: str, peer: str, egress: bool = False) -> str:
        """A rule in `group` that refers to the group `peer`."""
        ec2 = self._ec2
        authorize = ec2.authorize_security_group_egress if egress else ec2.authorize_security_group_ingress
        permission = {
            "IpProtocol": "tcp",
            "FromPort": 80,
            "ToPort": 80,
            "UserIdGroupPairs": [{"GroupId": peer}],
        }
        answer = authorize(GroupId=group, IpPermissions=[permission])
        return str(answer["SecurityGroupRules"][0]["SecurityGroupRuleId"])

    def classic_load_balancer(self, tags: Tags, groups: Sequence[str]) -> str:
        name = _unique("a")
        self._client("elb").create_load_balancer(
            LoadBalancerName=name,
            Listeners=[{"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}],
            Subnets=[self.subnet_id],
            SecurityGroups=list(groups),
            **_elb_tags(tags),
        )
        return name

    def load_balancer(self, tags: Tags, groups: Sequence[str] = (), target_group: str | None = None) -> str:
        elbv2 = self._client("elbv2")
        answer = elbv2.create_load_balancer(
            Name=_unique("k8s-"),
            Type="network",
            Subnets=[self.subnet_id],
            **({"SecurityGroups": list(groups)} if groups else {}),
            **_elb_tags(tags),
        )
        arn = str(answer["LoadBalancers"][0]["LoadBalancerArn"])
        if target_group:
            forward = {"Type": "forward", "TargetGroupArn": target_group}
            elbv2.create_listener(LoadBalancerArn=arn, Protocol="TCP", Port=80, DefaultActions=[forward])
        return arn

    def target_group(self, tags: Tags) -> str:
        answer = self._client("elbv2").create_target_group(
            Name=_unique("k8s-"), Protocol="TCP", Port=30080, VpcId=self.vpc_id, **_elb_tags(tags)
        )
        return str(answer["TargetGroups"][0]["TargetGroupArn"])
