"""Security rules. An older one has a Service's UID in its name. A newer one is shared, and lists addresses.

Only a frontend or a public address that still exists proves such an address to be ours. So the rule goes first.
"""

import re
from collections import defaultdict

from kube_teardown.clouds.azure import ids, kinds
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.resources import CloudResource, Ownership, Role

SHARED = re.compile("k8s-azure-lb_.*|shared-(tcp|udp|sctp)-.*")
UNPROVEN = "a Service had this address, but nothing shows that it means that Service in this security group"


def enter(ledger: Ledger) -> None:
    """Call it once the ledger is settled, and before a frontend is kept only because it is the last."""
    survey = ledger.survey
    holders: dict[str, list[CloudResource]] = defaultdict(list)
    for resource in ledger.resources.values():
        if resource.role in (Role.LOAD_BALANCER, Role.ADDRESS):
            holders[resource.name].append(resource)
    for group in survey.found.of(kinds.SECURITY_GROUP):
        networks = survey.networks_under(group)
        for rule in group.parts(kinds.SECURITY_RULE):
            if service := survey.marks.service_in(rule.name):
                ledger.add(rule, Role.BALANCER_PART, Ownership(), made_for=frozenset([service]), parent=group.id)
            elif SHARED.fullmatch(rule.name):
                for address in destinations(rule):
                    _enter_address(ledger, rule, address, holders[address], networks)


def destinations(rule: Resource) -> list[str]:
    return [*rule.texts("destinationAddressPrefix"), *rule.texts("destinationAddressPrefixes")]


def entry_id(rule: Resource, address: str) -> str:
    return f"{rule.id}/{address}"


def _enter_address(
    ledger: Ledger, rule: Resource, address: str, holders: list[CloudResource], networks: set[str]
) -> None:
    """`networks` are those in which the rule applies. A private address means something else in each."""
    network_of = {each.id: ids.top(ledger.sources[each.id].text("subnet", "id")) for each in holders}
    is_unclear = not networks or "" in networks
    holders = [each for each in holders if is_unclear or network_of[each.id] in ("", *networks)]
    frontends = [each for each in holders if each.role is Role.LOAD_BALANCER]
    deciding = frontends or holders
    going = [each for each in deciding if ledger.goes(each.id)]
    if not going:
        is_far = not is_unclear and ledger.survey.network not in networks
        is_free = not deciding or (not frontends and not ledger.sources[deciding[0].id].text("ipConfiguration", "id"))
        if is_free and address in ledger.scope.doomed_load_balancers and not is_far:
            ledger.add(rule, Role.BALANCER_PART, Ownership(unproven=UNPROVEN), entry_id(rule, address), name=address)
        return
    is_proven = going == deciding and all(not (net := network_of[each.id]) or networks == {net} for each in going)
    ledger.add(
        rule,
        Role.BALANCER_PART,
        Ownership(unproven="" if is_proven else UNPROVEN),
        entry_id(rule, address),
        name=address,
        made_for=frozenset(name for each in going for name in each.made_for),
        uses=tuple(each.id for each in holders if is_proven),
    )
