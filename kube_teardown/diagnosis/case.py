"""One object that is not gone, and the means to ask why. Nothing here changes anything."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from kube_teardown import durations
from kube_teardown.controllers import Controller, is_losing_load_balancer, runs_a_known_one
from kube_teardown.diagnosis import conditions
from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import EVENTS, PODS, Event, Pod
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Kind, Object, T
from kube_teardown.kube.view import View, field_is

LONGEST_QUOTE = 500
R = TypeVar("R")


class Cause(NamedTuple):
    reason: str
    remedy: str = ""


@dataclass(frozen=True)
class Case:
    api: Api
    obj: Object
    view: View
    may_try: bool = False
    """Whether a dry run may be sent. `plan` and `status` send none."""
    secret: bool = False
    """Whether the object holds keys, which what is said of it may repeat."""

    def about(self, other: Object) -> "Case":
        return Case(self.api, other, self.view, self.may_try)

    @property
    def operations(self) -> tuple[str, ...]:
        """The requests, ours or a controller's, that must still be admitted before the object is gone."""
        obj = self.obj
        if is_losing_load_balancer(obj):
            return ("UPDATE",)
        if obj.terminating:  # A pod's end is its kubelet's delete.
            return ("UPDATE",) if obj.finalizers else ("DELETE",)
        return ("DELETE", "UPDATE") if obj.finalizers else ("DELETE",)

    def look(self, kind: Kind[T], namespace: str = "", labels: str = "", fields: str = "") -> list[T]:
        return self.view.list(self.api, kind, namespace, labels, fields)

    def kubectl(self, verb: str, *flags: str, on: Object | None = None) -> str:
        return self.api.command(on or self.obj, verb, *flags)

    def reported(self) -> str:
        """What its controller says: the telling conditions and the latest warning event, as clauses to append."""
        if self.secret:
            return ""
        return "".join(or_none(ask) or "" for ask in (self._conditions, self._last_event))

    def _conditions(self) -> str:
        found = conditions.read(self.api, self.obj, self.view)
        telling = conditions.telling(found, self.obj.metadata.deletion_timestamp)
        return "".join(f"; condition {quote(conditions.sentence(each))}" for each in telling)

    def last_warning(self) -> Event | None:
        fields = "type=Warning," + field_is("involvedObject.uid", self.obj.uid)
        return max(self.look(EVENTS, fields=fields), key=lambda event: event.seen, default=None)

    def _last_event(self) -> str:
        latest = self.last_warning()
        return f"; last event: {quote(f'{latest.reason}: {latest.message}')}" if latest else ""

    def _pods_of(self, owner: Controller) -> list[Pod]:
        return [pod for pod in self.view.list(self.api, PODS, where=runs_a_known_one) if owner.runs_in(pod)]

    def is_down(self, owner: Controller) -> bool:
        """Whether the controller is known not to run."""
        pods = self._pods_of(owner) if owner.pods else []
        return bool(pods or owner.always_in_cluster) and not any(pod.status.ready for pod in pods)

    def controller(self, owner: Controller) -> Cause:
        """Whether the controller is running: a clause to append, and what to do if it is not."""
        if not owner.pods:
            return Cause("")
        try:
            pods = self._pods_of(owner)
        except ForbiddenError:
            return Cause("")
        if ready := next((pod for pod in pods if pod.status.ready and not pod.terminating), None):
            logs = shlex.join(("-n", ready.namespace, "logs", ready.name, "--all-containers"))
            return Cause(f", which is running ({ready})", f"See its log: {self.api.kubectl} {logs}")
        if pods:
            remedy = f"Get it running again; see why it is not: {self.kubectl('describe', on=pods[0])}"
            mounts = f"; it mounts the claim {', '.join(pods[0].claims)}" if pods[0].claims else ""
            return Cause(f", which is not running ({pods[0]} is not ready{mounts})", remedy)
        if owner.always_in_cluster:
            return Cause(", which has no pod here: if it was uninstalled, nobody will clear it", "Install it again.")
        return Cause(", which has no pod here: unless it runs with the control plane, nobody will clear it")

    def manager(self) -> str:
        """Who wrote the object: its owner, or else its first field manager."""
        if owners := self.obj.metadata.owner_references:
            return f"{owners[0].kind} {owners[0].name}"
        path = self.api.path(self.obj.type, self.obj.namespace, self.obj.name)
        entries = json.loads(self.api.request("GET", path))["metadata"].get("managedFields", ())
        writers = (entry.get("manager") for entry in entries if "f:spec" in entry.get("fieldsV1", ()))
        return next(writers, None) or "an unknown manager"


def or_none(ask: Callable[[], R]) -> R | None:
    """Returns None if the diagnosis fails, so that its failure does not hide the blocker."""
    try:
        return ask()
    except StoppedError:
        raise
    except TeardownError:
        return None


def quote(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "..."


def since(moment: datetime | None) -> str:
    if not moment:
        return ""
    # In whole minutes, so that a blocker does not read as a new one every second.
    minutes = int((datetime.now(UTC) - moment).total_seconds() // 60)
    return f" for {durations.show(minutes * 60)}" if minutes > 0 else ""
