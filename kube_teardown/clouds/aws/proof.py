"""Whether the name that was typed is the cluster's. It is proved by the tags on what the cluster itself points at."""

from collections.abc import Iterable

from kube_teardown.clouds.aws import kinds
from kube_teardown.clouds.aws.ownership import clusters_named
from kube_teardown.clouds.aws.resources import AwsResource, Inventory, ids_in
from kube_teardown.clouds.aws.tags import BALANCER_CONTROLLER, CLUSTER
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import Role
from kube_teardown.errors import RefusedError
from kube_teardown.spec import AwsSpec

CHECK_THE_NAME = "Check clusterName, or --aws-cluster-name."


def is_proven(name: str, evidence: Evidence, found: Inventory) -> bool:
    """Returns False where nothing shows the name. Refuses where the evidence shows another name."""
    if evidence.proven_name:
        if evidence.proven_name != name:
            raise RefusedError(
                f"This teardown began on the cluster {evidence.proven_name}, not {name}. {CHECK_THE_NAME}"
            )
        return True
    instances = [found[id] for id in sorted(ids_in(evidence.nodes | evidence.machines, "i")) if id in found]
    addresses = {address.lower() for address in evidence.services}
    balancers = [r for r in kinds.with_role(Role.LOAD_BALANCER, found) if r.name.lower() in addresses]
    for what, resources in (("instances", instances), ("load balancers", balancers)):
        if name in (named := owners(resources)):
            return True
        if named:
            raise RefusedError(
                f"The cluster's {what} are tagged for {', '.join(sorted(named))}, not {name}. {CHECK_THE_NAME}"
            )
    # A disk proves nothing: it may have been moved here from a cluster that still lives.
    return any(each.tags.get(BALANCER_CONTROLLER) == name for each in balancers)


def refuse_if_alive(settings: AwsSpec, vpc: str | None, evidence: Evidence, found: Inventory) -> None:
    """Refuses an unproven name that running instances carry, unless the user or an earlier look gave the VPC's id."""
    if settings.vpc_id or evidence.network:
        return
    name = settings.cluster_name
    alive = [r for r in kinds.with_role(Role.INSTANCE, found) if r.vpc == vpc and name in owners([r])]
    if alive := [instance for instance in alive if not instance.going]:
        raise RefusedError(
            f"Instances in {vpc}, such as {alive[0].id}, are tagged for a cluster {name}, and nothing shows that this "
            f"is that cluster. {CHECK_THE_NAME} If it is, vouch for that with vpcId, or --aws-vpc."
        )


def owners(resources: Iterable[AwsResource]) -> set[str]:
    """Returns the clusters that own these. The load balancer controller's name is left out: it is its own setting."""
    return {
        name
        for each in resources
        for name in clusters_named(each, but=BALANCER_CONTROLLER)
        if each.tags.get(CLUSTER + name) != "shared"
    }
