"""The Node is cordoned first, so that evicted pods do not come back to it."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES, Node
from kube_teardown.kube.view import View
from kube_teardown.steps.machine.step import NodeStep


class Cordon(NodeStep):
    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, NODES, f"{READ} get patch")

    def on(self, node: Node, view: View) -> Iterator[Finding]:
        if not node.spec.unschedulable:
            finding = findings.wait(self.cluster.workload, node, "it is cordoned first")
            yield finding.patched("cordon", {"spec": {"unschedulable": True}})
