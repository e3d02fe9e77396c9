"""What the cloud controller made for a Service: its frontend, rules, probes, public address and Private Link service.

Each has the Service's UID in its name, or hangs on a frontend that has. Tags repeat between clusters.
"""

from collections import defaultdict

from kube_teardown.clouds.azure import ids, kinds
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.reading import address_of, is_a_controllers, served_by, uses
from kube_teardown.clouds.resources import Ownership, Role

USERS = Ownership(foreign="it is the user's own address, which no controller deletes", is_anothers=True)


def enter(ledger: Ledger) -> None:
    found = ledger.survey.found
    for balancer in found.of(kinds.BALANCER):
        _enter_parts(ledger, balancer)
    for link in found.of(kinds.PRIVATE_LINK):
        _enter_link(ledger, link)
    for address in found.of(kinds.ADDRESS):
        _enter_address(ledger, address)


def _enter_parts(ledger: Ledger, balancer: Resource) -> None:
    survey = ledger.survey
    sharers: dict[str, set[str]] = defaultdict(set)
    for rule in balancer.parts(kinds.BALANCING_RULE):
        for id in uses(rule):
            sharers[id].add(survey.marks.service_in(rule.name))
    for part in balancer.parts(*kinds.PARTS[kinds.BALANCER], *kinds.OTHER_RULES):
        service = "" if part.kind in kinds.OTHER_RULES else survey.marks.service_in(part.name)
        ledger.add(
            part,
            Role.LOAD_BALANCER if part.kind is kinds.FRONTEND else Role.BALANCER_PART,
            Ownership() if service else None,
            name=address_of(part, survey),
            made_for=frozenset({service, *sharers[part.id]} - {""}),
            uses=(*uses(part), *part.texts("publicIPAddress", "id")),
            parent=balancer.id,
        )


def _enter_link(ledger: Ledger, link: Resource) -> None:
    frontends = tuple(link.texts("loadBalancerFrontendIpConfigurations", "id"))
    is_ours = frontends and is_a_controllers(link) and all(id in ledger.verdicts for id in frontends)
    made_for = frozenset(name for id in frontends if is_ours for name in ledger.resources[id].made_for)
    others = [each for each in ledger.resources.values() if not each.clusters and set(each.uses) & set(frontends)]
    foreign = f"it also serves {others[0]}, which is not the cluster's" if others else ""
    ownership = Ownership(foreign=foreign, is_anothers=bool(foreign)) if is_ours else None
    ledger.add(link, Role.BALANCER_PART, ownership, made_for=made_for, uses=frontends)


def _enter_address(ledger: Ledger, address: Resource) -> None:
    survey, scope, ip = ledger.survey, ledger.scope, address.text("ipAddress")
    service, served = survey.marks.service_in(address.name), served_by(address)
    holder = address.text("ipConfiguration", "id") or address.text("natGateway", "id")
    is_linked = holder in ledger.verdicts or ip in scope.doomed_load_balancers | scope.kept_load_balancers
    # Two lists are never of one moment, so a frontend that the other lacks is waited for.
    is_a_frontends = "/frontendipconfigurations/" in holder and survey.found.covers(holder)
    if not (service or is_linked):
        ownership = None
    elif not served:
        ownership = USERS
    elif others := served - set(survey.marks.services.values()) - {service}:
        ownership = Ownership(foreign=f"its tag says that the Service {min(others)} shares it", is_anothers=True)
    elif not service:
        is_used = bool(holder) and not ledger.goes(holder)
        ownership = Ownership(unproven="its name has the UID of none of the cluster's Services", is_anothers=is_used)
    elif holder and not is_a_frontends:
        ownership = Ownership(foreign=f"it is used by {ids.top(holder)}, which is not the cluster's")
    else:
        ownership = Ownership()
    is_awaited = is_a_frontends and holder not in ledger.resources
    made_for = frozenset({service, *served} - {""})
    ledger.add(address, Role.ADDRESS, ownership, name=ip, made_for=made_for, attached_to=(holder,) * is_awaited)
