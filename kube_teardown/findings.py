"""What a step finds: one thing to delete, keep or wait for, with the write that moves it along."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Object
from kube_teardown.report import Action, Blocker, Resource, title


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
    given_up: bool = False
    """It gave no sign in time. The step goes on, and the report says that it is unconfirmed."""
    api: Api | None = None
    obj: Object | None = None

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)

    @property
    def identity(self) -> str:
        return self.obj.uid if self.obj else str(self)

    @property
    def outstanding(self) -> bool:
        """Whether it holds the step open. What is kept does so only until it has been made safe."""
        return not self.given_up and (self.action != "keep" or self.act is not None)

    def resource(self) -> Resource:
        return Resource(
            kind=self.kind, namespace=self.namespace, name=self.name, action=self.action, reason=self.reason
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


def due(findings: Iterable[Finding]) -> list[Finding]:
    """Those whose turn it is: the outstanding ones of the lowest stage."""
    outstanding = [finding for finding in findings if finding.outstanding]
    stage = min((finding.stage for finding in outstanding), default=0)
    return [finding for finding in outstanding if finding.stage == stage]
