"""The machine is deleted, in its system's own way."""

from collections.abc import Iterable, Iterator

from kube_teardown.findings import Finding
from kube_teardown.gate.step import Steps
from kube_teardown.kube.access import Need
from kube_teardown.kube.view import View
from kube_teardown.steps.machine.chosen import ChosenMachine
from kube_teardown.steps.machine.step import MachineStep
from kube_teardown.targets import control_plane


class Delete(MachineStep):
    def __init__(self, name: str, steps: Steps, chosen: ChosenMachine):
        super().__init__(name, steps, chosen)
        self._system = type(chosen.system)(self.cluster, self.remark)

    def needs(self) -> Iterator[Need]:
        yield from self._system.needs_for_one()
        yield from (need for system in control_plane.of(self.cluster) for need in system.needs_for_machines())

    def find(self, view: View) -> Iterable[Finding]:
        machine = self.chosen.current(view)
        return self._system.find_one(view, machine) if machine else ()
