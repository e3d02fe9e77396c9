"""One declaration for each kind: how to list it, what it is attached to, and how to delete it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from kube_teardown.clouds.aws.client import Client, Json
from kube_teardown.clouds.aws.failures import GoneError
from kube_teardown.clouds.aws.resources import NLB_RULE, Kind, Resource

Filters = list[Json]
TAGS_PER_CALL = 20


@dataclass(frozen=True)
class Protection:
    is_on: Callable[[Client, Resource], bool]
    switch_off: Callable[[Resource], list[str]]
    """Arguments of the `aws` command, for the user to run."""


@dataclass(frozen=True)
class Declaration:
    find: Callable[[Client, Filters], Iterable[Resource]]
    """Only EC2 can filter: the rest list the whole region."""
    delete: Callable[[Client, Resource], object] | None = None
    protection: Protection | None = None
    blocks_when_borrowed: bool = False
    """If a stranger uses it: a blocker, or else kept."""


def _tags(item: Json, key: str = "Tags") -> dict[str, str]:
    return {tag["Key"]: tag.get("Value") or "" for tag in item.get(key, ())}


def _present(*ids: str | None) -> tuple[str, ...]:
    return tuple(id for id in ids if id)


def _tags_by_id(client: Client, service: str, ids: list[str]) -> dict[str, dict[str, str]]:
    """Leaves out what has gone since it was listed."""
    asked, answered = ("LoadBalancerNames", "LoadBalancerName") if service == "elb" else ("ResourceArns", "ResourceArn")
    tags: dict[str, dict[str, str]] = {}
    batches = [ids[start : start + TAGS_PER_CALL] for start in range(0, len(ids), TAGS_PER_CALL)]
    while batches:
        batch = batches.pop()
        try:
            answer = client.call(service, "describe_tags", **{asked: batch})
        except GoneError:
            # One that has gone fails the whole batch.
            batches += [[id] for id in batch] if len(batch) > 1 else []
        else:
            tags |= {item[answered]: _tags(item) for item in answer["TagDescriptions"]}
    return tags


def _with_tags(
    client: Client, service: str, operation: str, key: str, id_key: str
) -> Iterator[tuple[str, dict[str, str], Json]]:
    items = {item[id_key]: item for item in client.pages(service, operation, key)}
    for id, tags in _tags_by_id(client, service, list(items)).items():
        yield id, tags, items[id]


def _load_balancers(client: Client, _: Filters) -> Iterator[Resource]:
    for service, key, id_key, vpc_key in (
        ("elb", "LoadBalancerDescriptions", "LoadBalancerName", "VPCId"),
        ("elbv2", "LoadBalancers", "LoadBalancerArn", "VpcId"),
    ):
        for id, tags, item in _with_tags(client, service, "describe_load_balancers", key, id_key):
            groups = tuple(item.get("SecurityGroups", ()))
            yield Resource(Kind.LOAD_BALANCER, id, tags, item.get(vpc_key), item.get("DNSName", ""), uses=groups)


def _is_classic(balancer: Resource) -> bool:
    return not balancer.id.startswith("arn:")


def _delete_load_balancer(client: Client, balancer: Resource) -> None:
    if _is_classic(balancer):
        client.call("elb", "delete_load_balancer", LoadBalancerName=balancer.id)
    else:
        client.call("elbv2", "delete_load_balancer", LoadBalancerArn=balancer.id)


def _load_balancer_is_protected(client: Client, balancer: Resource) -> bool:
    if _is_classic(balancer):
        return False
    answer = client.call("elbv2", "describe_load_balancer_attributes", LoadBalancerArn=balancer.id)
    return {"Key": "deletion_protection.enabled", "Value": "true"} in answer["Attributes"]


def _target_groups(client: Client, _: Filters) -> Iterator[Resource]:
    for id, tags, item in _with_tags(client, "elbv2", "describe_target_groups", "TargetGroups", "TargetGroupArn"):
        balancers = tuple(item.get("LoadBalancerArns", ()))
        yield Resource(Kind.TARGET_GROUP, id, tags, item.get("VpcId"), attached_to=balancers)


def _instances(client: Client, filters: Filters) -> Iterator[Resource]:
    for reservation in client.pages("ec2", "describe_instances", "Reservations", Filters=filters):
        for item in reservation["Instances"]:
            disks = {each["DeviceName"]: each.get("Ebs", {}) for each in item.get("BlockDeviceMappings", ())}
            yield Resource(
                Kind.INSTANCE,
                item["InstanceId"],
                _tags(item),
                item.get("VpcId"),
                takes={disk["VolumeId"]: name for name, disk in disks.items() if disk.get("DeleteOnTermination")},
                going=item["State"]["Name"] == "shutting-down",
                gone=item["State"]["Name"] == "terminated",
                managed=item.get("Operator", {}).get("Managed", False),
            )


def _instance_is_protected(client: Client, instance: Resource) -> bool:
    answer = client.call(
        "ec2", "describe_instance_attribute", InstanceId=instance.id, Attribute="disableApiTermination"
    )
    return bool(answer.get("DisableApiTermination", {}).get("Value"))


def _volumes(client: Client, filters: Filters) -> Iterator[Resource]:
    for item in client.pages("ec2", "describe_volumes", "Volumes", Filters=filters):
        attachments = [a for a in item.get("Attachments", ()) if a.get("State") != "detached"]
        yield Resource(
            Kind.VOLUME,
            item["VolumeId"],
            _tags(item),
            attached_to=_present(*(attachment.get("InstanceId") for attachment in attachments)),
            going=item["State"] == "deleting",
            gone=item["State"] == "deleted",
            managed=item.get("Operator", {}).get("Managed", False),
        )


def _snapshots(client: Client, filters: Filters) -> Iterator[Resource]:
    for item in client.pages("ec2", "describe_snapshots", "Snapshots", OwnerIds=["self"], Filters=filters):
        yield Resource(Kind.SNAPSHOT, item["SnapshotId"], _tags(item))


def _interfaces(client: Client, filters: Filters) -> Iterator[Resource]:
    for item in client.pages("ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=filters):
        holder, description = item.get("Attachment", {}).get("InstanceId"), item.get("Description", "")
        managed = item.get("RequesterManaged", False)
        if managed and description.startswith("ELB "):
            # Nothing but the description says whose it is: a classic name, or the end of an ARN.
            holder = description.removeprefix("ELB ")
        yield Resource(
            Kind.INTERFACE,
            item["NetworkInterfaceId"],
            _tags(item, "TagSet"),
            item.get("VpcId"),
            attached_to=_present(holder),
            uses=tuple(group["GroupId"] for group in item.get("Groups", ())),
            managed=managed or (not holder and item["Status"] in ("in-use", "associated")),
        )


def _addresses(client: Client, _: Filters) -> Iterator[Resource]:
    for item in client.call("ec2", "describe_addresses")["Addresses"]:
        yield Resource(
            Kind.ADDRESS,
            item["AllocationId"],
            _tags(item),
            name=item.get("PublicIp", ""),
            attached_to=_present(item.get("NetworkInterfaceId") or item.get("InstanceId")),
            managed=bool(item.get("ServiceManaged")),
        )


def _groups(client: Client, filters: Filters) -> Iterator[Resource]:
    for item in client.pages("ec2", "describe_security_groups", "SecurityGroups", Filters=filters):
        yield Resource(Kind.GROUP, item["GroupId"], _tags(item), item.get("VpcId"), item["GroupName"])


def _rules(client: Client, _: Filters) -> Iterator[Resource]:
    """Those that refer to another group, or were made for a network load balancer. EC2 has no filter for either."""
    for item in client.pages("ec2", "describe_security_group_rules", "SecurityGroupRules"):
        peer, description = item.get("ReferencedGroupInfo", {}).get("GroupId"), item.get("Description", "")
        uses = (peer,) if peer and peer != item["GroupId"] else ()
        if uses or description.startswith(NLB_RULE):
            id, group = item["SecurityGroupRuleId"], item["GroupId"]
            yield Resource(Kind.RULE, id, name=description, uses=uses, parent=group, egress=item["IsEgress"])


def _revoke(client: Client, rule: Resource) -> None:
    operation = "revoke_security_group_egress" if rule.egress else "revoke_security_group_ingress"
    client.call("ec2", operation, GroupId=rule.parent, SecurityGroupRuleIds=[rule.id])


KINDS = {
    Kind.LOAD_BALANCER: Declaration(
        _load_balancers,
        _delete_load_balancer,
        Protection(
            _load_balancer_is_protected,
            lambda r: [
                *("elbv2", "modify-load-balancer-attributes", "--load-balancer-arn", r.id),
                *("--attributes", "Key=deletion_protection.enabled,Value=false"),
            ],
        ),
    ),
    Kind.TARGET_GROUP: Declaration(
        _target_groups,
        lambda client, r: client.call("elbv2", "delete_target_group", TargetGroupArn=r.id),
        blocks_when_borrowed=True,
    ),
    Kind.INSTANCE: Declaration(
        _instances,
        lambda client, r: client.call("ec2", "terminate_instances", InstanceIds=[r.id]),
        Protection(
            _instance_is_protected,
            lambda r: [
                "ec2",
                "modify-instance-attribute",
                "--instance-id",
                r.id,
                "--no-disable-api-termination",
            ],
        ),
    ),
    Kind.VOLUME: Declaration(
        _volumes,
        lambda client, r: client.call("ec2", "delete_volume", VolumeId=r.id),
        blocks_when_borrowed=True,
    ),
    Kind.SNAPSHOT: Declaration(_snapshots),
    Kind.INTERFACE: Declaration(
        _interfaces, lambda client, r: client.call("ec2", "delete_network_interface", NetworkInterfaceId=r.id)
    ),
    Kind.ADDRESS: Declaration(_addresses, lambda client, r: client.call("ec2", "release_address", AllocationId=r.id)),
    Kind.GROUP: Declaration(
        _groups,
        lambda client, r: client.call("ec2", "delete_security_group", GroupId=r.id),
        blocks_when_borrowed=True,
    ),
    Kind.RULE: Declaration(_rules, _revoke),
}


def delete(client: Client, resource: Resource) -> None:
    remove = KINDS[resource.kind].delete
    assert remove, f"a {resource.kind} is never deleted"
    with suppress(GoneError):
        remove(client, resource)
