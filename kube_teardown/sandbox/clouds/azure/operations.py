"""Long operations. A write is checked when it is asked for, and takes effect when its operation ends."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.resources import Change, Resources


@dataclass
class Operation:
    target: str
    prepare: Callable[[], Change]
    due: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    status: str = "InProgress"
    error: ArmError | None = None


class Operations:
    def __init__(self, resources: Resources):
        self.seconds = 0.0
        """How long a new operation takes. With `math.inf`, until `finish`."""
        self._resources = resources
        self._all: dict[str, Operation] = {}
        self._running: list[Operation] = []
        self._failures: list[tuple[str, ArmError]] = []

    def fail(self, id: str, code: str = "InternalServerError", times: int = 1) -> None:
        """The next operations at or below that id are accepted, and end `Failed` with no effect."""
        with self._resources.lock:
            self._failures += [(id, ArmError(500, code, "An error occurred."))] * times

    def occupy(self, id: str) -> None:
        """Starts someone else's update of the resource, which lasts until `finish`."""
        with self._resources.lock:
            operation = Operation(id, lambda: self._resources.prepare_put(id, self._resources[id]), float("inf"))
            self._running.append(operation)
            self._resources.set_state(id, "Updating")

    def finish(self) -> None:
        """Ends all that are running, now."""
        self.advance(float("inf"))

    def running(self) -> list[str]:
        """The ids that are being written or deleted."""
        self.advance()
        return [each.target for each in list(self._running)]

    def get(self, id: str) -> Operation:
        if id not in self._all:
            raise ArmError(404, "NotFound", f"Operation {id} was not found.")
        return self._all[id]

    def refuse_if_busy(self, id: str) -> None:
        kind, holder, _ = kinds.holder_of(id)
        if any(ids.same(kinds.holder_of(each.target)[1], holder) for each in self._running):
            message = f"Another operation on {holder} is in progress."
            if kind.is_network:
                raise ArmError(429, "RetryableError", message, cause="RetryableErrorDueToAnotherOperation")
            raise ArmError(409, "OperationNotAllowed", message)

    def start(self, id: str, state: str, prepare: Callable[[], Change]) -> Operation:
        change = prepare()
        if id not in self._resources:
            change()
        self._resources.set_state(id, state if ids.same(kinds.holder_of(id)[1], id) else "Updating")
        operation = Operation(id, prepare, time.monotonic() + self.seconds)
        self._all[operation.id] = operation
        self._running.append(operation)
        self.advance()
        return operation

    def advance(self, now: float | None = None) -> None:
        with self._resources.lock:
            for operation in [each for each in self._running if each.due <= (now or time.monotonic())]:
                self._running.remove(operation)
                self._end(operation)

    def _end(self, operation: Operation) -> None:
        try:
            if failure := next((each for each in self._failures if ids.within(operation.target, each[0])), None):
                self._failures.remove(failure)
                raise failure[1]
            operation.prepare()()
            operation.status = "Succeeded"
        except ArmError as error:
            operation.status, operation.error = "Failed", error
            self._resources.set_state(operation.target, "Failed")
