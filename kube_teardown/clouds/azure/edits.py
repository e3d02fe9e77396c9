"""Writes to what others share. Each reads the resource afresh, and is refused if that changes before it arrives."""

from collections.abc import Callable, Collection
from copy import deepcopy

from kube_teardown.clouds.azure import kinds, reading
from kube_teardown.clouds.azure.client import Client
from kube_teardown.clouds.azure.failures import ChangedError
from kube_teardown.clouds.azure.kinds import Json, Resource
from kube_teardown.clouds.azure.sparing import why_spared
from kube_teardown.errors import BlockedError

ATTEMPTS = 3
"""After so many changes under our hands, the step looks at everything again."""


def delete_unchanged(client: Client, seen: Resource) -> None:
    """A load balancer's etag covers all that is in it. A disk has none, and what could save it is compared."""
    if not (current := client.get(seen.kind, seen.path)):
        return
    if any(current.body.get(key) != seen.body.get(key) for key in ("etag", "tags", "managedBy")):
        raise _changed(seen)
    client.write("DELETE", seen.kind, seen.path, etag=current.body.get("etag", ""))


def delete_part(client: Client, seen: Resource) -> None:
    """For a route or a rule that is ours alone. Its etag is its parent's, and changes when a sibling goes."""

    def delete(current: Resource) -> None:
        if _settings(current) != _settings(seen):
            raise _changed(seen)
        client.write("DELETE", seen.kind, seen.path, etag=_etag(current))

    _edit(client, seen, delete)


def take_parts_out(client: Client, balancer: Resource, parts: Collection[str]) -> None:
    """Frontends, rules and probes have no call of their own. All else goes back as it came, known to us or not."""

    def put(current: Resource) -> None:
        staying = [each for each in current.parts(kinds.BALANCING_RULE, *kinds.OTHER_RULES) if each.id not in parts]
        body = deepcopy(current.body)
        for kind in kinds.PARTS[kinds.BALANCER]:
            if found := current.parts(kind):
                body["properties"][kinds.field(kind)] = [each.body for each in found if each.id not in parts]
        is_needed = any(id in parts for rule in staying for id in reading.uses(rule))
        if is_needed or why_spared(current) or not body["properties"].get(kinds.field(kinds.FRONTEND)):
            raise _changed(balancer)
        if body != current.body:
            client.write("PUT", balancer.kind, balancer.path, body, _etag(current))

    _edit(client, balancer, put)


def take_addresses_out(client: Client, rule: Resource, addresses: Collection[str]) -> None:
    """Deletes the rule if they were all that it had, as its controller would."""

    def put(current: Resource) -> None:
        listed = [*current.values("destinationAddressPrefix"), *current.values("destinationAddressPrefixes")]
        rest = [each for each in listed if each.lower() not in addresses]
        if rest == listed:
            return
        if not rest and not current.values("destinationApplicationSecurityGroups"):
            client.write("DELETE", rule.kind, rule.path, etag=_etag(current))
            return
        client.write("PUT", rule.kind, rule.path, _leading_to(current, rest), _etag(current))

    _edit(client, rule, put)


def _leading_to(rule: Resource, addresses: list[str]) -> Json:
    """Spelt as its controller spells it. Only today's has a field of its own for a single address."""
    properties = {key: value for key, value in rule.properties.items() if key != "destinationAddressPrefix"}
    if len(addresses) == 1 and not rule.name.startswith("shared-"):
        properties["destinationAddressPrefix"], addresses = addresses[0], []
    return rule.body | {"properties": properties | {"destinationAddressPrefixes": addresses}}


def _edit(client: Client, seen: Resource, write: Callable[[Resource], None]) -> None:
    for remaining in reversed(range(ATTEMPTS)):
        try:
            if current := client.get(seen.kind, seen.path):
                write(current)
        except ChangedError:
            if not remaining:
                raise
        else:
            return


def _etag(resource: Resource) -> str:
    if not (etag := resource.body.get("etag")):
        raise BlockedError(f"Azure gave no etag for {resource}, so a write could undo someone else's.")
    return str(etag)


def _settings(part: Resource) -> Json:
    return {key: value for key, value in part.properties.items() if key != "provisioningState" and value}


def _changed(resource: Resource) -> ChangedError:
    return ChangedError(f"{resource.kind.name} {resource.name} has changed since it was looked at")
