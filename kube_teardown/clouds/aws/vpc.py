"""Which VPC is the cluster's. A name proves nothing: two clusters of one account can share it."""

from kube_teardown.clouds.aws import kinds
from kube_teardown.clouds.aws.ownership import clusters_named
from kube_teardown.clouds.aws.resources import Inventory
from kube_teardown.clouds.resources import Role
from kube_teardown.errors import RefusedError
from kube_teardown.spec import AwsSpec

SAY_WHICH = "Name the cluster's VPC in vpcId, or with --aws-vpc."


def showing(name: str, inventory: Inventory) -> set[str]:
    """The VPCs in which something is tagged for a cluster of this name."""
    return {r.vpc for r in inventory.values() if r.vpc and name in clusters_named(r)}


def choose(settings: AwsSpec, noted: str | None, instances: frozenset[str], inventory: Inventory) -> str | None:
    if settings.vpc_id and noted and settings.vpc_id != noted:
        raise RefusedError(f"The VPC is given as {settings.vpc_id}, but the cluster was seen in {noted}.")
    running = {vpc for id in instances if id in inventory and (vpc := inventory[id].vpc)}
    if given := settings.vpc_id or noted:
        if running and given not in running:
            raise RefusedError(f"The VPC is given as {given}, but the cluster's instances are in {_all(running)}.")
        return given
    if len(running) > 1:
        raise RefusedError(f"The cluster's instances are in several VPCs: {_all(running)}. {SAY_WHICH}")
    return running.pop() if running else _by_tag(settings.cluster_name, bool(instances), inventory)


def _by_tag(name: str, had_instances: bool, inventory: Inventory) -> str | None:
    vpcs = showing(name, inventory)
    if len(vpcs) > 1:
        raise RefusedError(f"Resources in several VPCs are tagged for a cluster {name}: {_all(vpcs)}. {SAY_WHICH}")
    tagged = (r for r in kinds.with_role(Role.INSTANCE, inventory) if name in clusters_named(r))
    if vpcs and had_instances and any(tagged):
        raise RefusedError(
            f"The instances in {_all(vpcs)} are tagged for a cluster {name}, but none is one of this "
            f"cluster's nodes, so they may belong to another cluster with the same name. {SAY_WHICH}"
        )
    return next(iter(vpcs), None)


def _all(vpcs: set[str]) -> str:
    return ", ".join(sorted(vpcs))
