"""OpenShift's image registry goes before the credentials requests: its operator needs one to remove the bucket."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.openshift import REGISTRY_CONFIGS, RegistryConfig
from kube_teardown.kube.view import View
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.targets import fence, notes
from kube_teardown.targets.notes import Notes


class ImageRegistry(InClusterStep):
    kinds = (REGISTRY_CONFIGS,)

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, REGISTRY_CONFIGS, f"{READ} get patch delete")

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        for config in kept.contents.configs:
            if config.terminating or self._will_stay_away(view):
                finding = findings.delete(workload, config, "its operator removes the storage that it manages")
            elif config.removed:
                reason = "its storage is removed; with no fence it would be made again"
                finding = findings.keep(workload, config, reason)
            else:
                finding = findings.wait(workload, config, "its operator removes the bucket, once set to Removed")
                if config.spec.management_state != "Removed":
                    finding.patched("set to Removed", {"spec": {"managementState": "Removed"}})
            finding.takes = "" if config.leaves_storage else "its storage"
            yield finding

    def _will_stay_away(self, view: View) -> bool:
        """Unless the fence stops it, the operator makes a deleted Config again, with a new bucket."""
        workload = self.cluster.workload
        if self.record.is_being_deleted:
            return fence.stands(workload, view)
        return workload.version(fence.POLICIES) is not None

    def to_note(self, found: list[Finding]) -> Notes:
        configs = (finding.obj for finding in found if isinstance(finding.obj, RegistryConfig))
        unmanaged = [config for config in configs if config.leaves_storage and not config.claim]
        return {
            notes.NOT_CHECKED: [
                f"the storage of the image registry {c.name} is Unmanaged, and stays" for c in unmanaged
            ]
        }
