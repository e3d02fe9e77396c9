"""A resource's id is its path in the API: `projects/P/{global,regions/R,zones/Z}/COLLECTION/NAME`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

NAME = r"[a-z](?:[-a-z0-9]*[a-z0-9])?"
_PROJECT = r"[a-z0-9][-.:a-z0-9]*"
_PATH = re.compile(rf"(?:^|/)(projects/{_PROJECT}/(?:global|(?:regions|zones)/{NAME})/\w+/[-\w]+)$")
_PROVIDER_ID = re.compile(rf"gce:/+({_PROJECT})/({NAME})/({NAME})")
_HANDLE = re.compile(rf"projects/([^/]+)/(zones|regions)/([^/]+)/disks/({NAME})")
_MULTI_ZONE = "multi-zone"
_ANY = ("UNSPECIFIED", _MULTI_ZONE)


class Handle(NamedTuple):
    """What a volume says of its disk. A part that it leaves open is empty."""

    project: str
    place: str
    name: str
    is_multi_zone: bool = False
    """It stands for one disk of that name in each of several zones."""


def of_link(link: str) -> str:
    """The id in a resource's URL, whichever host and version that has. Empty for any other text."""
    return match[1] if (match := _PATH.search(link)) else ""


def of_instances(provider_ids: Iterable[str]) -> frozenset[str]:
    """Leaves out another provider's."""
    matches = filter(None, map(_PROVIDER_ID.fullmatch, provider_ids))
    return frozenset("projects/{}/zones/{}/instances/{}".format(*match.groups()) for match in matches)


def read_handle(handle: str) -> Handle | None:
    """Reads a CSI handle, or an in-tree volume's `pdName`. None if it cannot be a disk's."""
    if match := _HANDLE.fullmatch(handle):
        where = "" if match[3] in _ANY else f"{match[2]}/{match[3]}"
        return Handle("" if match[1] in _ANY else match[1], where, match[4], match[3] == _MULTI_ZONE)
    return Handle("", "", handle) if re.fullmatch(NAME, handle) else None


def is_hidden(id: str) -> bool:
    """Whether it is one of GKE Autopilot's instances, which Compute Engine does not list."""
    return "/instances/gk3-" in id


def is_project(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(_PROJECT, text))


def project(id: str) -> str:
    return id.split("/")[1]


def place(id: str) -> str:
    """`global`, `regions/R` or `zones/Z`."""
    return "/".join(id.split("/")[2:-2])


def collection(id: str) -> str:
    return id.split("/")[-2]


def name(id: str) -> str:
    return id.rpartition("/")[2]
