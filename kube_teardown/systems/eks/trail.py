"""The notes that must outlast an EKS cluster, whose record goes with it. They lie in tags on its VPC.

They are written just before the cluster is deleted, and removed when the teardown is over. So a run that finds the
cluster gone still knows its VPC, and what the earlier run left.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from kube_teardown.clouds.aws import tags
from kube_teardown.systems.eks.api import Eks
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Note, Notes

MOST_TAGS = 10
TAG_LENGTH = 256
NOTES = (notes.LEFT_OVER, notes.NOT_CHECKED)
"""In the order in which they get room."""


class Trail(NamedTuple):
    vpc: str
    notes: dict[Note, list[str]]


def write(eks: Eks, vpc: str, noted: Notes) -> None:
    lines = [sorted(noted.get(note, ())) for note in NOTES]
    while len(text := json.dumps(lines)) > MOST_TAGS * TAG_LENGTH:
        last = next(each for each in reversed(lines) if set(each) - {notes.OVERFLOW})
        last[:] = [notes.OVERFLOW, *[line for line in last if line != notes.OVERFLOW][:-1]]
    pieces = (text[start : start + TAG_LENGTH] for start in range(0, len(text), TAG_LENGTH))
    written = [{"Key": key, "Value": piece} for key, piece in zip(_keys(eks), pieces, strict=False)]
    eks.client.call("ec2", "create_tags", Resources=[vpc], Tags=written)


def read(eks: Eks) -> list[Trail]:
    """One for each VPC in which a teardown of that name has not ended."""
    filters = [{"Name": "tag-key", "Values": _keys(eks)[:1]}]
    vpcs = eks.client.pages("ec2", "describe_vpcs", "Vpcs", Filters=filters)
    return [Trail(vpc["VpcId"], _parsed(tags.of(vpc).get(key, "") for key in _keys(eks))) for vpc in vpcs]


def remove(eks: Eks, vpc: str) -> None:
    eks.client.call("ec2", "delete_tags", Resources=[vpc], Tags=[{"Key": key} for key in _keys(eks)])


def _keys(eks: Eks) -> list[str]:
    return [f"{notes.PREFIX}eks.{notes.digest(eks.name)}.{number}" for number in range(MOST_TAGS)]


def _parsed(pieces: Iterable[str]) -> dict[Note, list[str]]:
    """The end of an earlier, longer text may follow it."""
    try:
        lines, _ = json.JSONDecoder().raw_decode("".join(pieces))
        return {note: [*map(str, members)] for note, members in zip(NOTES, lines, strict=False)}
    except (ValueError, TypeError):
        return {notes.NOT_CHECKED: ["what an earlier run left: its tags on the VPC cannot be read"]}
