"""Turns the body of a PUT into what Azure would store: read-only fields dropped, defaults and addresses filled in."""

import copy
import datetime
import ipaddress
import itertools
import uuid
from typing import Any

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.objects import Object, dig

_WRITABLE = ("location", "tags", "sku", "zones", "kind", "identity", "extendedLocation")
_DERIVED = {
    kinds.ADDRESS: ("ipConfiguration", "ipAddress"),
    f"{kinds.BALANCER}/{kinds.FRONTENDS}": (kinds.RULES, "outboundRules", "inboundNatRules"),
    f"{kinds.BALANCER}/{kinds.POOLS}": (kinds.RULES, "outboundRules", "inboundNatRules", "backendIPConfigurations"),
    f"{kinds.BALANCER}/{kinds.PROBES}": (kinds.RULES,),
    f"{kinds.NETWORK}/subnets": ("ipConfigurations", "privateEndpoints", "applicationGatewayIPConfigurations"),
    kinds.INTERFACE: ("virtualMachine",),
    kinds.PRIVATE_LINK: ("privateEndpointConnections", "networkInterfaces", "alias"),
    kinds.ROUTE_TABLE: ("subnets",),
    kinds.SECURITY_GROUP: ("subnets", "networkInterfaces", "defaultSecurityRules"),
    kinds.AVAILABILITY_SET: ("virtualMachines",),
    kinds.DISK: ("diskState", "timeCreated"),
}
_LISTS_OF_A_RULE = ("sourcePortRanges", "destinationPortRanges", "sourceAddressPrefixes", "destinationAddressPrefixes")
_PUBLIC, _PUBLIC_V6 = ipaddress.ip_address("198.18.0.0"), ipaddress.ip_address("2001:db8::")


class Bodies:
    def __init__(self) -> None:
        self._serials = itertools.count(1)

    def stored(self, id: str, body: Object, old: Object | None) -> Object:
        kind = kinds.holder_of(id)[0]
        made: Object = {"name": ids.name_of(id), "id": id, "type": kind.type}
        made |= {key: copy.deepcopy(body[key]) for key in _WRITABLE if body.get(key) is not None}
        if kind.type == ids.GROUP and body.get("managedBy"):
            made["managedBy"] = body["managedBy"]
        properties = made["properties"] = _writable(kind.type, body, kind)
        if kind.unique_id:
            properties[kind.unique_id] = dig(old, "properties", kind.unique_id) or str(uuid.uuid4())
        for part in kind.parts:
            properties[part] = [_part(made, part, each, kind) for each in _objects(properties.get(part) or [], part)]
        self._fill(made, old)
        return made

    def _fill(self, made: Object, old: Object | None) -> None:
        properties, before = made["properties"], old["properties"] if old else {}
        match made["type"]:
            case kinds.ADDRESS:
                first = _PUBLIC_V6 if properties.setdefault("publicIPAddressVersion", "IPv4") == "IPv6" else _PUBLIC
                properties["ipAddress"] = before.get("ipAddress") or str(first + next(self._serials))
                properties.setdefault("idleTimeoutInMinutes", 4)
                properties.setdefault("ipTags", [])
            case kinds.DISK:
                properties["diskState"] = "Unattached"
                properties["timeCreated"] = before.get("timeCreated") or datetime.datetime.now(datetime.UTC).isoformat()
            case kinds.PRIVATE_LINK:
                alias = f"{made['name']}.{uuid.uuid4()}.{made.get('location')}.azure.privatelinkservice"
                properties |= {"alias": before.get("alias") or alias, "privateEndpointConnections": []}
            case kinds.SECURITY_GROUP:
                for rule, field in itertools.product(properties["securityRules"], _LISTS_OF_A_RULE):
                    rule["properties"].setdefault(field, [])
            case kinds.SCALE_SET_MACHINE:
                made["instanceId"] = made["name"]
                made["name"] = f"{ids.name_of(ids.parent_of(made['id']))}_{made['instanceId']}"


def _part(parent: Object, part: str, body: Object, kind: kinds.Kind) -> Object:
    if not isinstance(name := body.get("name"), str) or not 0 < len(name) <= 80 or "/" in name:
        raise ArmError(400, "InvalidResourceName", f"Resource name {name} is invalid.")
    type = f"{kind.type}/{part}"
    made = {"name": name, "id": f"{parent['id']}/{part}/{name}", "type": type}
    zones = {"zones": body["zones"]} if body.get("zones") else {}
    return made | zones | {"properties": _writable(type, body, kind)}


def _writable(type: str, body: Object, kind: kinds.Kind) -> Object:
    (given,) = _objects([body.get("properties") or {}], "properties")
    dropped, parts = ("provisioningState", *_DERIVED.get(type, ())), kind.parts if type == kind.type else ()
    return {
        key: _bare(value) if kind.is_network and key not in parts else copy.deepcopy(value)
        for key, value in given.items()
        if key not in dropped and value is not None
    }


def _bare(value: Any) -> Any:
    """Clients send the whole of a resource that they refer to. Azure keeps its id."""
    if isinstance(value, list):
        return [_bare(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "id" not in value:
        return {key: _bare(each) for key, each in value.items()}
    option = dig(value, "properties", "deleteOption")
    return {"id": value["id"]} | ({"properties": {"deleteOption": option}} if option else {})


def _objects(values: object, field: str) -> list[Object]:
    if not isinstance(values, list) or not all(isinstance(each, dict) for each in values):
        raise ArmError(400, "InvalidRequestFormat", f"Cannot parse the request at '{field}'.")
    return values
