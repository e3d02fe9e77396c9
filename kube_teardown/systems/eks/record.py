"""The record of `eks/`: the ConfigMap that `context/` uses too. It goes with the cluster."""

from collections.abc import Callable

from kube_teardown.errors import RefusedError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import AdmissionError
from kube_teardown.spec import CloudSpec, ClusterSpec, ControlPlaneSpec
from kube_teardown.targets import context, notes, signs
from kube_teardown.targets.stored_record import merged
from kube_teardown.targets.target import Target

EKS = ControlPlaneSpec(type="eks")
USERS_WORDS = (signs.PROTECT, signs.KEEP, notes.KEPT_STEPS.key, notes.KEPT_CONTROL_PLANE.key)


class EksRecord(context.ContextRecord):
    is_hosted = True
    _is_in_memory = False

    def __init__(self, target: Target, api: Api, cloud: CloudSpec, is_opted_in: bool):
        super().__init__(target, api, *context.read_or_draft(api, cloud))
        self._cloud, self._is_opted_in = cloud, is_opted_in
        if (stored := super().spec.cloud) and not stored.may_be(cloud):
            raise RefusedError(
                f"{self.obj} names another cluster in the cloud than {target}; "
                "`teardown release context/NAME` removes it"
            )

    @property
    def spec(self) -> ClusterSpec:
        return ClusterSpec(cloud=self._cloud, control_plane=EKS)

    @property
    def lacking_opt_in(self) -> str:
        return "" if self._is_opted_in else f"the EKS cluster {self.target.name} lacks the tag"

    @property
    def finalizers(self) -> tuple[str, ...]:
        return () if self.gone else super().finalizers

    @property
    def is_about_to_go(self) -> bool:
        return self.is_deleting_nodes and not self.noted(notes.KEPT_CONTROL_PLANE)

    def leave(self) -> None:
        """After this, nothing asks its server about it again. It stays there, in case the cluster does."""
        self.gone = True

    def refresh(self) -> None:
        """A record that cannot be written can still be read, and a user's word on it holds."""
        with self._lock:
            if not self._is_in_memory:
                super().refresh()
            elif not self.gone and (current := self.api.reread(self.obj)):
                words = {key: text for key, text in current.annotations.items() if signs.meant_by(key) in USERS_WORDS}
                self.obj = merged(self.obj, {"metadata": {"annotations": words, "labels": dict(current.labels)}})

    def _edit(self, change: Callable[[], Body]) -> None:
        """A webhook that ran on the nodes may deny every write once they have gone, and can never come back.

        The record is about to go with the cluster, so the run carries on from memory. After a crash, the next run
        repeats the steps from `nodes` on.
        """
        with self._lock:
            try:
                if not self._is_in_memory:
                    super()._edit(change)
                    return
            except AdmissionError:
                if not self.is_about_to_go or _choices(merged(self.obj, change())) != _choices(self.obj):
                    raise
                self._is_in_memory = True
            self.obj = merged(self.obj, change())


def _choices(obj: context.ConfigMap) -> list[str | None]:
    """What the next run must be able to read."""
    return [obj.annotations.get(note.key) for note in (notes.KEPT_CONTROL_PLANE, notes.KEPT_STEPS)]
