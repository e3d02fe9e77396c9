"""Machines go from the top owner down, one system after another, and then their Nodes must be gone."""

from collections.abc import Iterator

from kube_teardown import findings, machines
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import node_key
from kube_teardown.machines.protocol import STAGES, Machine
from kube_teardown.report import StepReport
from kube_teardown.tasks.step import Step


class Nodes(Step):
    name = "nodes"

    def __init__(self, cluster: Cluster, report: StepReport):
        super().__init__(cluster, report)
        self._systems = machines.systems(cluster)
        self._machines: list[Machine] = []

    def needs(self) -> Iterator[Need]:
        if not self.cluster.options.workload_gone:
            yield Need(self.cluster.workload, NODES, READ)
        for system in self._systems:
            yield from system.needs()

    def find(self, view: View) -> Iterator[Finding]:
        self._machines = [machine for system in self._systems for machine in system.machines(view)]
        found = set()
        for index, system in enumerate(self._systems):
            for finding in system.find(view):
                finding.stage += index * STAGES
                found.add(finding.identity)
                yield finding
        if not self.cluster.options.workload_gone:
            yield from (finding for finding in self._nodes(view) if finding.identity not in found)

    def _nodes(self, view: View) -> Iterator[Finding]:
        ours = self.record.noted(notes.NODES) | {node_key(m.node) for m in self._machines if m.node}
        for node in view.list(self.cluster.workload, NODES):
            if node_key(node) in ours:
                last = len(self._systems) * STAGES
                yield findings.wait(self.cluster.workload, node, "it goes with its machine", last)

    def notes(self, found: list[Finding]) -> Notes:
        return {
            notes.NODES: [node_key(machine.node) for machine in self._machines if machine.node],
            notes.MACHINES: [machine.provider_id for machine in self._machines if machine.provider_id],
        }
