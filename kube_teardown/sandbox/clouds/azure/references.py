"""What resources say about each other. Only the forward references are stored; those that lead back are derived."""

from collections.abc import Iterator
from typing import NamedTuple

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.objects import Object, dig


class Reference(NamedTuple):
    source: str
    """The resource or part that holds it."""
    field: str
    target: str
    deleted_along: bool = False
    """Whether its `deleteOption` is `Delete`."""


_BACK = {
    ("publicIPAddress", ""): "ipConfiguration",
    ("subnet", kinds.PRIVATE_ENDPOINT): "privateEndpoints",
    ("subnet", kinds.GATEWAY): "applicationGatewayIPConfigurations",
    ("subnet", ""): "ipConfigurations",
    ("networkSecurityGroup", kinds.NETWORK): "subnets",
    ("networkSecurityGroup", kinds.INTERFACE): "networkInterfaces",
    ("routeTable", ""): "subnets",
    ("loadBalancerBackendAddressPools", ""): "backendIPConfigurations",
    ("networkInterfaces", ""): "virtualMachine",
    ("availabilitySet", ""): "virtualMachines",
}
"""By the field, and the type of the resource that has it if that matters: the property of the target."""
_SINGLE = ("ipConfiguration", "virtualMachine")


def references_of(resource: Object) -> list[Reference]:
    parts = kinds.holder_of(resource["id"])[0].parts
    own = {key: value for key, value in resource["properties"].items() if key not in parts}
    found = list(_walk(resource["id"], "", own, None))
    for part in kinds.parts_of(resource):
        found += _walk(part["id"], "", part["properties"], None)
    return found


def _walk(source: str, field: str, value: object, around: Object | None) -> Iterator[Reference]:
    if isinstance(value, list):
        for each in value:
            yield from _walk(source, field, each, around)
    elif isinstance(value, dict):
        if isinstance(target := value.get("id") or value.get("privateLinkServiceId"), str):
            option = dig(value, "properties", "deleteOption") or dig(around, "deleteOption")
            yield Reference(source, field or "privateLinkServiceId", target, option == "Delete")
            return
        if field == "networkInterfaceConfigurations":
            source += f"/networkInterfaces/{value.get('name')}"
        elif field == "ipConfigurations":
            source += f"/ipConfigurations/{value.get('name')}"
        for key, each in value.items():
            yield from _walk(source, key, each, value)


def show(reference: Reference, target: Object) -> None:
    """Writes into the target's body what Azure shows there of this reference."""
    source, properties = reference.source, target["properties"]
    holder = ids.type_of(ids.top_of(source))
    if reference.field == "managedDisk":
        target["managedBy"], properties["diskState"] = source, "Attached"
    elif reference.field == "privateLinkServiceId":
        properties["privateEndpointConnections"].append(_connection(target, ids.top_of(source)))
    elif holder == kinds.BALANCER and ids.within(reference.target, ids.top_of(source)):
        properties.setdefault(source.split("/")[9], []).append({"id": source})
    elif holder == kinds.SCALE_SET and not ids.same(source.split("/")[9], "virtualMachines"):
        return  # The set's template is no member of a pool or subnet. Its machines are.
    elif back := _BACK.get((reference.field, holder)) or _BACK.get((reference.field, "")):
        properties[back] = {"id": source} if back in _SINGLE else [*properties.get(back, ()), {"id": source}]


def _connection(service: Object, endpoint: str) -> Object:
    name = f"{ids.name_of(endpoint)}.connection"
    return {
        "name": name,
        "id": f"{service['id']}/privateEndpointConnections/{name}",
        "type": f"{kinds.PRIVATE_LINK}/privateEndpointConnections",
        "properties": {
            "provisioningState": "Succeeded",
            "privateEndpoint": {"id": endpoint},
            "privateLinkServiceConnectionState": {"status": "Approved", "actionsRequired": "None"},
        },
    }
