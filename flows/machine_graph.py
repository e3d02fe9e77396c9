"""A machine's steps as Prefect tasks, with the wrappers of a cluster's."""

from kube_teardown.flows import observer
from kube_teardown.flows.steps import Graph
from kube_teardown.machines.options import MachineOptions
from kube_teardown.tasks.machine_run import MachineRun


class MachineGraph(Graph):
    def __init__(self, machine: str, cluster: str, options: MachineOptions):
        self._run = MachineRun(machine, cluster, options)
        self._observer = observer.current.get()
        self._futures = []
