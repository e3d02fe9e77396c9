"""Operations: every write returns one, and a delete takes effect only when its Operation is done."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.clouds.gcp.links import Ref
from kube_teardown.sandbox.clouds.gcp.store import Store, new_id, timestamp
from kube_teardown.sandbox.objects import Object


@dataclass
class _Pending:
    target: Ref
    due: float
    effect: Callable[[], None] | None


class Operations:
    def __init__(self, store: Store):
        self._changed = threading.Condition(store.lock)
        self._bodies: dict[Ref, Object] = {}
        self._pending: dict[Ref, _Pending] = {}
        self._by_request: dict[tuple[str, str], Ref] = {}
        self.seconds = 0.0
        """How long a new Operation takes. With `math.inf` it runs until `finish`."""
        self.wait_seconds = 1.0
        """How long `wait` holds a call before it answers with an Operation that is still running."""

    def clear(self) -> None:
        with self._changed:
            self._bodies.clear()
            self._pending.clear()
            self._by_request.clear()
            self.seconds, self.wait_seconds = 0.0, 1.0
            self._changed.notify_all()

    def start(
        self, target: Ref, fields: Object, request_id: str | None, effect: Callable[[], None] | None = None
    ) -> Object:
        """The answer is always a running Operation, however soon it ends."""
        ref = target._replace(collection="operations", name=f"operation-{int(time.time())}-{secrets.token_hex(8)}")
        body = fields | {
            "kind": "compute#operation",
            "id": new_id(),
            "name": ref.name,
            "targetLink": target.link,
            "status": "RUNNING",
            "progress": 0,
            "insertTime": timestamp(),
            "startTime": timestamp(),
            "selfLink": ref.link,
            **ref.place,
        }
        with self._changed:
            if request_id:
                body["clientOperationId"] = request_id
                self._by_request[target.project, request_id] = ref
            self._bodies[ref] = body
            self._pending[ref] = _Pending(target, time.monotonic() + self.seconds, effect)
            return dict(body)

    def repeated(self, project: str, request_id: str | None) -> Object | None:
        """The Operation of an earlier request with that id."""
        ref = self._by_request.get((project, request_id or ""))
        return self.get(ref) if ref else None

    def running(self) -> list[Ref]:
        """The resources that an Operation is at work on."""
        with self._changed:
            self.settle()
            return [pending.target for pending in self._pending.values()]

    def get(self, ref: Ref) -> Object:
        if ref not in self._bodies:
            raise errors.not_found(ref)
        return dict(self._bodies[ref])

    def wait(self, ref: Ref) -> Object:
        end = time.monotonic() + self.wait_seconds
        with self._changed:
            while ref in self._pending and (now := time.monotonic()) < end:
                self._changed.wait(min(end, self._pending[ref].due) - now)
                self.settle()
            return self.get(ref)

    def finish(self) -> None:
        """Ends all that run, now."""
        with self._changed:
            for pending in self._pending.values():
                pending.due = 0
            self.settle()
            self._changed.notify_all()

    def settle(self) -> None:
        """Ends those that are due. Whoever looks at the store calls this first, so no thread is needed."""
        with self._changed:
            for ref in [ref for ref, pending in self._pending.items() if pending.due <= time.monotonic()]:
                effect = self._pending.pop(ref).effect
                self._bodies[ref] |= {"status": "DONE", "progress": 100, "endTime": timestamp()}
                try:
                    if effect:
                        effect()
                except errors.GoogleError as error:
                    self._bodies[ref] |= error.in_operation()
