"""The one place that calls Azure. Every call is paged, retried and ended by the run's deadline."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError
from azure.core.paging import ItemPaged
from azure.core.polling.base_polling import BadResponse, BadStatus, OperationFailed
from azure.core.rest import HttpRequest
from azure.mgmt.core.polling.arm_polling import ARMPolling

from kube_teardown.clouds.azure import failures, pipeline
from kube_teardown.clouds.azure.failures import GroupGoneError, SlowDownError
from kube_teardown.clouds.azure.kinds import INSTANCE, Json, Kind, Resource
from kube_teardown.clouds.errors import DeniedError, GoneError, OutageError, StillWorkingError, ThrottledError
from kube_teardown.errors import NoAnswerError
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext

R = TypeVar("R")

PARTY = "Azure Resource Manager"
WHILE_THROTTLED = Retry(
    lambda error: isinstance(error, ThrottledError),
    attempts=100,
    seconds=10,
    longest_pause=2,
    asked_pause=lambda error: error.seconds if isinstance(error, SlowDownError) else 0,
)
WHILE_FAILING = Retry(lambda error: isinstance(error, OutageError), attempts=100, seconds=2, longest_pause=0.5)
PATIENCE_SECONDS = 15
"""How long a write waits for its operation. After that the step says what it waits for, and the write asks again."""


class _Operation(ARMPolling):
    """The library knows what to ask, and when. We do the waiting, so that it ends with the run."""

    next_poll: float | None = None

    @property
    def pause(self) -> float:
        return self._extract_delay()

    @property
    def outcome(self) -> Any:
        return pipeline.json_in(self._pipeline_response.http_response)


class Client:
    """Safe under threads, as long as no two write to one resource at a time."""

    def __init__(self, credential: TokenCredential, ctx: RunContext):
        self._ctx, self._url = ctx, pipeline.endpoint()
        self._guard = pipeline.Guard(self._url)
        self._arm = pipeline.client(self._url, credential, self._guard)
        self._unfinished: dict[str, tuple[_Operation, str]] = {}
        """By path, each with its action."""

    @property
    def identity(self) -> str:
        return self._guard.identity

    def get(self, kind: Kind, path: str) -> Resource | None:
        try:
            return _resource(kind, self._read(kind, self._address(kind, path)))
        except GoneError:
            return None

    def all(self, kind: Kind, path: str) -> list[Resource]:
        """All of them, or an error. Empty if their resource group or scale set does not exist."""
        followed: set[str] = set()

        def page(link: str | None) -> Any:
            if link in followed:
                raise OutageError(f"Azure's list of {kind.type} leads in a circle.")
            followed.update(filter(None, [link]))
            try:
                return self._read(kind, link or self._address(kind, path))
            except GoneError as gone:
                if link or not (isinstance(gone, GroupGoneError) or kind is INSTANCE):
                    raise OutageError(f"Azure's list of {kind.type} broke off.") from None
                return {"value": []}

        def contents(body: Any) -> tuple[Any, list[Resource]]:
            if not (isinstance(body, dict) and isinstance(body.get("value"), list)):
                raise OutageError(f"Azure's answer for {kind.type} is not a list.")
            return body.get("nextLink") or None, [_resource(kind, each) for each in body["value"]]

        return [*ItemPaged(page, contents)]

    def write(self, method: str, kind: Kind, path: str, body: Json | None = None, etag: str = "") -> None:
        """Returns once Azure has done it. With `etag`, raises ChangedError unless the resource is as it was read."""
        if path in self._unfinished:
            self._finish(path)
            raise failures.ChangedError(f"an earlier write to {path} has just ended")
        action, headers = f"{kind.type}/{'delete' if method == 'DELETE' else 'write'}", {"If-Match": etag}

        def begin() -> _Operation:
            request = HttpRequest(method, self._address(kind, path), json=body, headers=headers if etag else None)
            operation = _Operation(timeout=0)
            operation.initialize(self._arm, self._arm.send_request(request, _return_pipeline_response=True), str)
            return operation

        self._unfinished[path] = self._exchange(action, begin, is_write=True), action
        self._finish(path)

    def _finish(self, path: str) -> None:
        (operation, action), began = self._unfinished.pop(path), self._ctx.now()
        while not operation.finished():
            now = self._ctx.now()
            operation.next_poll = due = operation.next_poll or now + (operation.pause or 0.05 + (now - began) / 4)
            if due > began + PATIENCE_SECONDS or due - now > self._ctx.seconds_left:
                self._unfinished[path] = operation, action
                raise StillWorkingError(f"Azure is still at work on {action}")
            self._ctx.sleep(max(0, due - now))
            operation.next_poll = None
            try:
                self._exchange(action, operation.update_status)
            except (DeniedError, GoneError):  # The next look shows how it ended.
                return
        if operation.status().lower() != "succeeded":
            raise failures.answered(action, 200, operation.outcome)

    def _address(self, kind: Kind, path: str) -> str:
        return f"{self._url}{quote(path)}?api-version={kind.version}"

    def _read(self, kind: Kind, url: str) -> Any:
        answer = self._exchange(f"{kind.type}/read", lambda: self._arm.send_request(HttpRequest("GET", url)))
        return pipeline.json_in(answer)

    def _exchange(self, action: str, send: Callable[[], R], is_write: bool = False) -> R:
        def translated() -> R:
            try:
                return send()
            except pipeline.AnswerError as answer:
                raise failures.answered(action, answer.status, answer.body, answer.retry_after) from None
            except (AzureError, BadResponse, BadStatus, OperationFailed, OSError) as error:
                raise failures.unanswered(error, action) from None

        attempt = partial(self._ctx.call, PARTY, translated, is_write=is_write)
        try:
            return WHILE_THROTTLED.call(self._ctx, PARTY, partial(WHILE_FAILING.call, self._ctx, PARTY, attempt))
        except ThrottledError:
            if self._ctx.is_late:
                raise NoAnswerError(f"{PARTY}, which is throttling") from None
            raise


def _resource(kind: Kind, body: Any) -> Resource:
    with suppress(KeyError, TypeError, AttributeError):
        return Resource(kind, body)
    raise OutageError(f"Azure's answer for {kind.type} is not a resource.")
