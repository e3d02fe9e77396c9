"""What a resource's own fields and tags say of what it uses, and of who made it."""

from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.survey import Survey

SERVICE_TAGS = ("k8s-azure-service", "service")
"""On an address, the Services that use it. The second is the older key."""
LINK_TAGS = ("k8s-azure-owner-service", "k8s-azure-cluster-name")
VOLUME_TAG = "kubernetes.io-created-for-pv-name"


def uses(rule: Resource) -> tuple[str, ...]:
    """The frontends and the probe of any kind of rule."""
    keys = ("frontendIPConfiguration", "frontendIPConfigurations", "probe")
    return tuple(id for key in keys for id in rule.texts(key, "id"))


def address_of(frontend: Resource, survey: Survey) -> str:
    public = survey.found.by_id.get(frontend.text("publicIPAddress", "id"))
    return public.text("ipAddress") if public else frontend.text("privateIPAddress")


def served_by(address: Resource) -> set[str]:
    """Empty for an address that the user made, whose own tag may be called `service` too."""
    listed = next(filter(None, map(address.tags.get, SERVICE_TAGS)), "")
    return {name.strip().lower() for name in listed.split(",")} - {""} if "/" in listed else set()


def is_a_controllers(link: Resource) -> bool:
    return any(key in link.tags for key in LINK_TAGS)


def holders(disk: Resource) -> list[str]:
    """The machines that it is attached to. A shared disk has several."""
    found = [disk.body.get("managedBy"), *(disk.body.get("managedByExtended") or ())]
    return sorted({each.lower() for each in found if each})


def why_lent(disk: Resource, survey: Survey) -> str:
    others = [machine for machine in holders(disk) if not survey.is_ours(machine)]
    return f"{disk} is attached to {others[0]}, which is not known as one of the cluster's machines" if others else ""
