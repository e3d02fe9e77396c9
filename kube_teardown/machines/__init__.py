"""One file for each machine system, named as its type, with a class `System`."""

from importlib import import_module

from kube_teardown.clusters.cluster import Cluster
from kube_teardown.errors import BadInputError
from kube_teardown.machines.protocol import MachineSystem


def systems(cluster: Cluster) -> list[MachineSystem]:
    """The cluster's systems, in the order in which they go."""
    if not (spec := cluster.spec.machines):
        return []
    try:
        system: MachineSystem = import_module(f"{__name__}.{spec.type.replace('-', '_')}").System(cluster)
    except ModuleNotFoundError:
        raise BadInputError(f"machines of type {spec.type} are not supported") from None
    return [] if system.in_workload and cluster.options.workload_gone else [system]
