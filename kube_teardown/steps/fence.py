"""The fence goes up first, or controllers would make again what the next steps delete."""

import threading
from collections.abc import Iterator

from kube_teardown.errors import TeardownError
from kube_teardown.gate.rehearsal import look_ahead
from kube_teardown.gate.step import Step, Steps
from kube_teardown.kube import places
from kube_teardown.kube.access import Need, in_either_place
from kube_teardown.kube.core import SERVICES
from kube_teardown.kube.errors import AdmissionError, ForbiddenError, ReservedError
from kube_teardown.kube.view import View
from kube_teardown.machines.lookup import systems_of
from kube_teardown.targets import fence, notes
from kube_teardown.targets.notes import Notes


class Fence(Step):
    looks_inside = True
    has_findings = False

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._lock, self._view = threading.Lock(), View()
        self._as_put_up: object = None
        self._closed = self._is_impossible = False

    @property
    def is_pending(self) -> bool:
        return self.record.needs_workload

    def guard(self) -> Notes:
        try:
            kept = fence.kept_steps(self.cluster.workload) if self.can_look else frozenset()
        except ForbiddenError:  # A plan can do without, and a run is refused for lack of the permission.
            return {}
        for step in sorted(step for step in kept if not self.cluster.keeps(step)):
            self.remark(f"an earlier teardown chose to keep {step}; `teardown release` forgets that, but not its tags")
        self.record.remember({notes.KEPT_STEPS: kept})
        return {notes.KEPT_STEPS: kept}

    def needs(self) -> Iterator[Need]:
        workload = self.cluster.workload
        if workload.version(fence.POLICIES):
            for kind in (fence.POLICIES, fence.BINDINGS):
                reading = Need(workload, kind, "get list watch", name=fence.NAME)
                yield Need(workload, kind, "get list watch create patch delete", name=fence.NAME, instead=(reading,))
            yield in_either_place(Need(workload, SERVICES, "create", places.SYSTEM))

    def prepare(self) -> None:
        self.put_up()
        if self.steps.binding.is_bound:  # What slipped in before the fence might go along with something planned.
            look_ahead(self, [step for step in self.steps.after(self) if step.looks_inside])

    def put_up(self) -> None:
        """Puts the fence up, or back. It sends nothing while the fence stands, so steps call it before each look.

        Until `nodes` begins it admits new machines: a controller that is cleaning up may need one.
        """
        workload = self.cluster.workload
        with self._lock:
            closed = self.record.is_deleting_nodes
            try:
                stands = self._as_put_up and self._as_put_up == fence.parts(workload, self._view)
            except TeardownError:
                self._view.clear()
                raise
            if self._is_impossible or (stands and closed == self._closed):
                self._view.follow()
                return
            if self._as_put_up and not stands:
                self.remark("someone took the fence down or changed it, and it was put back")
            self._as_put_up = None
            if not workload.version(fence.POLICIES):
                self._warn("this server has no ValidatingAdmissionPolicy")
                return
            self._apply(closed)
            self._view.clear()
            self._as_put_up, self._closed = fence.parts(workload, self._view), closed
            self._view.follow()

    def stop_watching(self) -> None:
        self._view.close()

    def _apply(self, closed: bool) -> None:
        pools = [kind for system in systems_of(self.cluster) for kind in system.fenced] if closed else []
        kinds = [*(kind for step in self.steps for kind in step.fenced()), *pools]
        extent = bool(pools), self.cluster.deletes_external_resources
        stored = self.cluster.stored
        vouched = stored.obj.uid if stored and stored.in_workload and stored.obj.namespace == places.OWN else ""
        try:
            fence.put_up(self.cluster.workload, kinds, self.cluster.kept_steps, *extent, vouched)
        except ReservedError as error:
            self._warn(f"this cluster's provider allows no fence ({error})")
            return
        try:
            self._confirm(*extent)
        except (AdmissionError, ReservedError) as error:
            self.remark(f"the fence is up, but something else rejected the dry run that would confirm it: {error}")

    def _warn(self, cause: str) -> None:
        self.remark(f"{cause}, so what is deleted may be made again")
        if self.cluster.kept_steps:
            self.remark("with no fence, the choice to keep ends with this teardown; repeat it for any later one")
        self.record.note({notes.NOT_CHECKED: ["load balancers and claims made again after their step: no fence stood"]})
        self._is_impossible = True

    def _confirm(self, closed: bool, for_operators: bool) -> None:
        workload = self.cluster.workload
        if not fence.starts_denying(workload, closed, for_operators):
            fence.take_down(workload)
            self._warn("this server does not enforce admission policies")
