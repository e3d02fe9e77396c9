"""The kinds of resource that we ask Azure about, and one resource as its API gives it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from kube_teardown.clouds.azure import ids

Json = dict[str, Any]


class Kind(NamedTuple):
    name: str
    """As the report has it."""
    type: str
    """As ids and roles have it."""
    version: str = "2024-05-01"
    """That of the API."""


GROUP = Kind("ResourceGroup", "Microsoft.Resources/subscriptions/resourceGroups", "2021-04-01")
TAGS = Kind("Tags", "Microsoft.Resources/tags", "2021-04-01")
LOCK = Kind("Lock", "Microsoft.Authorization/locks", "2016-09-01")
BALANCER = Kind("LoadBalancer", "Microsoft.Network/loadBalancers")
FRONTEND = Kind("Frontend", f"{BALANCER.type}/frontendIPConfigurations")
BALANCING_RULE = Kind("LoadBalancingRule", f"{BALANCER.type}/loadBalancingRules")
PROBE = Kind("Probe", f"{BALANCER.type}/probes")
POOL = Kind("BackendPool", f"{BALANCER.type}/backendAddressPools")
OTHER_RULES = (
    Kind("OutboundRule", f"{BALANCER.type}/outboundRules"),
    Kind("InboundNatRule", f"{BALANCER.type}/inboundNatRules"),
    Kind("InboundNatPool", f"{BALANCER.type}/inboundNatPools"),
)
ADDRESS = Kind("PublicIPAddress", "Microsoft.Network/publicIPAddresses")
PRIVATE_LINK = Kind("PrivateLinkService", "Microsoft.Network/privateLinkServices")
SECURITY_GROUP = Kind("SecurityGroup", "Microsoft.Network/networkSecurityGroups")
SECURITY_RULE = Kind("SecurityRule", f"{SECURITY_GROUP.type}/securityRules")
ROUTE_TABLE = Kind("RouteTable", "Microsoft.Network/routeTables")
ROUTE = Kind("Route", f"{ROUTE_TABLE.type}/routes")
INTERFACE = Kind("NetworkInterface", "Microsoft.Network/networkInterfaces")
DISK = Kind("Disk", "Microsoft.Compute/disks", "2024-03-02")
SNAPSHOT = Kind("Snapshot", "Microsoft.Compute/snapshots", DISK.version)
MACHINE = Kind("VirtualMachine", "Microsoft.Compute/virtualMachines", "2024-07-01")
INSTANCE = Kind("VirtualMachine", "Microsoft.Compute/virtualMachineScaleSets/virtualMachines", MACHINE.version)

LISTED = (BALANCER, ADDRESS, PRIVATE_LINK, SECURITY_GROUP, ROUTE_TABLE, INTERFACE, DISK, SNAPSHOT, MACHINE)
"""Those that are listed in each resource group."""
PARTS = {BALANCER: (FRONTEND, BALANCING_RULE, PROBE), SECURITY_GROUP: (SECURITY_RULE,), ROUTE_TABLE: (ROUTE,)}
"""What we may take out of a resource that stays."""


def field(kind: Kind) -> str:
    """The last word of its type, under which its parent lists it."""
    return kind.type.rpartition("/")[2]


class Resource:
    def __init__(self, kind: Kind, body: Json):
        self.kind, self.body = kind, body
        self.path: str = body["id"]
        """Its id as Azure spells it."""
        self.id = self.path.lower()
        self.name = self.id.rpartition("/")[2]
        self.properties: Json = body.get("properties") or {}

    def __str__(self) -> str:
        return f"{self.kind.name} {self.id}"

    @property
    def group(self) -> str:
        return ids.group(self.id)

    @cached_property
    def tags(self) -> dict[str, str]:
        """Azure ignores the case of a key."""
        return {key.lower(): value or "" for key, value in (self.body.get("tags") or {}).items()}

    @property
    def is_going(self) -> bool:
        return self.properties.get("provisioningState") == "Deleting"

    def parts(self, *kinds: Kind) -> list["Resource"]:
        return [Resource(kind, body) for kind in kinds for body in self.properties.get(field(kind)) or ()]

    def texts(self, *path: str) -> list[str]:
        """The values at this path in its properties, in lower case. The path leads through lists too."""
        return [value.lower() for value in self.values(*path) if isinstance(value, str)]

    def text(self, *path: str) -> str:
        return next(iter(self.texts(*path)), "")

    def values(self, *path: str) -> list[Any]:
        return list(_at(self.properties, path))


def _at(value: Any, path: tuple[str, ...]) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _at(each, path)
    elif value and not path:
        yield value
    elif value and isinstance(value, dict):
        yield from _at(value.get(path[0]), path[1:])
