"""A cluster's machine systems, through the table of systems."""

import re
from collections.abc import Callable

from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.view import View
from kube_teardown.machines.protocol import MachineSystem
from kube_teardown.tables import systems as table
from kube_teardown.targets.cluster import Cluster


def system_class(type_: str) -> type[MachineSystem]:
    found: type[MachineSystem] = table.named(type_).part("Machines")
    return found


def systems_of(cluster: Cluster, remark: Callable[[str], None] = lambda _: None) -> list[MachineSystem]:
    """The systems in the order in which they go. An add-on is first: its controller runs on the other's nodes."""
    add_ons = [type_ for type_ in table.machine_types() if system_class(type_).is_add_on]
    machines = cluster.spec.machines
    named = [machines.type] if machines and machines.type != cluster.spec.host else []
    found = (system_class(type_)(cluster, remark) for type_ in dict.fromkeys([*add_ons, *named]))
    return [each for each in found if cluster.has_workload or not each.in_workload]


def is_of_machines(group: str, in_workload: bool) -> bool:
    """Whether the API group is a machine system's, inside the workload cluster or outside it."""
    classes = map(system_class, table.machine_types())
    return any(each.in_workload == in_workload and re.fullmatch(each.groups, group) for each in classes)


def doomed_nodes(cluster: Cluster, view: View) -> list[Node]:
    """The Nodes that the teardown ends."""
    if cluster.deletes_control_plane:
        return view.list(cluster.workload, NODES)
    return [machine.node for system in systems_of(cluster) for machine in system.machines(view) if machine.node]
