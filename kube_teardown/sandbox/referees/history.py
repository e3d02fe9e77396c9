"""What happened to the objects that matter to a teardown, as the API servers' watches told it."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from kube_teardown.sandbox.informer import Informer
from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, key_of, uid_of

BUILT_IN_KINDS = (
    "ConfigMap",
    "Ingress",
    "Node",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "Secret",
    "Service",
)
# The fields that decide whether an object stands for something in the cloud, or holds a teardown up.
_TELLING = (
    ("spec", "type"),
    ("spec", "persistentVolumeReclaimPolicy"),
    ("spec", "pause"),
    ("status", "storage"),
)

Event = Literal["added", "deleting", "finalizers", "changed", "gone"]


@dataclass(frozen=True)
class Change:
    plane: str
    kind: str
    key: str
    uid: str
    event: Event
    """`deleting` is the deletionTimestamp. An object with nothing to wait for is `gone` without it."""
    finalizers: tuple[str, ...]
    revision: int
    time: float
    object: Object = field(repr=False, compare=False)

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.key}"


class History:
    def __init__(self, plane: str):
        self.changes: list[Change] = []
        self._plane = plane
        self._last: dict[str, Object] = {}

    def follow(self, kind: str, informer: Informer) -> None:
        informer.subscribe(partial(self._note, kind))

    def _note(self, kind: str, found: Object, gone: bool) -> None:
        uid = uid_of(found)
        before = self._last.pop(uid, None)
        if not gone:
            self._last[uid] = found
        if event := "gone" if gone else _difference(before, found):
            finalizers = () if gone else tuple(finalizers_of(found))
            revision = int(found["metadata"]["resourceVersion"])
            self.changes.append(
                Change(self._plane, kind, key_of(found), uid, event, finalizers, revision, time.time(), found)
            )


def _difference(before: Object | None, after: Object) -> Event | None:
    if before is None:
        return "added"
    if is_deleting(after) and not is_deleting(before):
        return "deleting"
    if finalizers_of(before) != finalizers_of(after):
        return "finalizers"
    if any(dig(before, *path) != dig(after, *path) for path in _TELLING):
        return "changed"
    return None
