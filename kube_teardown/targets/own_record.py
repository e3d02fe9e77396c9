"""A stored record that is our own object, with one finalizer for each step."""

from collections.abc import Collection

from kube_teardown.kube.api import Body
from kube_teardown.kube.errors import ConflictError
from kube_teardown.kube.objects import T
from kube_teardown.tables import order
from kube_teardown.targets import formats, notes
from kube_teardown.targets.notes import Notes
from kube_teardown.targets.stored_record import StoredRecord


class OwnRecord(StoredRecord[T]):
    def finalizer(self, step: str) -> str | None:
        return self.prefix + step if step in order.with_finalizer() else None

    def _tracks(self, step: str) -> bool:
        return not self.obj.terminating or self.finalizer(step) in self.finalizers or step in self._steps

    @property
    def _steps(self) -> Collection[str]:
        """Those that it began with. Before that, those that the release which gave it its finalizers knew."""
        is_known = formats.was_begun(self.annotations) or self.annotations.get(notes.FORMAT) != "2"
        return formats.steps_of(self.annotations) if is_known else order.with_finalizer()

    def _first_steps(self) -> Collection[str]:
        return self._steps if self.obj.terminating else order.with_finalizer()

    def _is_open(self, step: str) -> bool:
        return not self.obj.terminating or self.finalizer(step) in self.finalizers

    def _is_past(self, step: str) -> bool:
        """The first release noted no finished steps, and only took their finalizers off."""
        later = (each for each in order.after(step) if self.finalizer(each) and self._tracks(each))
        return super()._is_past(step) or not all(map(self._is_open, later))

    def steps_without_finalizer(self) -> list[str]:
        if formats.was_begun(self.annotations):
            return []
        return [step for step in order.with_finalizer() if not self.is_pending(step)]

    def begin(self, new: Notes) -> None:
        if not self.obj.uid:
            self._create()
        super().begin(new)

    def _beginning(self, new: Notes) -> Body:
        self.guard()
        return {"metadata": {"annotations": self._first_annotations(new), "finalizers": self._all_finalizers}}

    @property
    def _all_finalizers(self) -> list[str]:
        return self._with_finalizers(order.with_finalizer())

    def lacks_finalizers(self) -> bool:
        return self._all_finalizers != list(self.finalizers)

    def adopt(self) -> None:
        self._edit(lambda: {"metadata": self._adopted})

    @property
    def _adopted(self) -> Body:
        is_newer = self.annotations.get(notes.FORMAT, "1") not in ("1", "2")
        stamp = {} if self.obj.terminating or is_newer else formats.stamp_for(order.with_finalizer())
        return {"finalizers": self._all_finalizers} | ({"annotations": stamp} if stamp else {})

    def _create(self) -> None:
        body = self.obj.model_dump(by_alias=True, exclude_defaults=True)
        body["metadata"] |= self._adopted
        try:
            self.obj = self._store(body)
        except ConflictError:  # Our own, whose reply was lost: the Lease keeps other runs away.
            self.refresh()

    def _store(self, body: Body) -> T:
        created: T = self.api.create(self.obj.type, body)
        return created

    def finish(self, step: str) -> None:
        def finished() -> Body:
            annotations = self._annotations({notes.FINISHED_STEPS: [step]})
            return {"metadata": {"annotations": annotations, "finalizers": self._without_finalizers([step])}}

        self._edit(finished)

    def release(self) -> None:
        def released() -> Body:
            # If others' finalizers hold the object, it must not pass for one whose steps are done.
            rest = self._without_finalizers(order.with_finalizer())
            return {"metadata": {"annotations": {notes.FORMAT: None}, "finalizers": rest}}

        if self.obj.uid:
            self._edit(released)
            self.api.delete(self.obj)
