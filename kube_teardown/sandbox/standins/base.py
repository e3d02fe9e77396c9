"""What every stand-in does: watch some kinds, and reconcile one object at a time while it is able to."""

import time
import uuid
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from kube_teardown.kube.errors import ApiError, ConflictError, NotFoundError
from kube_teardown.sandbox.objects import Object, finalizers_of, key_of, new, now, reference_to, uid_of
from kube_teardown.sandbox.planes.plane import Plane, kind_of
from kube_teardown.sandbox.standins.site import Site

RETRY_SECONDS = 0.3
DENIED = "AccessDenied: the cloud does not allow this deletion"


@dataclass(frozen=True)
class Item:
    stand_in: "StandIn"
    kind: str
    key: str

    def __call__(self) -> None:
        self.stand_in.run(self)


class StandIn:
    name: ClassVar[str]
    """The name that `pause`, `resume` and `latency` take."""
    watches: tuple[str, ...]
    lives_in_management: ClassVar[bool] = False
    needs_node: ClassVar[bool] = True
    needs_credentials: ClassVar[bool] = True
    needs_requests: ClassVar[bool] = False
    """Whether it works with what the cluster's credentials requests gave it."""

    def __init__(self, site: Site):
        self.site = site
        self.plane: Plane = site.management if self.lives_in_management else site.workload
        self._due: dict[Hashable, float] = {}
        self._warned: set[tuple[str, str]] = set()

    def start(self) -> None:
        for kind in self.watches:
            self.site.listen(self.plane.informer(kind), partial(self.changed, kind))

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        self.enqueue(kind, key_of(found))

    def reconcile(self, item: Item, found: Object | None) -> None:
        """`found` comes from a watch and may be stale, so this must be safe to repeat."""
        raise NotImplementedError

    def can_work(self) -> bool:
        site = self.site
        return not (
            self.name in site.paused
            or (self.needs_node and not site.ready_nodes)
            or (self.needs_credentials and not site.has_credentials())
            or (self.needs_requests and site.revoked_requests)
        )

    def run(self, item: Item) -> None:
        if self.site.stopped or not self.site.holds(self.can_work, item):
            return
        try:
            self.reconcile(item, self.cached(item.kind, item.key))
        except (ConflictError, NotFoundError):
            self.site.queue.add(item, 0.1)
        except ApiError:
            self.site.queue.add(item, RETRY_SECONDS)

    def enqueue(self, kind: str, key: str, delay: float = 0) -> None:
        self.site.queue.add(Item(self, kind, key), delay)

    def cached(self, kind: str, key: str) -> Object | None:
        return self.plane.informer(kind).objects.get(key)

    def has_taken_its_time(self, item: Item, work: Hashable, seconds: float | None = None) -> bool:
        """False, with the item queued again, until the latency has passed since `work` first came up."""
        latency = self.site.latency[self.name] if seconds is None else seconds
        left = self._due.setdefault(work, time.monotonic() + latency) - time.monotonic()
        if left > 0:
            self.site.queue.add(item, left)
        return left <= 0

    def cloud_allows(self, item: Item, found: Object, reason: str, key: str = "") -> bool:
        """False, with one Warning event, while the object is stuck."""
        if self.site.holds(lambda: (key or item.key) not in self.site.stuck, item):
            return True
        self.warn(found, reason, DENIED)
        return False

    def add_finalizers(self, found: Object, *names: str) -> Object:
        missing = [name for name in names if name not in finalizers_of(found)]
        return self._set_finalizers(found, finalizers_of(found) + missing)

    def remove_finalizers(self, found: Object, *names: str) -> Object:
        return self._set_finalizers(found, [name for name in finalizers_of(found) if name not in names])

    def set_status(self, found: Object, status: Object) -> Object:
        patch = {"metadata": {"uid": uid_of(found)}, "status": status}
        return self.plane.patch(kind_of(found), key_of(found), patch, "status")

    def warn(self, found: Object, reason: str, message: str) -> None:
        if (uid_of(found), reason) not in self._warned:
            self._warned.add((uid_of(found), reason))
            self.emit(found, reason, message, "Warning")

    def emit(self, found: Object, reason: str, message: str, type: str = "Normal") -> None:
        metadata = found["metadata"]
        key = f"{metadata.get('namespace', 'default')}/{metadata['name'][:200]}.{uuid.uuid4().hex[:16]}"
        event = new("v1", "Event", key, involvedObject=reference_to(found), source={"component": self.name})
        event |= {"type": type, "reason": reason, "message": message, "count": 1}
        event |= {"firstTimestamp": now(), "lastTimestamp": now()}
        with suppress(ApiError):  # A namespace that is terminating or gone takes no events.
            self.plane.request("POST", self.plane.resource("Event").path(event["metadata"]["namespace"]), body=event)

    def _set_finalizers(self, found: Object, names: list[str]) -> Object:
        if names == finalizers_of(found):
            return found
        metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "finalizers": names}
        return self.plane.patch(kind_of(found), key_of(found), {"metadata": metadata})
