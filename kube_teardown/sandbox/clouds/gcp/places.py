"""Projects, regions and zones, which can only be read."""

import zlib
from collections.abc import Mapping

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.clouds.gcp.filters import compile_filter
from kube_teardown.sandbox.clouds.gcp.kinds import REGIONS
from kube_teardown.sandbox.clouds.gcp.links import BASE
from kube_teardown.sandbox.clouds.gcp.routing import Route
from kube_teardown.sandbox.objects import Object


def number_of(project: str) -> str:
    """It may stand for the project in a path. The `id` that the API shows is another number."""
    return str(10**11 + zlib.crc32(project.encode()))


def read(route: Route, query: Mapping[str, str], hosts: Mapping[str, str | None]) -> Object:
    if route.method == "getXpnHost":
        host = hosts[route.project]
        return _project(host, hosts) if host else {}
    if route.kind.collection == "projects":
        return _project(route.project, hosts)
    places = _places(route.project, route.kind.collection)
    if route.method == "list":
        items = list(filter(compile_filter(query.get("filter", "")), places.values()))
        return {"kind": f"compute#{route.kind.singular}List"} | ({"items": items} if items else {})
    if route.name not in places:
        raise errors.not_found(f"projects/{route.project}/{route.kind.collection}/{route.name}")
    return places[route.name]


def _project(name: str, hosts: Mapping[str, str | None]) -> Object:
    return {
        "kind": "compute#project",
        "id": str(zlib.crc32(name.encode()) << 24),
        "name": name,
        "selfLink": f"{BASE}projects/{name}",
        "xpnProjectStatus": "HOST" if name in hosts.values() else "UNSPECIFIED_XPN_PROJECT_STATUS",
    }


def _places(project: str, level: str) -> dict[str, Object]:
    base = f"{BASE}projects/{project}"
    if level == "regions":
        own: Object = {name: {"zones": [f"{base}/zones/{z}" for z in zones]} for name, zones in REGIONS.items()}
    else:
        own = {zone: {"region": f"{base}/regions/{name}"} for name, zones in REGIONS.items() for zone in zones}
    return {
        name: {"kind": f"compute#{level[:-1]}", "name": name, "status": "UP", "selfLink": f"{base}/{level}/{name}"}
        | more
        for name, more in own.items()
    }
