"""Short questions to the sandbox's AWS, and the IAM policy that users of the first release have."""

import json
from pathlib import Path

from kube_teardown.clouds.protocol import Evidence

KEEP = "kube-teardown.dev/keep"


def find(cloud, **evidence):
    """One look's findings, by name."""
    return {finding.name: finding for finding in cloud.find(Evidence(**evidence))}


def under_the_released_policy(aws):
    policy = json.loads((Path(__file__).parent / "roles_of_c50538b" / "aws-policy.json").read_text())
    aws.faults.allowed = {action for statement in policy["Statement"] for action in statement["Action"]}


def keep_tags(aws):
    """The keep tag's value on everything that has one, by id."""
    tagged = {tag["ResourceId"]: [tag] for tag in aws.client("ec2").describe_tags()["Tags"] if tag["Key"] == KEEP}
    for arn in (id for id in aws.ids() if id.startswith("arn:")):
        tagged[arn] = aws.client("elbv2").describe_tags(ResourceArns=[arn])["TagDescriptions"][0]["Tags"]
    for classic in aws.client("elb").describe_load_balancers()["LoadBalancerDescriptions"]:
        name = classic["LoadBalancerName"]
        tagged[name] = aws.client("elb").describe_tags(LoadBalancerNames=[name])["TagDescriptions"][0]["Tags"]
    return {id: tag["Value"] for id, tags in tagged.items() for tag in tags if tag["Key"] == KEEP}


def attach(aws, disk, instance, ends_with_it=False):
    ec2 = aws.client("ec2")
    device = f"/dev/sd{disk[-4:]}"
    ec2.attach_volume(VolumeId=disk, InstanceId=instance, Device=device)
    if ends_with_it:
        mapping = {"DeviceName": device, "Ebs": {"DeleteOnTermination": True}}
        ec2.modify_instance_attribute(InstanceId=instance, BlockDeviceMappings=[mapping])
