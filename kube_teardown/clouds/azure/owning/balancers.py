"""The load balancer itself. Services and clusters share it, so it goes only if nothing but our parts is in it."""

from dataclasses import replace

from kube_teardown.clouds.azure import ids, kinds
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.sparing import why_spared
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.resources import Ownership, Role

SHARED_PROBE = "cluster-service-shared-health-probe"
SYSTEM_TAGS = ("sigs.k8s.io_cluster-api-provider-azure_", "aks-managed-")
"""How the tags begin with which Cluster API and AKS mark a load balancer that they made."""


def enter(ledger: Ledger) -> None:
    """Call it once the ledger is settled, since that decides which parts go."""
    for balancer in ledger.survey.found.of(kinds.BALANCER):
        frontends = balancer.parts(kinds.FRONTEND)
        if not any(each.id in ledger.verdicts for each in frontends):
            continue
        if why_spared(balancer):
            ledger.add(balancer, Role.OTHER, Ownership())
        elif not all(ledger.goes(each.id) for each in frontends):
            continue
        elif reason := _why_it_stays(ledger, balancer):
            last = min(frontends, key=lambda each: (ledger.goes(each.text("publicIPAddress", "id")), each.name))
            reason = f"Azure needs one frontend in {balancer}, which stays: {reason}"
            ledger.keep(last.id, reason, left_over=not ledger.scope.controllers_at_work)
        else:
            _enter_whole(ledger, balancer)


def _enter_whole(ledger: Ledger, balancer: Resource) -> None:
    """One call deletes it with all our parts, so that a crash never leaves it with nothing to prove it ours."""
    parts = {each.id for each in balancer.parts(*kinds.PARTS[kinds.BALANCER]) if ledger.goes(each.id)}
    for id, resource in list(ledger.resources.items()):
        if id not in parts and not parts.isdisjoint(resource.uses):
            ledger.resources[id] = replace(resource, uses=(*resource.uses, balancer.id))
    ledger.add(balancer, Role.OTHER, Ownership(), takes=tuple(parts))


def _why_it_stays(ledger: Ledger, balancer: Resource) -> str:
    parts = balancer.parts(kinds.BALANCING_RULE, kinds.PROBE, *kinds.OTHER_RULES)
    if others := [each for each in parts if not ledger.goes(each.id) and each.name != SHARED_PROBE]:
        return f"it has {others[0]}"
    if any(key.startswith(SYSTEM_TAGS) for key in balancer.tags):
        return "the system that made the cluster owns it"
    used = {id for rule in parts for id in rule.texts("backendAddressPool", "id")}
    usual = {"kubernetes", balancer.name.removesuffix("-internal"), *(id.rpartition("/")[2] for id in used)}
    for pool in balancer.parts(kinds.POOL):
        if pool.name.removesuffix("-ipv6") not in {name.removesuffix("-ipv6") for name in usual}:
            return f"it has {pool}"
        if stranger := stranger_in(ledger.survey, pool):  # Azure would take it out of the pool, and say nothing.
            return f"{stranger} is in its pool, and is not known as one of the cluster's machines"
        for member, machine in _members(ledger.survey, pool).items():
            if ids.scale_set(member) and machine in ledger.verdicts and not ledger.goes(machine):
                return f"the scale set {ids.scale_set(member)} is in its pool"
    return ""


def stranger_in(survey: Survey, pool: Resource) -> str:
    members = _members(survey, pool).items()
    return min((machine or member for member, machine in members if not survey.is_ours(machine)), default="")


def _members(survey: Survey, pool: Resource) -> dict[str, str]:
    """The machine behind each interface or address, as far as it can be seen."""
    members = {id: survey.machine_behind(id) for id in pool.texts("backendIPConfigurations", "id")}
    for entry in pool.values("loadBalancerBackendAddresses", "properties"):
        network = ids.top((entry.get("virtualNetwork") or entry.get("subnet") or {}).get("id", "").lower())
        if (address := entry.get("ipAddress")) and not entry.get("networkInterfaceIPConfiguration"):
            is_near = (network or pool.text("virtualNetwork", "id")) == survey.network
            members[address] = survey.machine_at.get(address, "") if is_near else ""
    return members
