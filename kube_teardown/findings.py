"""What a step finds: one thing to delete, keep or wait for, with the write that moves it along."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import Exposed, Volume
from kube_teardown.kube.objects import Object, Reference
from kube_teardown.report import Action, Blocker, Resource, title

MAKE_SAFE = -1
"""The stage, in any step, of a write that keeps something from going along with what is deleted."""


class Cost(NamedTuple):
    monthly_usd: float
    prices: str
    """Where its price comes from."""


@dataclass(slots=True)
class Finding:
    kind: str
    name: str
    action: Action
    namespace: str = ""
    reason: str = ""
    stage: int = 0
    """Its `act` runs only once nothing of a lower stage is outstanding."""
    act: Callable[[], object] | None = None
    """Must be safe to repeat. If it raises a TeardownError, that is the blocker, and it is tried again."""
    verb: str = "delete"
    """Names the act. The gate runs an act once for each finding and verb."""
    problem: str = ""
    """Why it will not go, where the step itself knows. Shown as a blocker at once."""
    remedy: str = ""
    is_timed: bool = False
    """It is given up on after a while, which each run counts from its own start."""
    given_up: bool = False
    """It gave no sign in time. The step goes on, and the report says that it is unconfirmed."""
    api: Api | None = None
    obj: Object | None = None
    patch: Body | None = None
    """What `act` sends, if that is a merge patch, so that `preflight` can try it."""
    veto: str = ""
    """Why it could never go as things are. `preflight` refuses for that, with `remedy`."""
    is_protected: bool = False
    """The veto is a deletion protection."""
    secret: bool = False
    """A server's error about it may quote keys, and is withheld."""
    listed: bool = True
    """False for another step's finding, which this step waits for and leaves out of its report."""
    external_id: str = ""
    left_over: bool = False
    """It stays and may bill, and the user did not keep it by a sign or an option."""
    comes_and_goes: bool = False
    """It holds no data and serves nothing of its own, like a machine, so a saved plan need not have it."""
    takes: str = ""
    """What goes with it, where that can change while its UID stays. A saved plan must have that too."""
    cost: Callable[[], Cost | None] | None = None
    """Asked only for the final report, and only if it is kept, so that no step waits for a price."""

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)

    @property
    def identity(self) -> str:
        return self.obj.uid if self.obj else str(self)

    @property
    def outstanding(self) -> bool:
        """Whether it holds the step open. What is kept does so only until it has been made safe."""
        return not self.given_up and (self.action != "keep" or self.act is not None)

    @property
    def is_row(self) -> bool:
        """Whether a report lists it. What never showed itself is only under `not_checked`."""
        return self.listed and not (self.given_up and self.obj is None)

    def patched(self, verb: str, patch: Body) -> Self:
        """Makes a merge patch its act."""
        assert self.api
        assert self.obj
        self.verb, self.patch, self.act = verb, patch, partial(self.api.patch, self.obj, patch)
        return self

    def kubectl(self, verb: str, *arguments: str) -> str:
        assert self.api
        assert self.obj
        return self.api.command(self.obj, verb, *arguments)

    def resource(self) -> Resource:
        obj = self.obj
        behind = ", ".join(obj.addresses) if isinstance(obj, Exposed) else obj.disk if isinstance(obj, Volume) else ""
        return Resource(
            kind=self.kind,
            namespace=self.namespace,
            name=self.name,
            action=self.action,
            reason=self.reason,
            api_group=obj.type.group if obj else "",
            uid=obj.uid if obj else "",
            external_id=self.external_id or behind,
            left_over=self.left_over,
        )

    def blocker(self, reason: str, remedy: str = "") -> Blocker:
        return Blocker(kind=self.kind, namespace=self.namespace, name=self.name, reason=reason, remedy=remedy)


def _about(api: Api, obj: Object, action: Action, reason: str, stage: int) -> Finding:
    return Finding(obj.type.name, obj.name, action, obj.namespace, reason, stage, api=api, obj=obj)


def delete(api: Api, obj: Object, reason: str = "", stage: int = 0) -> Finding:
    finding = _about(api, obj, "delete", reason, stage)
    if not obj.terminating:
        finding.act = partial(api.delete, obj)
    return finding


def wait(api: Api, obj: Object, reason: str, stage: int = 0) -> Finding:
    return _about(api, obj, "wait", reason, stage)


def keep(api: Api, obj: Object, reason: str, stage: int = 0) -> Finding:
    return _about(api, obj, "keep", reason, stage)


def without_owners(obj: Object, cut: Collection[Reference]) -> Body:
    """The merge patch that takes these owner references off. Send it with the resourceVersion."""
    uids = {ref.uid for ref in cut}
    rest = [ref for ref in obj.metadata.owner_references if ref.uid not in uids]
    return {"metadata": {"ownerReferences": [r.model_dump(by_alias=True, exclude_defaults=True) for r in rest] or None}}


def cutting(cut: Collection[Reference]) -> str:
    """The verb of that patch."""
    return "take off the owner reference to " + ", ".join(f"{ref.kind} {ref.name}" for ref in cut)


def in_turn(findings: Iterable[Finding]) -> list[Finding]:
    """The findings whose turn it is: the outstanding ones of the lowest stage."""
    outstanding = [finding for finding in findings if finding.outstanding]
    stage = min((finding.stage for finding in outstanding), default=0)
    return [finding for finding in outstanding if finding.stage == stage]
