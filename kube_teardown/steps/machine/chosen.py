"""The machine that `delete-machine` was asked for: the guards that admit it, and the same machine later on."""

from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube.errors import redacting
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import node_key
from kube_teardown.machines.lookup import system_class
from kube_teardown.machines.options import MachineName
from kube_teardown.machines.protocol import Machine, MachineSystem
from kube_teardown.targets import control_plane, notes, signs, spelling
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.signs import refuse_if_protected


class ChosenMachine:
    def __init__(self, cluster: Cluster, name: MachineName, uid: str | None):
        self.cluster, self._name, self.uid = cluster, name, uid
        self.system = _system_of(cluster, name)
        self.node_keys: set[str] = set()

    def admit(self, view: View) -> Machine:
        """Pins the machine and its Node, or refuses."""
        system, target = self.system, self.cluster.target
        if self.cluster.record.is_being_deleted:
            raise RefusedError(f"the teardown of {target} has begun, and deletes its machines in their turn")
        self._guard_cluster(view)
        with redacting(system.kind.resource):
            obj = system.api.get(system.kind, self._name.name, system.namespace)
        if obj and self.uid not in (None, obj.uid):
            raise RefusedError(f"{obj} was replaced by another of the same name, which is left alone")
        self.uid = obj.uid if obj else self.uid
        if obj and (machine := self.current(view)):
            return machine
        if obj and system.api.reread(obj):
            raise RefusedError(f"{obj} is not a worker machine of {target}, and is left alone")
        where = f" in {system.namespace}" if system.namespace else ""
        names = [] if self.uid else spelling.near(self._name.name, (each.obj.name for each in system.machines(view)))
        guess = spelling.did_you_mean(f"{self._name.type}/{name}" for name in names)
        raise NoSuchTargetError(f"there is no {system.kind.resource} {self._name.name}{where}{guess}")

    def current(self, view: View) -> Machine | None:
        """The machine, or None once it is gone. It is guarded at every look, so a new protection stops the run."""
        self._guard_cluster(view)
        machine = next((each for each in self.system.machines(view) if each.obj.uid == self.uid), None)
        if machine:
            _refuse_if_signed(machine.obj)
        if machine and not machine.obj.terminating:
            self._guard_parts(view, machine)
        if machine and machine.node:
            _refuse_if_signed(machine.node)
            self.node_keys.add(node_key(machine.node))
            self.cluster.record.remember({notes.NODES: self.node_keys})
        return machine

    def _guard_parts(self, view: View, machine: Machine) -> None:
        for finding in self.system.depends_on_one(view, machine):
            if finding.obj:
                _refuse_if_signed(finding.obj)
            if finding.veto:
                raise RefusedError(f"{finding}: {finding.veto}. {finding.remedy}")

    def _guard_cluster(self, view: View) -> None:
        for system in control_plane.of(self.cluster):
            self.cluster.record.remember(system.guard_machines(view))


def _refuse_if_signed(obj: Object) -> None:
    refuse_if_protected(obj)
    if not obj.terminating and (sign := signs.keep_sign(obj)):
        raise RefusedError(f"{obj} has {sign}; remove that to go on")


def _system_of(cluster: Cluster, name: MachineName) -> MachineSystem:
    """The machine's system. One outside the workload cluster must be the one that the record names."""
    target, spec = cluster.target, cluster.spec.machines
    if not system_class(name.type).in_workload and not (spec and spec.type == name.type):
        raise RefusedError(f"the record of {target} names no machines of type {name.type}")
    system = system_class(name.type)(cluster)
    if name.namespace and not system.namespace:
        raise BadInputError(f"machines of type {name.type} have no namespace; write {name.type}/{name.name}")
    if name.namespace not in ("", system.namespace):
        raise RefusedError(f"the machines of {target} are in {system.namespace}, not in {name.namespace}")
    return system
