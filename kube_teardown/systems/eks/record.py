"""The record of `eks/`: the ConfigMap that `context/` uses too. It goes with the cluster."""

from kube_teardown.errors import RefusedError
from kube_teardown.kube.api import Api
from kube_teardown.spec import CloudSpec, ClusterSpec, ControlPlaneSpec
from kube_teardown.targets import context, notes
from kube_teardown.targets.target import Target

EKS = ControlPlaneSpec(type="eks")


class EksRecord(context.ContextRecord):
    def __init__(self, target: Target, api: Api, cloud: CloudSpec, is_opted_in: bool):
        super().__init__(target, api, *context.read_or_draft(api, cloud))
        self._cloud, self._is_opted_in = cloud, is_opted_in
        if (stored := super().spec.cloud) and not stored.may_be(cloud):
            raise RefusedError(
                f"{self.obj} names another cluster in the cloud than {target}; "
                "`teardown release context/NAME` removes it"
            )
        self._owed = {"control-plane"} if stored else {"cloud", "control-plane"}
        """The steps that a run by `context/` may have finished without doing what this target needs of them."""

    @property
    def spec(self) -> ClusterSpec:
        return ClusterSpec(cloud=self._cloud, control_plane=EKS)

    @property
    def lacking_opt_in(self) -> str:
        return "" if self._is_opted_in else f"the EKS cluster {self.target.name} lacks the tag"

    @property
    def finalizers(self) -> tuple[str, ...]:
        return () if self.gone else super().finalizers

    def is_pending(self, step: str) -> bool:
        is_owed = step in self._owed and not self.noted(notes.KEPT_CONTROL_PLANE)
        return is_owed or super().is_pending(step)

    def finish(self, step: str) -> None:
        super().finish(step)
        self._owed.discard(step)

    def leave(self) -> None:
        """After this, nothing asks its server about it again. It stays there, in case the cluster does."""
        self.gone = True
