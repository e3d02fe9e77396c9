"""The versions of what a run stores on a record. docs/records.md describes them.

A record has the lowest format whose readers would understand it, so that old and new releases can run side by side.
Readers of format 1 know a fixed list of steps. Readers of format 2 check the notes `steps` and `extensions`.
"""

from collections.abc import Collection, Mapping

from kube_teardown.errors import RefusedError
from kube_teardown.kube.objects import Object
from kube_teardown.tables import order
from kube_teardown.targets.notes import (
    ADDED_STEPS,
    CLUSTER_MARKS,
    EXTENSIONS,
    FORMAT,
    KEPT_CONTROL_PLANE,
    KEPT_OBJECTS,
    LEAKED_DISKS,
    PLAN,
    PREFIX,
    SHOOT_UID,
    STEPS,
    Note,
    Notes,
)

FORMAT_1_STEPS = frozenset(
    (
        *("load-balancers", "volumes", "image-registry", "credentials-requests"),
        *("nodes", "cloud", "control-plane", "credentials"),
    )
)
EXTENDED_UNTIL = Note(PREFIX + "extended-until")
"""The start of the keys under which `extend` stores a time."""
KNOWN_EXTENSIONS = (CLUSTER_MARKS, KEPT_CONTROL_PLANE, KEPT_OBJECTS, LEAKED_DISKS, PLAN, SHOOT_UID, EXTENDED_UNTIL)
"""Notes that came after format 1. Without them a run might delete what is kept or is another's, or skip a cloud."""

Annotations = Mapping[str, str]


def was_begun(annotations: Annotations) -> bool:
    """Whether a run has passed `preflight` on the record. One that only has our finalizers may have a format too."""
    return FORMAT in annotations and (annotations[FORMAT] != "2" or STEPS.key in annotations)


def steps_of(annotations: Annotations) -> frozenset[str]:
    """The steps that a teardown began with. The first release noted none."""
    return STEPS.read(annotations) or FORMAT_1_STEPS


def needing(note: Note) -> Notes:
    """The note which says that a reader must understand this other one."""
    return {EXTENSIONS: [note.key.removeprefix(PREFIX)]}


def stamp(annotations: Annotations) -> dict[str, str]:
    """The lowest format that reads these annotations correctly, as an annotation."""
    is_plain = not EXTENSIONS.read(annotations) and not stamp_for(steps_of(annotations) | ADDED_STEPS.read(annotations))
    return {FORMAT: "1" if is_plain else "2"}


def stamp_for(steps: Collection[str]) -> dict[str, str]:
    """The annotations of a record that has the finalizers of these steps. None are needed for those of format 1."""
    return {} if FORMAT_1_STEPS.issuperset(steps) else {FORMAT: "2"}


def refuse_unknown(obj: Object) -> None:
    """Refuses a record that a newer release wrote, unless all of it is known here."""
    version = obj.annotations.get(FORMAT, "1")
    if version not in ("1", "2"):
        raise RefusedError(f"{obj} was written in format {version!r}, by a newer kube-teardown")
    steps = STEPS.read(obj.annotations) | ADDED_STEPS.read(obj.annotations)
    if version == "2" and not steps:
        steps = frozenset(name.removeprefix(PREFIX) for name in obj.finalizers if name.startswith(PREFIX))
    for what, unknown in (
        ("step", steps - set(order.names())),
        ("extension", EXTENSIONS.read(obj.annotations) - {note.key.removeprefix(PREFIX) for note in KNOWN_EXTENSIONS}),
    ):
        if unknown:
            raise RefusedError(f"{obj} has the {what} {min(unknown)[:80]!r}, which needs a newer kube-teardown")
