"""What a teardown must remember, kept in the record's annotations. docs/records.md has the format.

Each note is a set of strings that only grows, so that steps running side by side never undo one another.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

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

KEEPABLE_STEPS = ("load-balancers", "volumes")
KEPT_STEPS = Note(PREFIX + "kept-steps")
BEGUN_STEPS = Note(PREFIX + "begun-steps", 128)
FINISHED_STEPS = Note(PREFIX + "finished-steps", 256)
WORKLOAD_UID = Note(PREFIX + "workload-uid")
NETWORK = Note(PREFIX + "network")
CLOUD_NAME = Note(PREFIX + "cloud-name", 128)
INSTANCES = Note(PREFIX + "instances", 2 * KIB)
KEPT_LOAD_BALANCERS = Note(PREFIX + "kept-load-balancers", 8 * KIB)
KEPT_OBJECTS = Note(PREFIX + "kept-objects", 4 * KIB)
"""The ends of the UIDs of what is kept by a sign that a later run may not be led to."""
DOOMED_LOAD_BALANCERS = Note(PREFIX + "doomed-load-balancers", 6 * KIB)
DOOMED_DISKS = Note(PREFIX + "doomed-disks", 64 * KIB)
LEAKED_DISKS = Note(PREFIX + "leaked-disks", 4 * KIB)
ALL_SEEN = "-"
"""In LEAKED_DISKS: `volumes` has ended, so a doomed disk that is not listed there was let go by someone else."""
CLEARED = Note(PREFIX + "cleared", KIB, marks_overflow=False)
KEPT_DISKS = Note(PREFIX + "kept-disks", 32 * KIB)
PENDING_CLAIMS = Note(PREFIX + "pending-claims", 4 * KIB)
MACHINES = Note(PREFIX + "machines", 32 * KIB)
PROVEN_MACHINES = Note(PREFIX + "proven-machines", 400, marks_overflow=False)
NODES = Note(PREFIX + "nodes", 48 * KIB)
NOT_CHECKED = Note(PREFIX + "not-checked", 8 * KIB)


def silent_load_balancers(prefix: str) -> Note:
    """Kubermatic reads and writes this one too, so it is in Kubermatic's format."""
    return Note(prefix + "cleaned-up-loadbalancers", 16 * KIB, ",", marks_overflow=False)


@lru_cache(4096)
def meant_by(key: str) -> str:
    """KEEP, PROTECT or the key of KEPT_STEPS, for that key or a slip of the pen for it. Any other key as it is."""
    prefix, _, name = key.lower().rpartition("/")
    if "teardown" not in prefix and SequenceMatcher(None, prefix, PREFIX).ratio() < 0.85:
        return key
    names = ["keep", "protect", "kept-steps"]
    close = [each for each in names if name.startswith(each)] or get_close_matches(name, names, 1, 0.75)
    return PREFIX + close[0] if close else key


def sign(obj: Object, key: str) -> str:
    """Where the key is set, if it is. Neither "yes" for "true", a label nor a misspelt key gets something deleted."""
    for where, values in (("annotation", obj.annotations), ("label", obj.labels)):
        for found, value in values.items():
            if meant_by(found) == key and value.strip().lower() != "false":
                return f"the {where} {found}"
    return ""


def is_set(obj: Object, key: str) -> bool:
    return bool(sign(obj, key))


def keep_sign(obj: Object) -> str:
    return sign(obj, KEEP)


def is_signed(obj: Object) -> bool:
    """Whether it has `keep` or `protect`."""
    return is_set(obj, KEEP) or is_set(obj, PROTECT)


def unclear_choice(annotations: Mapping[str, str], labels: Mapping[str, str]) -> str:
    """Why a choice to keep, on what stands for a whole cluster, cannot be obeyed. Empty if there is none such."""
    how = f"the annotation {KEPT_STEPS.key} takes {' and '.join(KEEPABLE_STEPS)}, each on a line of its own"
    if unknown := KEPT_STEPS.read(annotations) - set(KEEPABLE_STEPS):
        return f"{min(unknown)[:80]!r} is no step that can be kept: {how}"
    for key, value in (*labels.items(), *annotations.items()):
        if meant_by(key) == KEEP and value.strip().lower() != "false":
            return f"{key} would keep nothing here: did you mean {PROTECT}? To keep all of a kind, {how}"
        if meant_by(key) == KEPT_STEPS.key and (key != KEPT_STEPS.key or key in labels):
            return f"{key} would keep nothing as it is written: {how}"
    return ""
