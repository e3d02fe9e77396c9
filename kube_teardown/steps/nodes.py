"""Machines go from the top owner down, one system after another, and then their Nodes must be gone."""

from collections.abc import Iterable, Iterator, Sequence

from kube_teardown.findings import Finding
from kube_teardown.gate import last_look
from kube_teardown.gate.rehearsal import look_ahead, make_safe
from kube_teardown.gate.rows import listed
from kube_teardown.gate.step import Step, Steps
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import NodeIndex, node_key
from kube_teardown.machines.lookup import systems_of
from kube_teardown.machines.protocol import STAGES, Machine, MachineSystem
from kube_teardown.steps import second_look
from kube_teardown.steps.fence import Fence
from kube_teardown.steps.preflight import Preflight
from kube_teardown.targets import control_plane, notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes


class Nodes(Step):
    comes_and_goes = True

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._systems = systems_of(self.cluster, self.remark)
        self._plane = control_plane.own(self.cluster)
        self.polls = bool(self._plane and self._plane.polls)
        self._machines: list[Machine] = []
        self._unnamed: list[str] = []
        """For `not_checked`: the Nodes that stay."""

    def needs(self) -> Iterator[Need]:
        if self.cluster.has_workload:
            yield Need(self.cluster.workload, NODES, READ)
        for system in self._systems:
            yield from system.needs()

    def guard(self) -> Notes:
        with View() as view:
            proofs = [system.prove_ownership(view) for system in self._systems]
        unchecked = [
            f"machines: the management cluster does not serve {system.kind.resource}, so none was found"
            for system in self._systems
            if not system.in_workload and not system.api.version(system.kind)
        ]
        return notes.merged([{notes.NOT_CHECKED: unchecked}, *proofs, *(system.guard() for system in self._systems)])

    def prepare(self) -> None:
        """Uses the last moment at which the cluster's controllers live, and then closes the fence."""
        if not self.cluster.has_workload:
            return
        record, keeper = self.record, self.keeper
        second_look.look_again(self.steps)
        if not record.is_deleting_nodes:
            self.steps.of(Preflight).ask_siblings()
            safeguards = list(keeper.look().remaining([], listed=False))
            record.note(keeper.to_note)
            make_safe(self, safeguards)
            look_ahead(self, [self, *self.steps.after(self)])
            record.note({notes.BEGUN_STEPS: [self.name]})
        keeper.close()
        self.steps.of(Fence).put_up()
        with View() as view:  # Machines may have come since `preflight`.
            for system in self._systems:
                record.note(system.prove_ownership(view))

    def before_look(self) -> None:
        if self.cluster.has_workload:
            self.steps.of(Fence).put_up()

    def wrap_up(self) -> None:
        """Lets go of the workload cluster, whose API server may not outlast this step."""
        if self.cluster.has_workload:
            self.steps.stop_watching()
            if self.cluster.loses_workload:
                last_look.take(self.steps)
            self.cluster.lock.leave_workload()

    def find(self, view: View) -> Iterator[Finding]:
        self._machines = [machine for system in self._systems for machine in system.machines(view)]
        found = set()
        for position, system in enumerate(self._systems):
            for finding in system.find(view):
                finding.stage += position * STAGES
                found.add(finding.identity)
                yield finding
        if self._plane and self.cluster.deletes_control_plane:
            for finding in self._plane.workers():
                finding.stage += (len(self._systems) + 1) * STAGES
                yield finding
        if self.cluster.has_workload:
            ours = self.record.noted(notes.NODES) | set(self._node_keys())
            last = nodes_and_traces(self.cluster, self._systems, ours, view, len(self._systems) * STAGES, is_whole=True)
            yield from (finding for finding in last if finding.identity not in found)
            index = NodeIndex(view.list(self.cluster.workload, NODES), ours)
            others = [name for name, node in index.by_name.items() if not index.is_noted(node)]
            is_surprising = others and self.cluster.spec.machines and not self.cluster.spec.control_plane
            self._unnamed = (
                [f"Nodes that no worker machine names, and that stay: {listed(others)}"] if is_surprising else []
            )

    def depends_on(self, view: View) -> Iterator[Finding]:
        return (finding for system in self._systems for finding in system.depends_on(view))

    def conclude(self, found: list[Finding]) -> None:
        self.record.remember({notes.NOT_CHECKED: self._unnamed})

    def to_note(self, found: list[Finding]) -> Notes:
        instances = [machine.provider_id for machine in self._machines if machine.provider_id]
        unchecked = [] if any(finding.outstanding for finding in found) else self._unnamed
        unchecked = [*unchecked, *(self._plane.unchecked if self._plane else ())]
        ours = {notes.NODES: self._node_keys(), notes.MACHINES: instances, notes.NOT_CHECKED: unchecked}
        return notes.merged([ours, *(system.to_note() for system in self._systems)])

    def _node_keys(self) -> list[str]:
        return [node_key(machine.node) for machine in self._machines if machine.node]


def nodes_and_traces(
    cluster: Cluster,
    systems: Sequence[MachineSystem],
    keys: Iterable[str],
    view: View,
    stage: int = 0,
    *,
    is_whole: bool,
) -> Iterator[Finding]:
    """What is left in the workload cluster of machines that were deleted. The last system decides on the Nodes."""
    nodes = NodeIndex(view.list(cluster.workload, NODES), keys)
    for finding in systems[-1].after_machines(view, nodes.remaining(), is_whole):
        finding.stage = stage
        yield finding
    for system in systems:
        for finding in system.traces(view, nodes):
            finding.stage = stage + 1
            yield finding
