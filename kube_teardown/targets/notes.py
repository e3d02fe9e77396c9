"""What a teardown must remember, kept in the record's annotations. docs/records.md has the format.

Each note is a set of strings. A write adds or removes members, so steps side by side never undo one another.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

PREFIX = "kube-teardown.dev/"
FORMAT = PREFIX + "format"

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
    is_single: bool = False
    """Whether a new member takes the place of the old one."""
    lends_to: str = ""
    """The key of a note whose length counts against this one's limit."""

    def read(self, annotations: Mapping[str, str]) -> frozenset[str]:
        return frozenset(filter(None, annotations.get(self.key, "").split(self.separator)))

    def extended(self, annotations: Mapping[str, str], members: Iterable[str]) -> str:
        """The annotation with as many of `members` as fit."""
        if self.is_single and (members := list(members)):
            annotations = {}
        stored = set(self.read(annotations))
        room = self.limit - sum(len(annotations.get(key, "").encode()) for key in (self.key, self.lends_to))
        for member in sorted({member.replace(self.separator, " ") for member in members} - stored):
            room -= len(member.encode()) + 1
            if room < 0:
                stored |= {OVERFLOW} if self.marks_overflow else set()
                break
            stored.add(member)
        return self.separator.join(sorted(stored))

    def without(self, annotations: Mapping[str, str], members: Iterable[str]) -> str:
        return self.separator.join(sorted(self.read(annotations).difference(members)))


Notes = Mapping[Note, Iterable[str]]

STEPS = Note(PREFIX + "steps", 512)
"""The steps that the teardown began with."""
ADDED_STEPS = Note(PREFIX + "added-steps", 256)
"""Steps of a later release that it has taken up since. They have no finalizer."""
EXTENSIONS = Note(PREFIX + "extensions", 256)
"""The notes in this record that a run must understand, or else refuse it."""
KEPT_STEPS = Note(PREFIX + "kept-steps")
OPT_INS = Note(PREFIX + "opt-ins", 64)
"""The choices to delete more, which every later run obeys."""
EXTERNAL = "delete-external-resources"
BEGUN_STEPS = Note(PREFIX + "begun-steps", 128)
FINISHED_STEPS = Note(PREFIX + "finished-steps", 256)
WORKLOAD_UID = Note(PREFIX + "workload-uid")
SHOOT_UID = Note(PREFIX + "shoot-uid", 64)
HOSTED_MARK = Note(PREFIX + "hosted-mark", 12)
"""A `digest` that tells a cluster of a cloud's own service from a later one with its name."""
KEPT_CONTROL_PLANE = Note(PREFIX + "kept-control-plane", 8)
CHECKED_KEEPS = Note(PREFIX + "checked-keeps", 16)
"""Those of KEPT_STEPS that were seen to outlast the control plane, by the run that then deleted it."""
KIND_AUTHORITY = Note(PREFIX + "kind-authority", 28)
"""The digest of the certificate authority of the kind cluster that was proved to be the record's."""
NETWORK = Note(PREFIX + "network")
CLOUD_NAME = Note(PREFIX + "cloud-name", 128)
INSTANCES = Note(PREFIX + "instances", 2 * KIB)
KEPT_LOAD_BALANCERS = Note(PREFIX + "kept-load-balancers", 8 * KIB)
KEPT_OBJECTS = Note(PREFIX + "kept-objects", 4 * KIB)
"""The ends of the UIDs of what is kept by a sign that a later run may not be led to."""
DOOMED_LOAD_BALANCERS = Note(PREFIX + "doomed-load-balancers", 6 * KIB)
PLAN = Note(PREFIX + "plan", 26 * KIB, is_single=True)
"""The saved plan that binds every later run."""
DOOMED_DISKS = Note(PREFIX + "doomed-disks", 64 * KIB, lends_to=PLAN.key)
LEAKED_DISKS = Note(PREFIX + "leaked-disks", 4 * KIB)
ALL_SEEN = "-"
"""In LEAKED_DISKS: `volumes` has ended, so a doomed disk that is not listed there was let go by someone else."""
CLEARED = Note(PREFIX + "cleared", KIB, marks_overflow=False)
KEPT_DISKS = Note(PREFIX + "kept-disks", 32 * KIB)
RETAINED_DISKS = Note(PREFIX + "retained-disks", 2 * KIB, marks_overflow=False)
"""The `digest` of each of KEPT_DISKS that only its volume's `Retain` keeps, and that --delete-retained may delete."""
LEFT_OVER = Note(PREFIX + "left-over", 4 * KIB)
"""What finished steps left that may bill, and that nobody chose to keep."""
KEPT_OUTSIDE = Note(PREFIX + "kept-outside", 2 * KIB)
"""The ids of what operators own outside the cluster, and the user chose to keep."""
DNS = Note(PREFIX + "dns", 3 * KIB)
"""How the cluster's external-dns marks its records, and the names that the cluster asked it for."""
BOUND_GROUPS = Note(PREFIX + "bound-groups", 900)
"""The ends of the ids of the target groups that the user's own bindings name. They are the user's too."""
PENDING_CLAIMS = Note(PREFIX + "pending-claims", 4 * KIB)
BALANCER_MARKS = Note(PREFIX + "balancer-marks", 24 * KIB)
"""What proves, in a cloud with no tag for a cluster, that a resource was made for a Service, Ingress or Gateway."""
CLUSTER_MARKS = Note(PREFIX + "cluster-marks", 8 * KIB)
"""The same for what was made for the whole cluster, or for one of its Nodes."""
MACHINES = Note(PREFIX + "machines", 32 * KIB, lends_to=CLUSTER_MARKS.key)
PROVEN_MACHINES = Note(PREFIX + "proven-machines", 400, marks_overflow=False)
NODES = Note(PREFIX + "nodes", 40 * KIB, lends_to=BALANCER_MARKS.key)
BLOCKED = Note(PREFIX + "blocked", 200, marks_overflow=False)
"""For each step that a run gave up on: its name, a `digest` of what it waited for, and since when."""
ACCOUNT = Note(PREFIX + "account", 4 * KIB, is_single=True)
"""Who first asked and why, what has gone and what stays, as one line of JSON. Only reports use it."""
NOT_CHECKED = Note(PREFIX + "not-checked", 8 * KIB, lends_to=BLOCKED.key)


def digest(text: str) -> str:
    """Stands for a long member in a short note."""
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def merged(several: Iterable[Notes]) -> dict[Note, set[str]]:
    found: dict[Note, set[str]] = defaultdict(set)
    for each in several:
        for note, members in each.items():
            found[note] |= set(members)
    return found


def silent_load_balancers(prefix: str) -> Note:
    """Services that had no finalizer. A record's own controller may read this note too, so it has that one's format."""
    return Note(prefix + "cleaned-up-loadbalancers", 12 * KIB, ",", marks_overflow=False)
