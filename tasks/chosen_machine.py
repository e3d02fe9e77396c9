"""The machine that `delete-machine` was asked for: the guards that admit it, and the same machine later on."""

from kube_teardown import machines
from kube_teardown.clusters import cluster_api, notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.record import refuse_if_protected
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube.errors import withholding
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import node_key
from kube_teardown.machines.options import MachineName
from kube_teardown.machines.protocol import Machine, MachineSystem


class ChosenMachine:
    def __init__(self, cluster: Cluster, name: MachineName, uid: str | None):
        self.cluster, self._name, self.uid = cluster, name, uid
        self.system = _system_of(cluster, name)
        self.node_keys: set[str] = set()

    def admit(self, view: View) -> Machine:
        """Pins the machine and its Node, or refuses."""
        system, record = self.system, self.cluster.record
        if record.obj.terminating:
            raise RefusedError(f"the teardown of {record.target} has begun, and deletes its machines in their turn")
        record.remember(cluster_api.guard(record))
        with withholding(system.kind.resource):
            obj = system.api.get(system.kind, self._name.name, system.namespace)
        if obj and self.uid not in (None, obj.uid):
            raise RefusedError(f"{obj} was replaced by another of the same name, which is left alone")
        self.uid = obj.uid if obj else self.uid
        if obj and (machine := self.current(view)):
            return machine
        if obj and system.api.reread(obj):
            raise RefusedError(f"{obj} is not a worker machine of {record.target}, and is left alone")
        where = f" in {system.namespace}" if system.namespace else ""
        raise NoSuchTargetError(f"there is no {system.kind.resource} {self._name.name}{where}")

    def current(self, view: View) -> Machine | None:
        """None once it is gone. Guarded at every look, so that a protection added during a run stops it."""
        cluster_api.current(self.cluster.record, view)
        machine = next((each for each in self.system.machines(view) if each.obj.uid == self.uid), None)
        if machine:
            _refuse_if_signed(machine.obj)
        if machine and machine.node:
            _refuse_if_signed(machine.node)
            self.node_keys.add(node_key(machine.node))
            self.cluster.record.remember({notes.NODES: self.node_keys})
        return machine


def _refuse_if_signed(obj: Object) -> None:
    refuse_if_protected(obj)
    if not obj.terminating and (sign := notes.keep_sign(obj)):
        raise RefusedError(f"{obj} has {sign}; remove that to go on")


def _system_of(cluster: Cluster, name: MachineName) -> MachineSystem:
    """A system inside the workload cluster is that cluster's, whatever the record names."""
    target, spec = cluster.record.target, cluster.spec.machines
    if not machines.system_class(name.type).in_workload and not (spec and spec.type == name.type):
        raise RefusedError(f"the record of {target} names no machines of type {name.type}")
    system = machines.system_class(name.type)(cluster)
    if name.namespace and not system.namespace:
        raise BadInputError(f"machines of type {name.type} have no namespace; write {name.type}/{name.name}")
    if name.namespace not in ("", system.namespace):
        raise RefusedError(f"the machines of {target} are in {system.namespace}, not in {name.namespace}")
    return system
