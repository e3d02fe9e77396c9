"""A teardown is over when its record is gone. The report then says what was not checked."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.clusters import notes
from kube_teardown.findings import Finding
from kube_teardown.kube.view import View
from kube_teardown.tasks.credentials import foreign_finalizers
from kube_teardown.tasks.step import Step


class Verify(Step):
    name = "verify"

    @property
    def owed(self) -> bool:
        return True

    def find(self, view: View) -> Iterator[Finding]:
        record = self.record
        if record.obj.uid and not record.gone:
            others = "" if record.owes("credentials") else ", ".join(foreign_finalizers(record))
            reason = f"for the finalizers of others: {others}" if others else "it goes with its last finalizer"
            yield findings.wait(record.api, record.obj, reason)

    def not_checked(self) -> Iterator[str]:
        record, spec = self.record, self.cluster.spec
        noted = record.noted(notes.NOT_CHECKED)
        yield from sorted(noted - {notes.OVERFLOW})
        if notes.OVERFLOW in noted:
            yield "perhaps more of the same: not all fitted into the record's annotations"
        for step in sorted(record.noted(notes.KEPT_STEPS)):
            yield f"{step}: all are kept, and go on billing"
        if not spec.cloud:
            yield f"the cloud: {record.no_cloud}, so what its controllers failed to remove was not looked for"
        if record.in_workload and not spec.control_plane:
            yield "the control plane and all nodes but Karpenter's are left alone, and the fence stays up"
        elif not spec.machines and not record.in_workload:
            yield "machines other than Karpenter's: the record names no machine system"
