"""Machines go from the top owner down, one system after another, and then their Nodes must be gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kube_teardown import findings, machines
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.findings import Finding
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import NodeIndex, node_key
from kube_teardown.machines.protocol import STAGES, Machine, MachineSystem
from kube_teardown.report import StepReport
from kube_teardown.tasks.rows import listed
from kube_teardown.tasks.step import Step


class Nodes(Step):
    name = "nodes"

    def __init__(self, cluster: Cluster, report: StepReport, keeper: Keeper | None = None):
        super().__init__(cluster, report, keeper)
        self._systems = machines.systems(cluster)
        self._machines: list[Machine] = []
        self._unnamed: list[str] = []
        """For `not_checked`: the Nodes that stay."""
        for system in self._systems:
            system.remark = self.remark

    def needs(self) -> Iterator[Need]:
        if not self.cluster.options.workload_gone:
            yield Need(self.cluster.workload, NODES, READ)
        for system in self._systems:
            yield from system.needs()

    def guard(self) -> Notes:
        with View() as view:
            proofs = [system.refuse_anothers(view) for system in self._systems]
        unchecked = [
            f"machines: the management cluster does not serve {system.kind.resource}, so none was found"
            for system in self._systems
            if not system.in_workload and not system.api.version(system.kind)
        ]
        return _merged([{notes.NOT_CHECKED: unchecked}, *proofs, *(system.guard() for system in self._systems)])

    def find(self, view: View) -> Iterator[Finding]:
        self._machines = [machine for system in self._systems for machine in system.machines(view)]
        found = set()
        for position, system in enumerate(self._systems):
            for finding in system.find(view):
                finding.stage += position * STAGES
                found.add(finding.identity)
                yield finding
        if not self.cluster.options.workload_gone:
            ours = self.record.noted(notes.NODES) | set(self._node_keys())
            last = nodes_and_traces(self.cluster, self._systems, ours, view, len(self._systems) * STAGES)
            yield from (finding for finding in last if finding.identity not in found)
            index = NodeIndex(view.list(self.cluster.workload, NODES), ours)
            others = [name for name, node in index.by_name.items() if not index.is_noted(node)]
            is_surprising = others and self.cluster.spec.machines and not self.cluster.spec.control_plane
            self._unnamed = [f"Nodes that no machine names, and that stay: {listed(others)}"] if is_surprising else []

    def depends_on(self, view: View) -> Iterator[Finding]:
        return (finding for system in self._systems for finding in system.depends_on(view))

    def conclude(self, found: list[Finding]) -> None:
        self.record.remember({notes.NOT_CHECKED: self._unnamed})

    def notes(self, found: list[Finding]) -> Notes:
        instances = [machine.provider_id for machine in self._machines if machine.provider_id]
        unchecked = [] if any(finding.outstanding for finding in found) else self._unnamed
        ours = {notes.NODES: self._node_keys(), notes.MACHINES: instances, notes.NOT_CHECKED: unchecked}
        return _merged([ours, *(system.notes() for system in self._systems)])

    def _node_keys(self) -> list[str]:
        return [node_key(machine.node) for machine in self._machines if machine.node]


def nodes_and_traces(
    cluster: Cluster, systems: Iterable[MachineSystem], keys: Iterable[str], view: View, stage: int = 0
) -> Iterator[Finding]:
    """What is left in the workload cluster of machines that were deleted."""
    nodes = NodeIndex(view.list(cluster.workload, NODES), keys)
    for node in nodes.remaining():
        yield findings.wait(cluster.workload, node, "it goes with its machine", stage)
    for system in systems:
        for finding in system.traces(view, nodes):
            finding.stage = stage + 1
            yield finding


def _merged(several: Iterable[Notes]) -> Notes:
    merged: dict[Note, set[str]] = defaultdict(set)
    for each in several:
        for note, members in each.items():
            merged[note] |= set(members)
    return merged
