"""A teardown is over when its record is gone. The report then says what was not checked."""

from collections.abc import Collection, Iterator

from kube_teardown import clouds, findings
from kube_teardown.findings import Finding
from kube_teardown.gate import forcing
from kube_teardown.gate.step import Step
from kube_teardown.kube.view import View
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Note


class Verify(Step):
    @property
    def is_pending(self) -> bool:
        return True

    def find(self, view: View) -> Iterator[Finding]:
        if (record := self.cluster.stored) and record.obj.uid and not record.gone:
            others = "" if record.is_pending("credentials") else ", ".join(record.foreign_finalizers)
            reason = f"for the finalizers of others: {others}" if others else "it goes with its last finalizer"
            yield findings.wait(record.api, record.obj, reason)

    def wrap_up(self) -> None:
        for name in forcing.unused(self.cluster.options.remove_finalizers, self.record):
            self.remark(f"--remove-finalizer {name} was not used: it held nothing up")

    def not_checked(self, reported: Collection[str]) -> Iterator[str]:
        record, spec = self.record, self.cluster.spec
        noted = record.noted(notes.NOT_CHECKED)
        lines = {*noted, *self.cluster.not_permitted} - {notes.OVERFLOW}
        yield from sorted(line for line in lines if record.is_pending("cloud") or not forcing.is_cleared(line, record))
        if notes.OVERFLOW in noted:
            yield "perhaps more of the same: not all fitted into the record's annotations"
        for step in record.missed_steps():
            yield f"{step}: the record has no finalizer for this step, and the teardown was past its turn"
        if not self.cluster.has_workload and not self.cluster.options.workload_gone:
            yield f"nothing inside a cluster was looked at, {self.cluster.why_no_workload}"
        for step in sorted(record.noted(notes.KEPT_STEPS)):
            yield too_late(step) if record.has_begun(step) else f"{step}: all are kept, and go on billing"
        yield from self._from_earlier_runs(reported)
        if spec.cloud:
            yield clouds.not_searched(spec.cloud)
        else:
            yield f"the cloud: {record.no_cloud}, so what its controllers failed to remove was not looked for"
        if not self.cluster.is_dead:
            yield from self._left_by_design()

    def _left_by_design(self) -> Iterator[str]:
        record, spec = self.record, self.cluster.spec
        if self.cluster.is_only_emptied:
            yield "the control plane and all nodes but Karpenter's are left alone, and the fence stays up"
        elif self.cluster.keeps_control_plane:
            yield "the control plane and all nodes but Karpenter's are left alone, as --keep-control-plane asks"
        elif not (spec.machines or spec.service or spec.host or record.in_workload):
            yield "machines other than Karpenter's: the record names no machine system"
        if not (record.in_workload or record.takes_control_plane or spec.control_plane):
            yield "the control plane is left alone: the record names none"

    def _from_earlier_runs(self, reported: Collection[str]) -> Iterator[str]:
        """Names the disks and addresses that only earlier runs saw.

        If `cloud` looks, it lists the disks itself. It does not list every kind of load balancer.
        """

        def unreported(disks: Note, balancers: Note) -> set[str]:
            addresses = {each for each in self.record.noted(balancers) if "/" not in each}
            return {*self.record.noted(disks), *addresses} - {notes.OVERFLOW, *reported}

        kept, has_cloud = unreported(notes.KEPT_DISKS, notes.KEPT_LOAD_BALANCERS), bool(self.cluster.spec.cloud)
        if has_cloud:
            if self.record.is_pending("cloud"):
                return
            if self.steps.by_name["cloud"].rows.has_looked:
                kept -= self.record.noted(notes.KEPT_DISKS)
            retained = self.record.noted(notes.RETAINED_DISKS)  # `cloud` has deleted these, or they are left over.
            kept = {each for each in kept if notes.digest(each) not in retained}
        if kept:
            yield f"what an earlier run kept, and this one did not see: {', '.join(sorted(kept))}"
        if not (has_cloud or self.cluster.has_workload) and (
            doomed := unreported(notes.DOOMED_DISKS, notes.DOOMED_LOAD_BALANCERS) - kept
        ):
            yield f"what an earlier run set out to delete, and may be left: {', '.join(sorted(doomed))}"


def too_late(step: str) -> str:
    return f"{step}: the choice to keep came too late for what had been deleted; the rest is kept, and goes on billing"
