"""Where a resource is, and the links by which resources name each other."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.clouds.gcp.kinds import KINDS, Kind

BASE = "https://www.googleapis.com/compute/v1/"
"""Google's links start like this, whichever endpoint was called. They are names here, and are never requested."""
NAME = "[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?"
_LINK = re.compile(r"(?:(?:.*/)?projects/([^/]+))?/?(global|(?:regions|zones)/[^/]+)/(\w+)/([^/]+)")
_HOLDING = {
    *("target", "backendService", "urlMap", "sslCertificates", "defaultService", "service", "group", "healthChecks"),
    *("backupPool", "source", "network", "subnetwork"),
}
"""What these fields name must exist, and cannot be deleted."""
_LOOSE = {"instances", "nextHopInstance", "sourceDisk"}


class Ref(NamedTuple):
    project: str
    scope: str
    """`global`, `regions/NAME` or `zones/NAME`."""
    collection: str
    name: str

    def __str__(self) -> str:
        return f"projects/{self.project}/{self.scope}/{self.collection}/{self.name}"

    @property
    def link(self) -> str:
        return BASE + str(self)

    @property
    def kind(self) -> Kind:
        return KINDS[self.scope.partition("/")[0], self.collection]

    @property
    def place(self) -> dict[str, str]:
        """The field `region` or `zone` of what is in this scope."""
        if self.scope == "global":
            return {}
        return {self.scope.partition("s/")[0]: f"{BASE}projects/{self.project}/{self.scope}"}


def parse(link: str, project: str = "") -> Ref:
    """Takes a URL, a path, or a path within `project`."""
    if not (match := _LINK.fullmatch(link)) or (match[2].partition("/")[0], match[3]) not in KINDS:
        raise errors.invalid("resource", link, "The URL is malformed.")
    return Ref(match[1] or project, match[2], match[3], match[4])


def resolve(value: Any, project: str, hold: Callable[[Ref], None], field: str = "") -> Any:
    """A copy with every link in full. `hold` gets each resource that the value keeps from being deleted."""
    if isinstance(value, dict):
        return {
            key: dict(each) if key == "labels" else resolve(each, project, hold, key) for key, each in value.items()
        }
    if isinstance(value, list):
        return [resolve(each, project, hold, field) for each in value]
    if not isinstance(value, str) or field not in _HOLDING | _LOOSE:
        return value
    ref = parse(value, project)
    if field in _HOLDING:
        hold(ref)
    return ref.link
