"""The base of the steps that delete inside the cluster, while its controllers still run."""

from collections.abc import Iterable
from typing import Any

from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.steps.fence import Fence
from kube_teardown.targets import fence, notes
from kube_teardown.targets.notes import Notes


class InClusterStep(Step):
    """Says what it would delete of its `kinds`. The keeper says what of that is kept, and how it is made safe."""

    looks_inside = True

    def candidates(self, kept: Kept, view: View) -> Iterable[Finding]:
        raise NotImplementedError

    def find(self, view: View) -> list[Finding]:
        kept = self.keeper.look(view, self.kinds)
        # A pod's claim may be kept after all, and a Service may change its type. A pod's replacement gets no node.
        self.rows.standing = [*kept.contents.services, *(pod for pod in kept.contents.pods if pod.spec.node_name)]
        found = [kept.applied(finding) for finding in self.candidates(kept, view)]
        # The keeper cannot spare a kind that it does not read, so a sign on such an object is a refusal.
        super()._obeying_signs(each for each in found if each.obj and each.obj.uid not in kept.contents.objects)
        return [*found, *kept.remaining(found, listed=False)]

    def _obeying_signs(self, found: Iterable[Finding]) -> list[Finding]:
        return list(found)

    def fenced(self) -> Iterable[Kind[Any]]:
        return () if self.cluster.keeps(self.name) else self.kinds

    def before_look(self) -> None:
        self.steps.of(Fence).put_up()

    def settle(self, view: View) -> None:
        if not fence.stands(self.cluster.workload, view):
            self.ctx.sleep(self.ctx.waits.without_fence)

    @property
    def is_repeated(self) -> bool:
        """Whether a run finished it and the nodes still stand. Whoever took its finalizer off meant to skip it."""
        record = self.record
        is_finished = not self.is_pending and self.name in record.noted(notes.FINISHED_STEPS)
        return is_finished and bool(record.finalizer(self.name)) and not record.is_deleting_nodes

    def begun(self, found: list[Finding]) -> Notes:
        """The note by which a later choice to keep is known to come late."""
        return {notes.BEGUN_STEPS: [self.name] if any(f.listed and f.action != "keep" for f in found) else []}
