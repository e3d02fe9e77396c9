"""A record that is stored: one Kubernetes object, whose finalizers and annotations are a teardown's whole state."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from typing import Generic, Self

from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import SECRETS
from kube_teardown.kube.objects import Object, T
from kube_teardown.kube.view import View
from kube_teardown.spec import ClusterSpec, SecretRef
from kube_teardown.tables import order
from kube_teardown.targets import formats, notes, signs
from kube_teardown.targets.notes import Note, Notes
from kube_teardown.targets.record import Record
from kube_teardown.targets.target import Target


class StoredRecord(Record, ABC, Generic[T]):
    """A record in a Kubernetes object. A subclass says how its kind of object holds the spec and the steps."""

    holds_keys = False
    """Whether a server's error about it may quote credentials."""
    needs_opt_in = False
    """Whether an unattended run needs the label `auto` on it."""
    is_tenants = False
    """Whether its user may have no rights outside its namespace, and so none in `kube-system`."""

    def __init__(self, target: Target, api: Api, obj: T, drafted_for: Object | None = None):
        """`obj` has no UID if `preflight` is yet to create it. Until then a run is pinned to `drafted_for`."""
        super().__init__(str(obj))
        self.target, self.api = target, api
        self.obj = obj
        """The last that we saw of the object."""
        self._drafted_for = drafted_for
        self.before_beginning: Callable[[], None] = lambda: None
        """A guard that sees the very version of the object that `begin` writes to."""

    def through(self, api: Api) -> Self:
        """The same record, for a look with a deadline and a memory of its own."""
        other = copy(self)
        other.api, other._remembered = api, copy(self._remembered)
        return other

    @property
    @abstractmethod
    def spec(self) -> ClusterSpec: ...

    @abstractmethod
    def _tracks(self, step: str) -> bool:
        """Whether `_is_open` can tell if the step is done. It cannot for a step that is newer than the record."""

    @abstractmethod
    def _is_open(self, step: str) -> bool: ...

    @abstractmethod
    def _beginning(self, new: Notes) -> Body:
        """The patch that notes the choices and adds the finalizers."""

    @abstractmethod
    def release(self) -> None:
        """Takes away what we put on the object, and the object itself if it is ours."""

    @property
    def lacking_opt_in(self) -> str:
        """Empty if an unattended run may take it. Otherwise what lacks the sign for that, as a sentence's start."""
        is_opted_in = not self.needs_opt_in or self.obj.labels.get(signs.AUTO) == "true"
        return "" if is_opted_in else f"{self.obj} lacks the label"

    @property
    def is_about_to_go(self) -> bool:
        """Whether it lies in a cluster whose nodes are going and whose API server is next, so that writes may fail."""
        return False

    def lacks_finalizers(self) -> bool:
        """Whether `adopt` has something to add."""
        return False

    def adopt(self) -> None:
        """Adds the finalizers that make a plain `kubectl delete` wait for the teardown."""

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.obj.annotations

    @property
    def finalizers(self) -> tuple[str, ...]:
        return self.obj.finalizers

    @property
    def is_being_deleted(self) -> bool:
        return self.obj.terminating

    @property
    def takes_cloud(self) -> bool:
        """Whether the run is yet to write its spec, so that the options may name the cloud."""
        return not self.obj.uid

    @property
    def subject(self) -> Object:
        """What a run is pinned to, by its UID."""
        return self._drafted_for if self._drafted_for and not self.obj.uid else self.obj

    @property
    def lease_name(self) -> str:
        name = f"kube-teardown.{self.obj.type.name.lower()}.{self.obj.name}"
        return name if len(name) <= 253 else f"{name[:200]}x.{hashlib.sha256(name.encode()).hexdigest()[:32]}"

    def is_pending(self, step: str) -> bool:
        if step not in order.with_finalizer():
            return False
        return self._is_open(step) if self._tracks(step) else not (self._is_finished(step) or self._is_past(step))

    def missed_steps(self) -> list[str]:
        untracked = (step for step in order.with_finalizer() if not self._tracks(step))
        return [step for step in untracked if not self._is_finished(step) and self._is_past(step)]

    def _is_finished(self, step: str) -> bool:
        return step in notes.FINISHED_STEPS.read(self.annotations)

    def _is_past(self, step: str) -> bool:
        """Whether a later step has started, so that this one would run out of order."""
        return any(self._is_finished(later) or self.has_begun(later) for later in order.after(step))

    def guard(self) -> None:
        formats.refuse_unknown(self.obj)
        signs.refuse_if_signed(self.obj)

    def needs(self) -> Iterator[Need]:
        obj = self.obj
        yield Need(self.api, obj.type, "get list watch patch delete", obj.namespace, obj.name)
        if not obj.uid:
            yield Need(self.api, obj.type, "create", obj.namespace)

    def cloud_credentials(self) -> dict[str, str] | None:
        ref = self.spec.credentials_secret_ref
        return self._read_credentials(ref) if ref else None

    def _read_credentials(self, ref: SecretRef) -> dict[str, str]:
        if secret := self.api.get(SECRETS, ref.name, ref.namespace):
            return secret.decoded()
        raise BlockedError(
            "the cloud credentials are gone, and no others will be used in their place",
            "Create the Secret again, with keys for the cluster's account.",
            "Secret",
            ref.name,
            ref.namespace,
        )

    def secrets(self) -> set[str]:
        return {str(ref) for ref in (self.spec.credentials_secret_ref, self.spec.kubeconfig_secret_ref) if ref}

    def refresh(self) -> None:
        with self._lock:
            if not self.gone:
                self._accept(self.api.get(self.obj.type, self.obj.name, self.obj.namespace))

    def _accept(self, current: T | None) -> None:
        if current is None:
            self.gone = bool(self.obj.uid)
        elif self.obj.uid in ("", current.uid):
            self.obj = current
        elif set(self.finalizers) - {self.finalizer(order.with_finalizer()[-1])} or not self.obj.terminating:
            raise RefusedError(f"{self.obj} was replaced by another of the same name, which is left alone")
        else:
            self.gone = True

    def follow(self, view: View) -> None:
        if not self.gone:
            seen = view.get(self.api, self.obj.type, self.obj.name, self.obj.namespace)
            if not seen or seen.metadata.resource_version != self.obj.metadata.resource_version:
                self.refresh()

    def note(self, new: Notes) -> None:
        """Writes only if there is something new."""
        if new := {note: fresh for note, members in new.items() if (fresh := self._unknown(note, members))}:
            self._edit(lambda: {"metadata": {"annotations": self._annotations(new)}})
            self.remember(new)

    def forget(self, wrong: Notes) -> None:
        wrong = {note: set(members) for note, members in wrong.items()}

        def without() -> Body:
            rest = {note.key: note.without(self.annotations, wrong[note]) for note in stored}
            return {"metadata": {"annotations": {key: text or None for key, text in rest.items()}}}

        if stored := [note for note, members in wrong.items() if not note.read(self.annotations).isdisjoint(members)]:
            self._edit(without)
        super().forget(wrong)

    def _unknown(self, note: Note, members: Iterable[str]) -> set[str]:
        fresh = set(members) - self._remembered[note]
        return fresh and fresh - note.read(self.obj.annotations)

    def _annotations(self, new: Notes) -> dict[str, str | None]:
        """The annotations that change with these notes. The format is among them, since a note may raise it."""
        stored = self.obj.annotations
        changed = {note.key: text for note, members in new.items() if (text := note.extended(stored, members))}
        return {**changed, **formats.stamp(stored | changed)}

    def _first_annotations(self, new: Notes) -> dict[str, str | None]:
        """As `_annotations`, with the steps that the teardown begins with. An older record keeps those that it has."""
        steps = self._first_steps()
        added = [step for step in order.with_finalizer() if step not in steps and self.is_pending(step)]
        return self._annotations({**new, notes.STEPS: steps, notes.ADDED_STEPS: added})

    def _first_steps(self) -> Collection[str]:
        is_resumed = self.obj.terminating and formats.was_begun(self.annotations)
        return formats.steps_of(self.annotations) if is_resumed else order.with_finalizer()

    def begin(self, new: Notes) -> None:
        """Notes the choices and adds the finalizers, in one write. Only then deletes the object."""

        def beginning() -> Body:
            self.before_beginning()
            return self._beginning(new)

        self._edit(beginning)
        self.remember(new)
        if not self.obj.terminating:
            self.api.delete(self.obj)
            self.refresh()

    def _with_finalizers(self, steps: Iterable[str]) -> list[str]:
        wanted = () if self.obj.terminating else filter(None, map(self.finalizer, steps))
        return list(dict.fromkeys((*self.obj.finalizers, *wanted)))

    def _without_finalizers(self, steps: Iterable[str]) -> list[str]:
        unwanted = set(map(self.finalizer, steps))
        return [name for name in self.obj.finalizers if name not in unwanted]

    def _edit(self, change: Callable[[], Body]) -> None:
        """`change` makes a merge patch from `self.obj`. It is asked again after a conflict."""

        patch: Body = {}

        def changed(current: T) -> Body | None:
            nonlocal patch
            self.obj = current
            patch = change()
            return patch if merged(current, patch) != current else None

        with self._lock:
            edited = None if self.gone else self.api.edit(self.obj, changed)
            if edited:
                self.obj = edited
                return
            before, self.obj = self.obj, merged(self.obj, patch or change())
            if self.obj.finalizers and not self.gone:
                # This write cannot be what let it go, so someone else took its finalizers off.
                self.obj = before
                self.refresh()
            self.gone = True


def merged(obj: T, patch: Body) -> T:
    def merge(into: Body, changes: Body) -> Body:
        both = into | {
            key: merge(into.get(key) or {}, value) if isinstance(value, dict) else value
            for key, value in changes.items()
        }
        return {key: value for key, value in both.items() if value is not None}

    return obj.model_validate(merge(obj.model_dump(by_alias=True), patch) | {"servedAs": obj.type})
