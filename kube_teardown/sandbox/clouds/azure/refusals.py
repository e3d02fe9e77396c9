"""What Azure refuses: a body that is not valid, and the removal of what is in use."""

from collections import Counter
from collections.abc import Hashable, Iterable

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.references import Reference
from kube_teardown.sandbox.objects import Object, dig

_IN_USE = {
    "publicIPAddress": (400, "PublicIPAddressCannotBeDeleted"),
    "subnet": (400, "InUseSubnetCannotBeDeleted"),
    "networkSecurityGroup": (400, "InUseNetworkSecurityGroupCannotBeDeleted"),
    "routeTable": (400, "InUseRouteTableCannotBeDeleted"),
    "networkInterfaces": (400, "NicInUse"),
    "loadBalancerFrontendIpConfigurations": (400, "CannotDeleteLoadBalancerWithPrivateLinkService"),
    "loadBalancerBackendAddressPools": (400, "LoadBalancerInUseByVirtualMachineScaleSet"),
    "privateLinkServiceId": (400, "PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted"),
}
ONE_USER = {
    "publicIPAddress": (400, "PublicIPAddressInUse"),
    "networkInterfaces": (400, "NicInUse"),
    "managedDisk": (409, "OperationNotAllowed"),
}
"""The fields whose target can have only one user."""


def yields(reference: Reference) -> bool:
    """An interface of a single machine does not hold its pool. It is taken out when the pool goes."""
    return reference.field == "loadBalancerBackendAddressPools" and ids.is_a(
        ids.top_of(reference.source), kinds.INTERFACE
    )


def in_use(reference: Reference) -> ArmError:
    status, code = _IN_USE.get(reference.field, (409, "OperationNotAllowed"))
    return ArmError(status, code, f"{reference.target} cannot be deleted since it is in use by {reference.source}.")


def check_tags(tags: object) -> None:
    if not isinstance(tags, dict) or not all(isinstance(value, str) for value in tags.values()):
        raise ArmError(400, "InvalidRequestContent", "The tags must be an object whose values are strings.")
    if bad := [name for name in tags if set(name) & set("<>%&\\?/")]:
        raise ArmError(400, "InvalidTagNameCharacters", f"The tag names '{','.join(bad)}' have reserved characters.")
    if len(tags) > 50:
        raise ArmError(400, "TooManyTags", "A resource can have at most 50 tags.")
    if any(len(value) > 256 for value in tags.values()):
        raise ArmError(400, "InvalidTagValueLength", "A tag's value can have at most 256 characters.")


def check_body(new: Object, old: Object | None) -> None:
    check_tags(new.get("tags", {}))
    if kinds.holder_of(new["id"])[0].has_location and not new.get("location"):
        raise ArmError(400, "LocationRequired", "The location property is required for this definition.")
    if old and old.get("location") != new.get("location"):
        raise ArmError(409, "InvalidResourceLocation", f"{new['id']} already exists in {old['location']}.")
    if twice := _twice(part["id"].lower() for part in kinds.parts_of(new)):
        raise ArmError(400, "DuplicateResourceName", f"{new['id']} has two parts with the id {twice}.")
    if old and new["type"] in (kinds.BALANCER, kinds.ADDRESS) and _sku(old) != _sku(new):
        raise ArmError(400, "SkuCannotBeChangedOnUpdate", f"The SKU of {new['id']} cannot be changed.")
    match new["type"]:
        case kinds.BALANCER:
            _check_balancer(new, old)
        case kinds.SECURITY_GROUP:
            _check_rules(new["properties"]["securityRules"])
        case kinds.ROUTE_TABLE if twice := _twice(
            route["properties"].get("addressPrefix") for route in new["properties"]["routes"]
        ):
            raise ArmError(400, "RouteConflict", f"Two routes cannot have the same address prefix, {twice}.")
        case kinds.LOCK if new["properties"].get("level") not in ("CanNotDelete", "ReadOnly"):
            raise ArmError(400, "InvalidLockLevel", "A lock's level is CanNotDelete or ReadOnly.")


def _check_balancer(new: Object, old: Object | None) -> None:
    frontends = [each["properties"] for each in new["properties"][kinds.FRONTENDS]]
    if not frontends and dig(old, "properties", kinds.FRONTENDS):
        message = f"Deleting all frontendIPConfigs from load balancer {new['id']} is not supported."
        raise ArmError(400, "DeletingAllIpConfigsInLoadbalancerNotSupported", message)
    if any(("subnet" in each) == ("publicIPAddress" in each) for each in frontends):
        message = f"Each frontend of {new['id']} needs either a subnet or a public address."
        raise ArmError(400, "FrontendIPConfigHasNoSubnetOrPublicIP", message)


def _check_rules(rules: list[Object]) -> None:
    for rule in rules:
        properties = rule["properties"]
        for side in ("source", "destination"):
            ways = ("AddressPrefix", "AddressPrefixes", "ApplicationSecurityGroups")
            given = [way for way in ways if properties.get(side + way)]
            if not given:
                raise ArmError(400, "SecurityRuleParameterMissing", f"{rule['id']} has no {side}.")
            if len(given) > 1:
                raise ArmError(400, "SecurityRuleParameterConflict", f"{rule['id']} has both {' and '.join(given)}.")
        if properties.get("priority") not in range(100, 4097):
            raise ArmError(400, "SecurityRuleInvalidPriority", f"The priority of {rule['id']} is not 100 to 4096.")
    if twice := _twice((rule["properties"].get("direction"), rule["properties"]["priority"]) for rule in rules):
        raise ArmError(400, "SecurityRuleConflict", f"Two rules have the same direction and priority, {twice}.")


def _sku(resource: Object) -> str:
    return str(dig(resource, "sku", "name") or "Basic").lower()


def _twice(values: Iterable[Hashable]) -> Hashable:
    return next((value for value, count in Counter(values).items() if count > 1), None)
