"""The control plane goes after all that needs its API server. Its own system says how."""

from collections.abc import Iterable, Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.gate.rehearsal import look_ahead
from kube_teardown.gate.step import Step, Steps
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.access import Need
from kube_teardown.kube.view import View
from kube_teardown.machines.lookup import doomed_nodes
from kube_teardown.steps.cloud import Cloud
from kube_teardown.targets import control_plane, notes
from kube_teardown.targets.control_plane import ControlPlane
from kube_teardown.targets.notes import Notes


class ControlPlaneStep(Step):
    _has_looked_ahead = False

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        spec = self.cluster.spec.control_plane
        self._named = control_plane.class_of(spec.type)(self.cluster, self.remark, self._kept) if spec else None
        self.polls = bool(self._named and self._named.polls)

    @property
    def _system(self) -> ControlPlane | None:
        """None if the control plane is to stay."""
        return self._named if self.cluster.deletes_control_plane else None

    def _look_inside(self) -> Kept:
        try:
            return self.keeper.look()
        finally:
            if not self.cluster.uses_workload:  # Its watches must not outlast the server.
                self.keeper.close()

    def _kept(self) -> list[Finding]:
        kept = self._look_inside()
        contents, workload = kept.contents, self.cluster.workload
        named = (each.obj for each in contents.externals.values() if not each.operator.deletes)
        objects = (*contents.deletable, *contents.volumes, *contents.snapshots, *named)
        return [kept.applied(findings.wait(workload, obj, "")) for obj in objects if kept.keeps(obj)]

    def needs(self) -> Iterable[Need]:
        return self._system.needs() if self._system else ()

    def guard(self) -> Notes:
        return self._named.guard() if self._named else {}

    def before_look(self) -> None:
        """Looks for signs that have come since `nodes`. Here, unlike in `prepare`, the gate waits out a failing API."""
        if self._system and not self._has_looked_ahead:
            look_ahead(self, [self, *self.steps.after(self)])
            self._has_looked_ahead = True

    def find(self, view: View) -> list[Finding]:
        if not (system := self._system):
            return []
        found = list(system.find(view))
        if system.leaves_remains and not self.cluster.is_dead and not any(each.outstanding for each in found):
            found += self.steps.of(Cloud).find_remains(may_poll=self._has_looked_ahead)
        return found

    def planned(self, found: list[Finding]) -> list[Finding]:
        """A host empties the cluster itself. That takes what came, or stopped being kept, since the last look."""
        cluster, planned = self.cluster, super().planned(found)
        is_unwatched = cluster.has_workload and (self.record.is_deleting_nodes or not cluster.uses_workload)
        if not (self.steps.binding.is_bound and cluster.spec.host and is_unwatched and any(f.act for f in planned)):
            return planned
        kept = self._look_inside()
        objects = (*kept.contents.exposed, *kept.contents.claims, *kept.contents.volumes)
        if along := [findings.wait(cluster.workload, obj, "") for obj in objects if not kept.keeps(obj)]:
            self.remark(f"these go with the cluster: {', '.join(map(str, along))}")
        return [*planned, *along]

    def to_note(self, found: list[Finding]) -> Notes:
        return {notes.NOT_CHECKED: self._named.unchecked} if self._named else {}

    def wrap_up(self) -> None:
        if self._system:
            self._system.wrap_up()

    def depends_on(self, view: View) -> Iterator[Finding]:
        if self._system:
            nodes = doomed_nodes(self.cluster, view) if self.cluster.uses_workload else []
            yield from (findings.wait(self.cluster.workload, node, "it goes with its cluster") for node in nodes)
            yield from self._system.depends_on(view)
