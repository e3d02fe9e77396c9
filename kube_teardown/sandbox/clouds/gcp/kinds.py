"""The collections that the fake serves, with the methods that Google's API has for each."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["global", "regions", "zones"]


@dataclass(frozen=True)
class Kind:
    resource: str
    """Its name in the API's description, such as `regionBackendServices`."""
    collection: str
    """Its name in a path, such as `backendServices`."""
    level: Level
    singular: str
    methods: frozenset[str]

    @property
    def has_labels(self) -> bool:
        return "setLabels" in self.methods

    @property
    def has_fingerprint(self) -> bool:
        return self.collection in _FINGERPRINTED

    def permission(self, method: str) -> str:
        resource = "disks" if self.collection == "disks" else self.resource
        return f"compute.{resource}.{_VERBS.get(method, method)}"


_FINGERPRINTED = {"backendServices", "forwardingRules", "targetHttpProxies", "targetHttpsProxies", "urlMaps"}
_VERBS = {
    "aggregatedList": "list",
    "insert": "create",
    "patch": "update",
    "wait": "get",
    "listInstances": "list",
    "addInstances": "update",
    "removeInstances": "update",
    "listNetworkEndpoints": "get",
}
_MEMBERS = "addInstances removeInstances listInstances"
_TABLE: tuple[tuple[str, str, dict[Level, tuple[str, str]]], ...] = (
    (
        "addresses",
        "address",
        {"regions": ("addresses", "aggregatedList setLabels"), "global": ("globalAddresses", "setLabels")},
    ),
    (
        "forwardingRules",
        "forwardingRule",
        {
            "regions": ("forwardingRules", "aggregatedList patch setLabels"),
            "global": ("globalForwardingRules", "patch setLabels"),
        },
    ),
    ("targetPools", "targetPool", {"regions": ("targetPools", "aggregatedList addInstance removeInstance")}),
    (
        "targetHttpProxies",
        "targetHttpProxy",
        {"global": ("targetHttpProxies", "aggregatedList patch"), "regions": ("regionTargetHttpProxies", "")},
    ),
    (
        "targetHttpsProxies",
        "targetHttpsProxy",
        {"global": ("targetHttpsProxies", "aggregatedList patch"), "regions": ("regionTargetHttpsProxies", "patch")},
    ),
    (
        "urlMaps",
        "urlMap",
        {"global": ("urlMaps", "aggregatedList patch update"), "regions": ("regionUrlMaps", "patch update")},
    ),
    (
        "sslCertificates",
        "sslCertificate",
        {"global": ("sslCertificates", "aggregatedList"), "regions": ("regionSslCertificates", "")},
    ),
    (
        "backendServices",
        "backendService",
        {
            "global": ("backendServices", "aggregatedList patch update"),
            "regions": ("regionBackendServices", "patch update"),
        },
    ),
    (
        "healthChecks",
        "healthCheck",
        {"global": ("healthChecks", "aggregatedList patch update"), "regions": ("regionHealthChecks", "patch update")},
    ),
    ("httpHealthChecks", "httpHealthCheck", {"global": ("httpHealthChecks", "patch update")}),
    ("firewalls", "firewall", {"global": ("firewalls", "patch update")}),
    ("routes", "route", {"global": ("routes", "")}),
    ("instanceGroups", "instanceGroup", {"zones": ("instanceGroups", f"aggregatedList {_MEMBERS}")}),
    (
        "networkEndpointGroups",
        "networkEndpointGroup",
        {"zones": ("networkEndpointGroups", "aggregatedList listNetworkEndpoints")},
    ),
    ("disks", "disk", {"zones": ("disks", "aggregatedList setLabels"), "regions": ("regionDisks", "setLabels")}),
    ("snapshots", "snapshot", {"global": ("snapshots", "setLabels")}),
    (
        "instances",
        "instance",
        {"zones": ("instances", "aggregatedList setLabels attachDisk detachDisk setDiskAutoDelete")},
    ),
    ("networks", "network", {"global": ("networks", "patch")}),
    ("subnetworks", "subnetwork", {"regions": ("subnetworks", "aggregatedList")}),
)
_OPERATIONS: dict[Level, str] = {"global": "globalOperations", "regions": "regionOperations", "zones": "zoneOperations"}

KINDS: dict[tuple[str, str], Kind] = {
    (level, collection): Kind(
        resource, collection, level, singular, frozenset(f"get list insert delete {methods}".split())
    )
    for collection, singular, levels in _TABLE
    for level, (resource, methods) in levels.items()
} | {
    (level, "operations"): Kind(resource, "operations", level, "operation", frozenset({"get", "wait"}))
    for level, resource in _OPERATIONS.items()
}
"""By level and collection."""

AGGREGATED = {kind.collection: kind for kind in KINDS.values() if "aggregatedList" in kind.methods}
REGIONS = {region: tuple(f"{region}-{zone}" for zone in "bcd") for region in ("europe-west1", "us-east1")}
SCOPES = ("global", *(f"regions/{r}" for r in REGIONS), *(f"zones/{z}" for zones in REGIONS.values() for z in zones))
