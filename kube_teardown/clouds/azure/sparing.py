"""What a tag in Azure keeps, whatever the cluster says. A controller obeys no tag, so its Service or volume stays."""

from collections.abc import Iterator

from kube_teardown.clouds import keep_tag, policy
from kube_teardown.clouds.azure import ids, kinds, reading
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.resources import CloudResource, Role


def why_spared(resource: Resource) -> str | None:
    return policy.why_spared(_tagged(resource))


def says_retain(resource: Resource) -> bool:
    return keep_tag.says_retain(_tagged(resource))


def _tagged(resource: Resource) -> CloudResource:
    role = Role.DISK if resource.kind is kinds.DISK else Role.OTHER
    return CloudResource(resource.kind.name, resource.id, role, tags=resource.tags)


def reasons(survey: Survey) -> dict[str, str]:
    """By a disk's id, or a Service's address or title. It is asked before the Services' marks are noted."""
    found = {}
    for disk in survey.found.of(kinds.DISK):
        if why := why_spared(disk) or (reading.why_lent(disk, survey) if survey.evidence.delete_retained else None):
            found[disk.id] = why
    for address in survey.found.of(kinds.ADDRESS):
        if reading.served_by(address) and (why := why_spared(address)):
            found[address.text("ipAddress")] = why
            if not address.text("ipConfiguration", "id"):  # A controller takes it for any such Service's, by its tag.
                found |= {f"Service {name}": why for name in reading.served_by(address)}
    for frontend, why in _frontends(survey):
        network = ids.top(frontend.text("subnet", "id"))
        if not network or survey.network in (None, network):  # A private address repeats in other networks.
            found[reading.address_of(frontend, survey)] = why
    return {key: ids.shortened(why, survey.subscription) for key, why in found.items() if key}


def services(survey: Survey) -> set[str]:
    """The same by `namespace/name`, so that all of such a Service's parts stay together."""
    addresses = (each for each in survey.found.of(kinds.ADDRESS) if reading.served_by(each) and why_spared(each))
    spared = [(each, each.text("ipAddress")) for each in addresses]
    spared += ((frontend, reading.address_of(frontend, survey)) for frontend, _ in _frontends(survey))
    # At a kept Service's address the tag may be our own, and says nothing of another Service that shares it.
    kept = survey.evidence.kept_load_balancers
    return {survey.marks.service_in(each.name) for each, address in spared if address not in kept} - {""}


def _frontends(survey: Survey) -> Iterator[tuple[Resource, str]]:
    """Those whose load balancer or Private Link service has the tag. A controller would delete that with them."""
    links = {
        id: why
        for link in survey.found.of(kinds.PRIVATE_LINK)
        if reading.is_a_controllers(link) and (why := why_spared(link))
        for id in link.texts("loadBalancerFrontendIpConfigurations", "id")
    }
    for balancer in survey.found.of(kinds.BALANCER):
        for frontend in balancer.parts(kinds.FRONTEND):
            if why := why_spared(balancer) or links.get(frontend.id):
                yield frontend, why
