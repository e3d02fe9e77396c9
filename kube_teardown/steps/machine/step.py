"""The base of the steps that delete one machine. They store nothing: each works from what is there now."""

from collections.abc import Iterable
from typing import ClassVar

from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step, Steps
from kube_teardown.kube.core import PODS, Node, Pod
from kube_teardown.kube.view import View, field_is
from kube_teardown.steps.machine.chosen import ChosenMachine


class MachineStep(Step):
    comes_and_goes = True

    def __init__(self, name: str, steps: Steps, chosen: ChosenMachine):
        super().__init__(name, steps)
        self.chosen = chosen

    @property
    def is_pending(self) -> bool:
        return True

    def look(self, view: View) -> list[Finding]:
        """The signs that count for one machine are read by `chosen`."""
        return list(self.find(view))


class NodeStep(MachineStep):
    """Has nothing to do for a machine without a Node, or one that its own controller must drain."""

    unconfirmed: ClassVar[str] = ""

    def find(self, view: View) -> Iterable[Finding]:
        machine = self.chosen.current(view)
        if not machine or not machine.node or self.chosen.system.own_drain(view, machine):
            return ()
        return self.on(machine.node, view)

    def on(self, node: Node, view: View) -> Iterable[Finding]:
        raise NotImplementedError

    def pods(self, node: Node, view: View) -> list[Pod]:
        return view.list(self.cluster.workload, PODS, fields=field_is("spec.nodeName", node.name))

    def conclude(self, found: list[Finding]) -> None:
        if count := sum(finding.given_up for finding in found):
            self.remark(f"the Node's kubelet does not answer, so {count} {self.unconfirmed}")


def is_lost(node: Node) -> bool:
    """Whether its kubelet does not answer. Its pods can then never be confirmed stopped."""
    return node.status.condition("Ready").status == "Unknown"
