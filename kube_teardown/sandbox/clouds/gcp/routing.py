"""Which method of the Compute API a request calls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.clouds.gcp.kinds import AGGREGATED, KINDS, Kind
from kube_teardown.sandbox.clouds.gcp.links import Ref

PREFIX = "/compute/v1/"
_IN_SCOPE = re.compile(r"/(global|(?:regions|zones)/[^/]+)/(\w+)(?:/([^/]+)(?:/(\w+))?)?")
_ON_COLLECTION = {"GET": "list", "POST": "insert"}
_ON_RESOURCE = {"GET": "get", "DELETE": "delete", "PATCH": "patch", "PUT": "update"}
PLACES = {
    name: Kind(name, name, "global", name[:-1], frozenset(methods))
    for name, methods in (("projects", ("get", "getXpnHost")), ("regions", ("get", "list")), ("zones", ("get", "list")))
}
_EVERYWHERE = {"alt", "prettyPrint"}
_PAGING = {"filter", "maxResults", "pageToken"}
_PARAMETERS = {
    "get": set(),
    "getXpnHost": set(),
    "wait": set(),
    "list": _PAGING,
    "aggregatedList": _PAGING | {"includeAllScopes"},
    "listInstances": {"maxResults", "pageToken"},
    "listNetworkEndpoints": {"maxResults", "pageToken"},
    "detachDisk": {"requestId", "deviceName"},
    "setDiskAutoDelete": {"requestId", "deviceName", "autoDelete"},
}


def parameters(kind: Kind, method: str) -> set[str]:
    """The query parameters that the fake takes. It refuses the others, rather than ignore what they ask for."""
    if method == "setLabels" and kind.level == "global":
        return _EVERYWHERE
    return _EVERYWHERE | _PARAMETERS.get(method, {"requestId"})


@dataclass(frozen=True)
class Route:
    kind: Kind
    method: str
    project: str
    scope: str = "global"
    name: str = ""

    @property
    def id(self) -> str:
        """Such as `compute.regionBackendServices.delete`."""
        return f"compute.{self.kind.resource}.{self.method}"

    @property
    def ref(self) -> Ref:
        return Ref(self.project, self.scope, self.kind.collection, self.name)

    @property
    def permissions(self) -> list[str]:
        if self.method == "getXpnHost":
            return ["compute.projects.get"]
        changes_network = self.kind.collection in ("firewalls", "routes") and self.method not in ("get", "list")
        return [self.kind.permission(self.method), *["compute.networks.updatePolicy"] * changes_network]


def route(verb: str, path: str, query: Mapping[str, str]) -> Route:
    match = re.fullmatch(f"{PREFIX}projects/([^/]+)(.*)", path)
    found = _route(verb, match[1], match[2]) if match else None
    if found is None or found.method not in found.kind.methods:
        raise errors.GoogleError(404, "noSuchMethod", f"The sandbox has no method {verb} {path}")
    if unknown := set(query) - parameters(found.kind, found.method):
        raise errors.GoogleError(400, "invalidParameter", f"{found.id} takes no {min(unknown)!r} in the sandbox")
    return found


def _route(verb: str, project: str, rest: str) -> Route | None:
    if match := _IN_SCOPE.fullmatch(rest):
        scope, collection, name, action = match.groups("")
        kind = KINDS.get((scope.partition("/")[0], collection))
        if not action:
            method = (_ON_RESOURCE if name else _ON_COLLECTION).get(verb, "")
        else:
            is_standard = action in (*_ON_RESOURCE.values(), *_ON_COLLECTION.values(), "aggregatedList")
            method = action if verb == "POST" and not is_standard else ""
        return Route(kind, method, project, scope, name) if kind else None
    match verb, rest.split("/")[1:]:
        case "GET", ["aggregated", collection] if collection in AGGREGATED:
            return Route(AGGREGATED[collection], "aggregatedList", project)
        case "GET", ["regions" | "zones" as level, *names] if len(names) <= 1:
            return Route(PLACES[level], "get" if names else "list", project, name="".join(names))
        case "GET", [] | ["getXpnHost"]:
            return Route(PLACES["projects"], "getXpnHost" if rest else "get", project)
    return None
