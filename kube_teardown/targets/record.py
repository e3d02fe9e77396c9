"""A record: what a teardown remembers of its steps, its choices and what it has seen."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from kube_teardown.kube.access import Need
from kube_teardown.kube.view import View
from kube_teardown.tables import order
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Note, Notes


class Record:
    """The record of a target that stores none: it lasts for one run, and every run begins again.

    `StoredRecord` keeps the same in a Kubernetes object.
    """

    prefix = notes.PREFIX
    in_workload = False
    """Whether it lives in the cluster that is torn down."""
    takes_control_plane = False
    """Whether its own controller removes the cluster's API server, once `cloud` is done."""
    no_cloud = "the record names none"
    """Why the spec names no cloud, if it names none."""

    def __init__(self, title: str):
        """`title` is how messages name it."""
        self._title = title
        self.gone = False
        """Whether it was stored, and has been removed."""
        self._remembered: dict[Note, frozenset[str]] = defaultdict(frozenset)
        self._lock = threading.RLock()

    def __str__(self) -> str:
        return self._title

    @property
    def annotations(self) -> Mapping[str, str]:
        """What is stored of its notes."""
        return {}

    @property
    def doomed_groups(self) -> frozenset[str]:
        """The cloud's resource groups that its own controller deletes, with all that is in them, after `cloud`."""
        return frozenset()

    @property
    def finalizers(self) -> tuple[str, ...]:
        return ()

    @property
    def is_being_deleted(self) -> bool:
        return bool(self.noted(notes.STEPS))

    def finalizer(self, step: str) -> str | None:
        """The name of the finalizer that stands for the step on this kind of record."""
        return None

    @property
    def step_finalizers(self) -> set[str]:
        return set(filter(None, map(self.finalizer, order.with_finalizer())))

    @property
    def foreign_finalizers(self) -> list[str]:
        ours = self.step_finalizers
        return [] if self.gone else [name for name in self.finalizers if name not in ours]

    def is_pending(self, step: str) -> bool:
        """Whether the step is still to be done; before `preflight`, whether it will be."""
        return step in order.with_finalizer() and step not in self.noted(notes.FINISHED_STEPS)

    def steps_without_finalizer(self) -> list[str]:
        """The steps that cannot run because someone deleted the record before it had their finalizers."""
        return []

    def missed_steps(self) -> list[str]:
        """The steps that the record has no finalizer for, and whose turn passed without them."""
        return []

    def overtaken_steps(self) -> list[str]:
        """The steps that will never finish, because the record's own controller is deleting the cluster already."""
        return []

    @property
    def needs_workload(self) -> bool:
        return any(map(self.is_pending, order.needing_workload()))

    def keeps(self, step: str) -> bool:
        return step in self.noted(notes.KEPT_STEPS)

    def has_begun(self, step: str) -> bool:
        """Whether a run has set out to delete something in that step. An older record shows it by other notes."""
        older = {"volumes": (notes.DOOMED_DISKS,), "nodes": (notes.NODES, notes.MACHINES)}.get(step, ())
        return step in self.noted(notes.BEGUN_STEPS) or any(note.read(self.annotations) for note in older)

    @property
    def is_deleting_nodes(self) -> bool:
        """Whether machines are going. From then on, no controller inside the cluster can be relied on."""
        return self.has_begun("nodes")

    def guard(self) -> None:
        """Refuses if the record itself stands against a teardown."""

    def needs(self) -> Iterator[Need]:
        return iter(())

    def cloud_credentials(self) -> dict[str, str] | None:
        """The data of the Secret with the cloud's keys. None where the record names no such Secret."""
        return None

    def secrets(self) -> set[str]:
        """The Secrets that this cluster relies on, as `namespace/name`."""
        return set()

    def refresh(self) -> None:
        """Reads the record again."""

    def follow(self, view: View) -> None:
        """Reads the record again if `view` shows that it has changed. A later change ends the view's wait."""

    def noted(self, note: Note) -> frozenset[str]:
        return note.read(self.annotations) | self._remembered[note]

    def remember(self, new: Notes) -> None:
        """Adds to the notes for this run only: what a plan would note, and what does not fit into the annotations."""
        with self._lock:
            for note, members in new.items():
                self._remembered[note] |= set(members)

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets at its end what was remembered inside it, so that a step's own look still writes that down."""
        before = defaultdict(frozenset, self._remembered)
        try:
            yield
        finally:
            self._remembered = before

    def note(self, new: Notes) -> None:
        """Adds to the notes, for later runs too where the record is stored."""
        self.remember(new)

    def forget(self, wrong: Notes) -> None:
        """Takes members out of the notes, for later runs too where the record is stored."""
        with self._lock:
            for note, members in wrong.items():
                self._remembered[note] -= set(members)

    def begin(self, new: Notes) -> None:
        """Marks the teardown as begun, with these notes."""
        self.remember({**new, notes.STEPS: order.with_finalizer()})

    def finish(self, step: str) -> None:
        self.remember({notes.FINISHED_STEPS: [step]})
