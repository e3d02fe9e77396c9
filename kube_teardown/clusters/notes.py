"""What a teardown must remember, kept in the record's annotations. docs/records.md has the format.

Each note is a set of strings that only grows, so that steps running side by side never undo one another.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kube_teardown.kube.objects import Object

PREFIX = "kube-teardown.dev/"
PROTECT = PREFIX + "protect"
KEEP = PREFIX + "keep"
FORMAT = PREFIX + "format"
FORMAT_VERSION = "1"

OVERFLOW = "*"
"""Stands for the members that did not fit."""
KIB = 1024


@dataclass(frozen=True)
class Note:
    key: str
    limit: int = KIB
    """In bytes. Together the limits leave room under Kubernetes' 256 KiB for the annotations of others."""
    separator: str = "\n"
    marks_overflow: bool = True

    def read(self, annotations: Mapping[str, str]) -> frozenset[str]:
        return frozenset(filter(None, annotations.get(self.key, "").split(self.separator)))

    def extended(self, annotations: Mapping[str, str], members: Iterable[str]) -> str:
        """The annotation with as many of `members` as fit."""
        stored = set(self.read(annotations))
        room = self.limit - len(annotations.get(self.key, "").encode())
        for member in sorted({member.replace(self.separator, " ") for member in members} - stored):
            room -= len(member.encode()) + 1
            if room < 0:
                stored |= {OVERFLOW} if self.marks_overflow else set()
                break
            stored.add(member)
        return self.separator.join(sorted(stored))


Notes = Mapping[Note, Iterable[str]]

KEPT_STEPS = Note(PREFIX + "kept-steps")
WORKLOAD_UID = Note(PREFIX + "workload-uid")
NETWORK = Note(PREFIX + "network")
INSTANCES = Note(PREFIX + "instances", 2 * KIB)
KEPT_LOAD_BALANCERS = Note(PREFIX + "kept-load-balancers", 8 * KIB)
DOOMED_DISKS = Note(PREFIX + "doomed-disks", 64 * KIB)
KEPT_DISKS = Note(PREFIX + "kept-disks", 32 * KIB)
PENDING_CLAIMS = Note(PREFIX + "pending-claims", 4 * KIB)
MACHINES = Note(PREFIX + "machines", 32 * KIB)
NODES = Note(PREFIX + "nodes", 48 * KIB)
NOT_CHECKED = Note(PREFIX + "not-checked", 8 * KIB)


def silent_load_balancers(prefix: str) -> Note:
    """Kubermatic reads and writes this one too, so it is in Kubermatic's format."""
    return Note(prefix + "cleaned-up-loadbalancers", 16 * KIB, ",", marks_overflow=False)


def sign(obj: Object, key: str) -> str:
    """Where the key is set, if it is. Neither "yes" for "true" nor a label for an annotation gets something deleted."""
    for where, values in (("annotation", obj.annotations), ("label", obj.labels)):
        if values.get(key, "false").strip().lower() != "false":
            return f"the {where} {key}"
    return ""


def is_set(obj: Object, key: str) -> bool:
    return bool(sign(obj, key))


def keep_sign(obj: Object) -> str:
    return sign(obj, KEEP)
