"""OpenShift's image registry goes before the credentials requests: its operator needs one to remove the bucket."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import fence, notes
from kube_teardown.clusters.notes import Notes
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import Status
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View
from kube_teardown.tasks.step import InClusterStep


class _Storage(Model):
    management_state: str = ""


class _Spec(Model):
    management_state: str = ""
    storage: _Storage = Field(default_factory=_Storage)


class _Status(Status):
    storage: dict[str, Any] | None = None


class RegistryConfig(Object):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def removed(self) -> bool:
        """The operator says Removed even when it failed to remove the storage, so look at that too."""
        storage = set(self.status.storage or ()) - {"managementState"}
        return self.status.condition("Progressing").reason == "Removed" and not storage


REGISTRY_CONFIGS = Kind("Config", "imageregistry.operator.openshift.io", "configs", RegistryConfig)


class ImageRegistry(InClusterStep):
    name = "image-registry"

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, REGISTRY_CONFIGS, f"{READ} get patch delete")

    def find(self, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        for config in view.list(workload, REGISTRY_CONFIGS):
            if config.terminating or self._will_stay_away(view):
                yield findings.delete(workload, config, "its operator removes the bucket")
            elif config.removed:
                yield findings.keep(workload, config, "its storage is removed; with no fence it would be made again")
            else:
                finding = findings.wait(workload, config, "its operator removes the bucket, once set to Removed")
                if config.spec.management_state != "Removed":
                    finding.verb = "set to Removed"
                    finding.act = partial(workload.patch, config, {"spec": {"managementState": "Removed"}})
                yield finding

    def _will_stay_away(self, view: View) -> bool:
        """Unless the fence stops it, the operator makes a deleted Config again, with a new bucket."""
        workload = self.cluster.workload
        if self.record.obj.terminating:
            return fence.stands(workload, view)
        return workload.version(fence.POLICIES) is not None

    def notes(self, found: list[Finding]) -> Notes:
        configs = (finding.obj for finding in found if isinstance(finding.obj, RegistryConfig))
        unmanaged = [config for config in configs if config.spec.storage.management_state == "Unmanaged"]
        return {
            notes.NOT_CHECKED: [
                f"the storage of the image registry {c.name} is Unmanaged, and stays" for c in unmanaged
            ]
        }
