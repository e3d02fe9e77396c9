"""The deletion is over when the machine's Node is gone."""

from collections.abc import Iterable

from kube_teardown.findings import Finding
from kube_teardown.kube.view import View
from kube_teardown.steps.machine.step import MachineStep
from kube_teardown.steps.nodes import nodes_and_traces


class VerifyNode(MachineStep):
    def find(self, view: View) -> Iterable[Finding]:
        return nodes_and_traces(self.cluster, [self.chosen.system], self.chosen.node_keys, view, is_whole=False)
