"""The types of resource that the fake serves, and the parts that each holds in its own body."""

from collections.abc import Iterator
from dataclasses import dataclass

from kube_teardown.sandbox.clouds.azure import ids
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.objects import Object

ADDRESS = "Microsoft.Network/publicIPAddresses"
BALANCER = "Microsoft.Network/loadBalancers"
GATEWAY = "Microsoft.Network/applicationGateways"
INTERFACE = "Microsoft.Network/networkInterfaces"
NETWORK = "Microsoft.Network/virtualNetworks"
PRIVATE_ENDPOINT = "Microsoft.Network/privateEndpoints"
PRIVATE_LINK = "Microsoft.Network/privateLinkServices"
ROUTE_TABLE = "Microsoft.Network/routeTables"
SECURITY_GROUP = "Microsoft.Network/networkSecurityGroups"
AVAILABILITY_SET = "Microsoft.Compute/availabilitySets"
DISK = "Microsoft.Compute/disks"
MACHINE = "Microsoft.Compute/virtualMachines"
SCALE_SET = "Microsoft.Compute/virtualMachineScaleSets"
SCALE_SET_MACHINE = f"{SCALE_SET}/virtualMachines"
SNAPSHOT = "Microsoft.Compute/snapshots"
IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
STORAGE_ACCOUNT = "Microsoft.Storage/storageAccounts"
LOCK = "Microsoft.Authorization/locks"

FRONTENDS, POOLS, RULES, PROBES = "frontendIPConfigurations", "backendAddressPools", "loadBalancingRules", "probes"


@dataclass(frozen=True)
class Kind:
    type: str
    parts: tuple[str, ...] = ()
    """The lists in `properties` whose items have ids of their own."""
    single_parts: tuple[str, ...] = ()
    """Those of them whose items can be written and deleted one at a time."""
    unique_id: str = ""
    """The property that tells it from an earlier resource of the same name."""
    has_location: bool = True

    @property
    def is_network(self) -> bool:
        return self.type.startswith("Microsoft.Network/")


def _network(type: str, *parts: str, single: tuple[str, ...] = ()) -> Kind:
    return Kind(type, (*parts, *single), single, "" if type == PRIVATE_LINK else "resourceGuid")


KINDS = {
    kind.type.lower(): kind
    for kind in (
        Kind(ids.GROUP),
        Kind(LOCK, has_location=False),
        _network(ADDRESS),
        _network(BALANCER, FRONTENDS, RULES, PROBES, "outboundRules", single=(POOLS, "inboundNatRules")),
        _network(GATEWAY, FRONTENDS, "gatewayIPConfigurations"),
        _network(INTERFACE, "ipConfigurations"),
        _network(NETWORK, single=("subnets",)),
        Kind(PRIVATE_ENDPOINT, ("privateLinkServiceConnections",)),
        _network(PRIVATE_LINK, "ipConfigurations"),
        _network(ROUTE_TABLE, single=("routes",)),
        _network(SECURITY_GROUP, single=("securityRules",)),
        Kind(AVAILABILITY_SET),
        Kind(DISK, unique_id="uniqueId"),
        Kind(MACHINE, unique_id="vmId"),
        Kind(SCALE_SET, unique_id="uniqueId"),
        Kind(SCALE_SET_MACHINE, unique_id="vmId"),
        Kind(SNAPSHOT, unique_id="uniqueId"),
        Kind(IDENTITY, unique_id="principalId"),
        Kind(STORAGE_ACCOUNT),
    )
}


def holder_of(id: str) -> tuple[Kind, str, str]:
    """The kind and id of the resource whose body holds this one, and the list that it is in, if it is a part."""
    if kind := KINDS.get(ids.type_of(id).lower()):
        return kind, id, ""
    type, _, wanted = ids.type_of(id).rpartition("/")
    if (kind := KINDS.get(type.lower())) and (part := next((p for p in kind.parts if ids.same(p, wanted)), "")):
        return kind, ids.parent_of(id), part
    raise ArmError(404, "InvalidResourceType", f"The resource type '{ids.type_of(id)}' could not be found.")


def parts_of(resource: Object) -> Iterator[Object]:
    for part in holder_of(resource["id"])[0].parts:
        yield from resource["properties"].get(part, ())
