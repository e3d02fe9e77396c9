"""The table of steps. Their order, their finalizers and the values of `--step` all come from it."""

from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class StepEntry:
    turn: int
    """A step waits for every step with a lower turn. Steps with the same turn run side by side."""
    name: str
    code: str
    """Its class, as `module:Class`."""
    has_finalizer: bool = True
    needs_workload: bool = False
    """Whether the workload cluster's API server must live until the step is done."""
    can_be_kept: bool = False
    """Whether the user may keep all that it would delete, with the option `--keep-NAME`."""
    is_rare: bool = False
    """Whether most clusters have nothing for it. The terminal then leaves it out."""


_IN = "kube_teardown.steps."
STEPS = [
    StepEntry(10, "preflight", _IN + "preflight:Preflight", has_finalizer=False),
    StepEntry(20, "fence", _IN + "fence:Fence", has_finalizer=False),
    StepEntry(30, "load-balancers", _IN + "load_balancers:LoadBalancers", needs_workload=True, can_be_kept=True),
    StepEntry(30, "volumes", _IN + "volumes:Volumes", needs_workload=True, can_be_kept=True),
    StepEntry(30, "image-registry", _IN + "image_registry:ImageRegistry", needs_workload=True, is_rare=True),
    StepEntry(
        30, "external-resources", _IN + "external_resources:ExternalResources", needs_workload=True, is_rare=True
    ),
    StepEntry(
        40, "credentials-requests", _IN + "credentials_requests:CredentialsRequests", needs_workload=True, is_rare=True
    ),
    StepEntry(50, "nodes", _IN + "nodes:Nodes", needs_workload=True),
    StepEntry(60, "cloud", _IN + "cloud:Cloud"),
    StepEntry(70, "control-plane", _IN + "control_plane:ControlPlaneStep"),
    StepEntry(80, "credentials", _IN + "credentials:Credentials"),
    StepEntry(90, "verify", _IN + "verify:Verify", has_finalizer=False),
]


def entries() -> list[StepEntry]:
    return sorted(STEPS, key=lambda entry: entry.turn)


def names() -> list[str]:
    return [entry.name for entry in entries()]


def turns() -> list[list[str]]:
    """The names of the steps, in groups that run side by side."""
    return [[entry.name for entry in group] for _, group in groupby(entries(), lambda entry: entry.turn)]


def turn_of(name: str) -> int:
    return next(entry.turn for entry in STEPS if entry.name == name)


def before(name: str) -> list[str]:
    turn = turn_of(name)
    return [entry.name for entry in entries() if entry.turn < turn]


def after(name: str) -> list[str]:
    turn = turn_of(name)
    return [entry.name for entry in entries() if entry.turn > turn]


def with_finalizer() -> list[str]:
    return [entry.name for entry in entries() if entry.has_finalizer]


def needing_workload() -> list[str]:
    return [entry.name for entry in entries() if entry.needs_workload]


def keepable() -> list[str]:
    return [entry.name for entry in entries() if entry.can_be_kept]


def rarely_needed() -> list[str]:
    return [entry.name for entry in entries() if entry.is_rare]
