"""One hosted zone in the sandbox's Route 53, as its admin sees it."""

import secrets
from collections.abc import Iterable
from typing import Any

from kube_teardown.sandbox.clouds.aws.server import AwsServer

Record = dict[str, Any]
BALANCERS_ZONE = "Z215JYRZR1TBD5"


def record(name: str, type: str, *values: str, **routing: object) -> Record:
    return {"Name": name, "Type": type, "TTL": 300, "ResourceRecords": [{"Value": v} for v in values], **routing}


def alias(name: str, target: str, type: str = "A", **routing: object) -> Record:
    to = {"HostedZoneId": BALANCERS_ZONE, "DNSName": target, "EvaluateTargetHealth": True}
    return {"Name": name, "Type": type, "AliasTarget": to, **routing}


def mark(name: str, owner: str = "default", resource: str = "service/shop/web", **routing: object) -> Record:
    """An owner mark of external-dns. `name` is the TXT record's own."""
    text = f'"heritage=external-dns,external-dns/owner={owner},external-dns/resource={resource}"'
    return record(name, "TXT", text, **routing)


def title_of(listed: Record) -> str:
    """`*.example.com A blue`, as a report names it."""
    name = listed["Name"].rstrip(".").replace("\\052", "*")
    return " ".join(filter(None, (name, listed["Type"], listed.get("SetIdentifier"))))


class HostedZone:
    def __init__(self, aws: AwsServer, name: str = "example.com"):
        self.name, self._client = name, aws.client("route53")
        made = self._client.create_hosted_zone(Name=name, CallerReference=secrets.token_hex(8))
        self.id: str = made["HostedZone"]["Id"].rpartition("/")[2]

    def change(self, action: str, records: Iterable[Record]) -> None:
        if changes := [{"Action": action, "ResourceRecordSet": each} for each in records]:
            self._client.change_resource_record_sets(HostedZoneId=self.id, ChangeBatch={"Changes": changes})

    def add(self, *records: Record) -> set[str]:
        """Returns their titles."""
        self.change("UPSERT", records)
        return set(map(title_of, records))

    def records(self) -> dict[str, Record]:
        """Every field of every record but the zone's own NS and SOA, by title."""
        pages = self._client.get_paginator("list_resource_record_sets").paginate(HostedZoneId=self.id)
        found = {title_of(each): each for page in pages for each in page["ResourceRecordSets"]}
        return {title: each for title, each in found.items() if title not in (f"{self.name} NS", f"{self.name} SOA")}
