"""The record: the one object whose finalizers and annotations are the whole state of a teardown."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic

from kube_teardown.clusters import notes
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import SECRETS
from kube_teardown.kube.errors import ConflictError
from kube_teardown.kube.objects import Object, T
from kube_teardown.spec import ClusterSpec, SecretRef

IN_CLUSTER_STEPS = ("load-balancers", "volumes", "image-registry", "credentials-requests")
KEEPABLE_STEPS = notes.KEEPABLE_STEPS
WORKLOAD_STEPS = (*IN_CLUSTER_STEPS, "nodes")
GATED_STEPS = (*WORKLOAD_STEPS, "cloud", "control-plane", "credentials")


def refuse_if_protected(obj: Object) -> None:
    if sign := notes.sign(obj, notes.PROTECT):
        raise RefusedError(f"{obj} is protected by {sign}; remove that to go on")


def refuse_if_signed(obj: Object) -> None:
    """For what stands for a whole cluster, where `keep` has no meaning."""
    refuse_if_protected(obj)
    if slip := notes.unclear_choice(obj.annotations, obj.labels):
        raise RefusedError(f"{obj}: {slip}")


class Record(ABC, Generic[T]):
    """As it stands, a record of ours: one finalizer for each step. Kubermatic's differs."""

    prefix = notes.PREFIX
    takes_control_plane = False
    """Whether its own controller removes the cluster's API server, once `cloud` is done."""
    holds_keys = False
    """Whether a server's error about it may quote credentials."""
    in_workload = False
    """Whether it lives in the cluster that is torn down."""
    no_cloud = "the record names none"
    """Why, if `spec.cloud` is empty."""

    def __init__(self, target: Target, api: Api, obj: T, drafted_for: Object | None = None):
        """`obj` has no UID if `preflight` is yet to create it. Until then, `drafted_for` tells it from a namesake."""
        self.target, self.api, self.obj = target, api, obj
        self._drafted_for = drafted_for
        self.gone = False
        """If so, `obj` is the last that we saw of it."""
        self._remembered: dict[Note, frozenset[str]] = defaultdict(frozenset)
        self._lock = threading.RLock()

    @property
    @abstractmethod
    def spec(self) -> ClusterSpec: ...

    @property
    def subject(self) -> Object:
        """What a run is pinned to, by its UID."""
        return self._drafted_for if self._drafted_for and not self.obj.uid else self.obj

    @property
    def lease_name(self) -> str:
        name = f"kube-teardown.{self.obj.type.name.lower()}.{self.obj.name}"
        return name if len(name) <= 253 else f"{name[:200]}x.{hashlib.sha256(name.encode()).hexdigest()[:32]}"

    def finalizer(self, step: str) -> str | None:
        return self.prefix + step if step in GATED_STEPS else None

    def owes(self, step: str) -> bool:
        """Whether the step is still to be done; before `preflight`, whether it will be."""
        return self.finalizer(step) in self.obj.finalizers if self.obj.terminating else step in GATED_STEPS

    def steps_without_finalizer(self) -> list[str]:
        """Of a record that someone else deleted, and that no run has begun on."""
        begun = notes.FORMAT in self.obj.annotations
        return [] if begun else [step for step in GATED_STEPS if not self.owes(step)]

    @property
    def needs_workload(self) -> bool:
        return any(map(self.owes, WORKLOAD_STEPS))

    def keeps(self, step: str) -> bool:
        return step in self.noted(notes.KEPT_STEPS)

    def has_begun(self, step: str) -> bool:
        """Whether a run has set out to delete something in that step. The other notes serve for older records."""
        older = {"volumes": (notes.DOOMED_DISKS,), "nodes": (notes.NODES, notes.MACHINES)}.get(step, ())
        return step in self.noted(notes.BEGUN_STEPS) or any(note.read(self.obj.annotations) for note in older)

    def guard(self) -> None:
        if (version := self.obj.annotations.get(notes.FORMAT, notes.FORMAT_VERSION)) != notes.FORMAT_VERSION:
            raise RefusedError(f"{self.obj} was written in format {version!r}, by a newer kube-teardown")
        refuse_if_signed(self.obj)

    def needs(self) -> Iterator[Need]:
        obj = self.obj
        yield Need(self.api, obj.type, "get list watch patch delete", obj.namespace, obj.name)
        if not obj.uid:
            yield Need(self.api, obj.type, "create", obj.namespace)

    def cloud_credentials(self) -> dict[str, str] | None:
        """None where the record names no Secret."""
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
        """The Secrets that this cluster relies on, as `namespace/name`."""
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
        elif set(self.obj.finalizers) - {self.finalizer("credentials")} or not self.obj.terminating:
            raise RefusedError(f"{self.obj} was replaced by another of the same name, which is left alone")
        else:
            self.gone = True

    def noted(self, note: Note) -> frozenset[str]:
        return note.read(self.obj.annotations) | self._remembered[note]

    def remember(self, new: Notes) -> None:
        """For this run only: what a plan would note, and what does not fit into the annotations."""
        with self._lock:
            for note, members in new.items():
                self._remembered[note] |= set(members)

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets at its end what was remembered inside it, so that a step's own look still writes it down."""
        before = defaultdict(frozenset, self._remembered)
        try:
            yield
        finally:
            self._remembered = before

    def note(self, new: Notes) -> None:
        """Writes only if there is something new."""
        if new := {note: fresh for note, members in new.items() if (fresh := self._unknown(note, members))}:
            self._edit(lambda: {"metadata": {"annotations": self._annotations(new)}})
            self.remember(new)

    def _unknown(self, note: Note, members: Iterable[str]) -> set[str]:
        fresh = set(members) - self._remembered[note]
        return fresh and fresh - note.read(self.obj.annotations)

    def _annotations(self, new: Notes) -> dict[str, str | None]:
        stored = self.obj.annotations
        return {note.key: text for note, members in new.items() if (text := note.extended(stored, members))}

    def begin(self, new: Notes) -> None:
        """Notes the choices and adds the finalizers, in one write. Only then deletes the record."""
        if not self.obj.uid:
            self._create()
        self._edit(lambda: self._beginning(new))
        self.remember(new)
        if not self.obj.terminating:
            self.api.delete(self.obj)
            self.refresh()

    def _beginning(self, new: Notes) -> Body:
        self.guard()
        annotations = self._annotations(new) | {notes.FORMAT: notes.FORMAT_VERSION}
        return {"metadata": {"annotations": annotations, "finalizers": self._with_finalizers(GATED_STEPS)}}

    def adopt(self) -> None:
        """Adds the finalizers, so that a plain `kubectl delete` waits for the teardown."""
        self._edit(lambda: {"metadata": {"finalizers": self._with_finalizers(GATED_STEPS)}})

    def _with_finalizers(self, steps: Iterable[str]) -> list[str]:
        wanted = () if self.obj.terminating else filter(None, map(self.finalizer, steps))
        return list(dict.fromkeys((*self.obj.finalizers, *wanted)))

    def _without_finalizers(self, steps: Iterable[str]) -> list[str]:
        unwanted = set(map(self.finalizer, steps))
        return [name for name in self.obj.finalizers if name not in unwanted]

    def _create(self) -> None:
        body = self.obj.model_dump(by_alias=True, exclude_defaults=True)
        body["metadata"]["finalizers"] = self._with_finalizers(GATED_STEPS)
        try:
            self.obj = self.api.create(self.obj.type, body)
        except ConflictError:  # Our own, whose reply was lost: the Lease keeps other runs away.
            self.refresh()

    def finish(self, step: str) -> None:
        def finished() -> Body:
            annotations = self._annotations({notes.FINISHED_STEPS: [step]})
            return {"metadata": {"annotations": annotations, "finalizers": self._without_finalizers([step])}}

        self._edit(finished)

    def release(self) -> None:
        """Takes our finalizers off, and our record away."""
        if self.obj.uid:
            # Were it held by others' finalizers, it must not pass for one whose steps are done.
            unmarked = {"annotations": {notes.FORMAT: None}}
            self._edit(lambda: {"metadata": unmarked | {"finalizers": self._without_finalizers(GATED_STEPS)}})
            self.api.delete(self.obj)

    def _edit(self, change: Callable[[], Body]) -> None:
        """`change` makes a merge patch from `self.obj`. It is asked again after a conflict."""

        patch: Body = {}

        def changed(current: T) -> Body | None:
            nonlocal patch
            self.obj = current
            patch = change()
            return patch if _merged(current, patch) != current else None

        with self._lock:
            edited = None if self.gone else self.api.edit(self.obj, changed)
            if edited:
                self.obj = edited
                return
            before, self.obj = self.obj, _merged(self.obj, patch or change())
            if self.obj.finalizers and not self.gone:
                # This write cannot be what let it go, so someone else took its finalizers off.
                self.obj = before
                self.refresh()
            self.gone = True


def _merged(obj: T, patch: Body) -> T:
    def merge(into: Body, changes: Body) -> Body:
        merged = into | {
            key: merge(into.get(key) or {}, value) if isinstance(value, dict) else value
            for key, value in changes.items()
        }
        return {key: value for key, value in merged.items() if value is not None}

    return obj.model_validate(merge(obj.model_dump(by_alias=True), patch) | {"servedAs": obj.type})
