"""One file for each machine system, named as its type, with a class `System`."""

from importlib import import_module

from kube_teardown.clusters.cluster import Cluster
from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.view import View
from kube_teardown.machines.protocol import MachineSystem


def system_class(type_: str) -> type[MachineSystem]:
    found: type[MachineSystem] = import_module(f"{__name__}.{type_.replace('-', '_')}").System
    return found


def systems(cluster: Cluster) -> list[MachineSystem]:
    """In the order in which they go. Karpenter is first: its controller runs on the other system's nodes."""
    named = [cluster.spec.machines.type] if cluster.spec.machines else []
    found = (system_class(type_)(cluster) for type_ in dict.fromkeys(["karpenter", *named]))
    return [each for each in found if not (each.in_workload and cluster.options.workload_gone)]


def doomed_nodes(cluster: Cluster, view: View) -> list[Node]:
    """The Nodes that the teardown ends."""
    if cluster.spec.control_plane:
        return view.list(cluster.workload, NODES)
    return [machine.node for system in systems(cluster) for machine in system.machines(view) if machine.node]
