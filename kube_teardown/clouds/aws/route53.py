"""Route 53, as the rule for DNS records sees it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from kube_teardown.clouds.aws import kinds, tags
from kube_teardown.clouds.aws.kind import Calls, Json
from kube_teardown.clouds.dns.records import ADDRESS_TYPES, RecordSet, Zone, plain
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.resources import Role

READ_ACTIONS = ("route53:ListHostedZones", "route53:ListResourceRecordSets", "route53:ListTagsForResources")
DELETE_ACTIONS = ("route53:ChangeResourceRecordSets",)
ZONES_PER_TAGS_CALL = 10
MOST_VALUES, MOST_CHARACTERS = 1000, 32000
"""In one change."""
BALANCER_NAME = re.compile(r".+\.elb(\.[-\w]+)?\.amazonaws\.com(\.cn)?")
BALANCERS = (("elb", "LoadBalancerDescriptions"), ("elbv2", "LoadBalancers"))


class Route53:
    title = "Route 53"
    provider = "aws"
    change_permission = DELETE_ACTIONS[0]

    def __init__(self, aws: Calls):
        self._aws = aws
        self.roles: Mapping[str, Role] = {name: kind.role for name, kind in kinds.by_name().items()}

    def zones(self) -> list[Zone]:
        return [
            Zone(each["Id"].rpartition("/")[2], _name(each["Name"]), each.get("Config", {}).get("PrivateZone", False))
            for each in self._aws.pages("route53", "list_hosted_zones", "HostedZones")
        ]

    def tags(self, zones: Collection[Zone]) -> dict[Zone, Mapping[str, str]]:
        by_id = {zone.id: zone for zone in zones}
        ids = list(by_id)
        found: dict[Zone, Mapping[str, str]] = {}
        for start in range(0, len(ids), ZONES_PER_TAGS_CALL):
            batch = ids[start : start + ZONES_PER_TAGS_CALL]
            answer = self._aws.call("route53", "list_tags_for_resources", ResourceType="hostedzone", ResourceIds=batch)
            found |= {by_id[each["ResourceId"]]: tags.of(each) for each in answer["ResourceTagSets"]}
        return found

    def records(self, zone: Zone) -> list[RecordSet]:
        listed = self._aws.pages("route53", "list_resource_record_sets", "ResourceRecordSets", HostedZoneId=zone.id)
        return [_record(zone, each) for each in listed]

    def fit_one_change(self, records: Sequence[RecordSet]) -> bool:
        values = [value for record in records for value in record.values]
        # The values here have lost a final dot, and perhaps a first label.
        return (
            len(values) <= MOST_VALUES and sum(len(value) + len("dualstack..") for value in values) <= MOST_CHARACTERS
        )

    def delete(self, zone: Zone, records: Iterable[RecordSet]) -> None:
        changes = [{"Action": "DELETE", "ResourceRecordSet": record.listed_as} for record in records]
        batch = {"Comment": "kube-teardown", "Changes": changes}
        self._aws.call("route53", "change_resource_record_sets", HostedZoneId=zone.id, ChangeBatch=batch)

    def denial(self, error: DeniedError) -> str:
        lacking = next((action for action in READ_ACTIONS if action in error.remedy), ", ".join(READ_ACTIONS))
        return f"not allowed to {lacking}"

    def is_own_account(self, role: str) -> bool:
        return role.split(":")[4:5] == [self._aws.call("sts", "get_caller_identity")["Account"]]

    def is_balancer_name(self, address: str) -> bool:
        return bool(BALANCER_NAME.fullmatch(address))

    def balancer_addresses(self) -> set[str]:
        listed = (each for api, key in BALANCERS for each in self._aws.pages(api, "describe_load_balancers", key))
        return {plain(each.get("DNSName", "")) for each in listed}

    def reserved_addresses(self) -> set[str]:
        return {each.get("PublicIp", "") for each in self._aws.call("ec2", "describe_addresses")["Addresses"]}


def _record(zone: Zone, listed: Json) -> RecordSet:
    alias = listed.get("AliasTarget")
    values = [alias["DNSName"]] if alias else [each["Value"] for each in listed.get("ResourceRecords", ())]
    if listed["Type"] in ADDRESS_TYPES:
        values = [_target(value) for value in values]
    name, set_id = _name(listed["Name"]), listed.get("SetIdentifier", "")
    return RecordSet(zone, name, listed["Type"], tuple(values), set_id, bool(alias), listed)


def _name(listed: str) -> str:
    """Route 53 lists `*` and other signs in octal."""
    return plain(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), listed))


def _target(value: str) -> str:
    """A load balancer also answers under two longer names."""
    name = _name(value)
    return re.sub(r"^(dualstack|ipv6)\.", "", name) if BALANCER_NAME.fullmatch(name) else name
