"""A Shoot as its own record: annotations only, since a project's member can write little else in a garden.

It gets no finalizer, which would not hold Gardener back, and would hang a deletion that others ask for. So the Shoot
is not deleted when the teardown begins, but by `control-plane`.
"""

from pydantic import ValidationError

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.api import Api, Body
from kube_teardown.options import NO_CLOUD
from kube_teardown.spec import CloudSpec, ClusterSpec, ControlPlaneSpec
from kube_teardown.systems.gardener import confirmation
from kube_teardown.systems.gardener.shoots import FINALIZER, Shoot
from kube_teardown.tables import order
from kube_teardown.targets import notes, signs
from kube_teardown.targets.notes import SHOOT_UID, Note, Notes
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target
from kube_teardown.validation import explain

CLOUD = notes.PREFIX + "cloud"
DELETING_STEP = "control-plane"
_USERS_OWN = (signs.PROTECT, signs.KEEP, signs.AUTO, notes.KEPT_STEPS.key)


class ShootRecord(StoredRecord[Shoot]):
    takes_control_plane = needs_opt_in = is_tenants = True
    no_cloud = NO_CLOUD

    def __init__(self, api: Api, obj: Shoot, cloud: CloudSpec | None = None):
        """`cloud` counts only until the teardown has begun."""
        super().__init__(Target("gardener", obj.name, obj.namespace), api, obj)
        self._cloud = cloud
        self._progress = frozenset[str]()
        """The pinned UID and the finished steps, as this run last saw them."""

    @property
    def spec(self) -> ClusterSpec:
        plane = ControlPlaneSpec(type="gardener", namespace=self.obj.namespace, name=self.obj.name)
        if not self.was_begun:
            return ClusterSpec(control_plane=plane, cloud=self._cloud)
        try:
            stored = self.annotations.get(CLOUD)
            return ClusterSpec(control_plane=plane, cloud=CloudSpec.model_validate_json(stored) if stored else None)
        except ValidationError as error:
            raise BadInputError(f"{self.obj}: {explain(error, CloudSpec, CLOUD)}") from None

    @property
    def lease_name(self) -> str:
        return f"kube-teardown.shoot.{self.obj.uid}"

    @property
    def was_begun(self) -> bool:
        return self.obj.uid in SHOOT_UID.read(self.annotations)

    @property
    def takes_cloud(self) -> bool:
        return not self.was_begun

    @property
    def is_being_deleted(self) -> bool:
        return self.was_begun or self._is_gardeners_turn

    @property
    def _is_gardeners_turn(self) -> bool:
        return self.obj.terminating or self.gone

    @property
    def finalizers(self) -> tuple[str, ...]:
        """Some for as long as it exists: the teardown is not over before that."""
        return () if self.gone else self.obj.finalizers or (FINALIZER,)

    @property
    def foreign_finalizers(self) -> list[str]:
        return []

    def finalizer(self, step: str) -> str | None:
        """Never written. That a step has one makes `nodes` repeat it."""
        return self.prefix + step if step in order.with_finalizer() else None

    def _tracks(self, step: str) -> bool:
        return self._is_gardeners_turn

    def _is_open(self, step: str) -> bool:
        return step not in order.before(DELETING_STEP) and not self._is_finished(step)

    def overtaken_steps(self) -> list[str]:
        earlier = (step for step in order.with_finalizer() if step in order.before(DELETING_STEP))
        return [step for step in earlier if not self._is_finished(step)] if self._is_gardeners_turn else []

    def noted(self, note: Note) -> frozenset[str]:
        if note is SHOOT_UID:
            return frozenset([self.obj.uid])
        if note is notes.NOT_CHECKED and (steps := self.overtaken_steps()):
            line = f"{', '.join(steps)}: someone else deleted the Shoot first, and Gardener's clean-up obeys no keep"
            return super().noted(note) | {line}
        return super().noted(note)

    def guard(self) -> None:
        super().guard()
        self._refuse_if_released()
        if notes.FORMAT in self.annotations and not self.was_begun:
            raise RefusedError(
                f"{self.obj} has the notes of another Shoot's teardown, as when it was made from an export; "
                f"`teardown release {self.target}` removes them"
            )

    def _refuse_if_released(self) -> None:
        """`release` waits for no run that holds no Lease, and takes away the notes of what is kept."""
        with self._lock:
            progress = SHOOT_UID.read(self.annotations) | notes.FINISHED_STEPS.read(self.annotations)
            if self._progress - progress:
                raise RefusedError(f"{self.target} has been released meanwhile, so nothing more is deleted")
            self._progress = progress

    def _annotations(self, new: Notes) -> dict[str, str | None]:
        self._refuse_if_released()
        return super()._annotations(new)

    def _accept(self, current: Shoot | None) -> None:
        if current and current.uid == self.obj.uid:
            self.obj = current
        else:
            self.gone = True

    def begin(self, new: Notes) -> None:
        self._edit(lambda: self._beginning(new))
        self.remember(new)
        self._refuse_if_released()

    def _beginning(self, new: Notes) -> Body:
        self.guard()
        cloud = self.spec.cloud and self.spec.cloud.model_dump_json(by_alias=True, exclude_defaults=True)
        return {"metadata": {"annotations": self._first_annotations(new) | {CLOUD: cloud}}}

    def finish(self, step: str) -> None:
        self.refresh()  # The last steps end after the Shoot has, and are then noted for this run only.
        self._edit(lambda: {"metadata": {"annotations": self._annotations({notes.FINISHED_STEPS: [step]})}})

    def release(self) -> None:
        def released() -> Body:
            ours = (key for key in self.annotations if key.startswith(notes.PREFIX))
            removed = {key: None for key in ours if signs.meant_by(key) not in _USERS_OWN}
            # In the same write, since a run that holds no Lease may have confirmed again.
            return {"metadata": {"annotations": {**removed, **confirmation.undoing(self.obj)}}}

        self.refresh()
        self._edit(released)
