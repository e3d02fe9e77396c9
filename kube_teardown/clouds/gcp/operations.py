"""Writes. Each starts an operation, which can take minutes, and can end as `DONE` with an error."""

import uuid
from concurrent import futures
from functools import partial

from google.api_core.exceptions import GoogleAPICallError
from google.api_core.extended_operation import ExtendedOperation
from google.api_core.future.polling import DEFAULT_POLLING

from kube_teardown.clouds.errors import GoneError, OutageError, StillWorkingError, ThrottledError
from kube_teardown.clouds.gcp import failures, kinds, paths
from kube_teardown.clouds.gcp.client import Client, Json
from kube_teardown.errors import TransientError

PATIENCE_SECONDS = 5
"""How long one attempt waits. The next goes on waiting, so a slow operation holds up nothing else for longer."""
POLLING = DEFAULT_POLLING.with_delay(initial=0.1, maximum=1, multiplier=2)


class _State:
    """An operation in the shape that `ExtendedOperation` reads."""

    def __init__(self, answer: Json):
        self.id, self.name = paths.of_link(answer.get("selfLink", "")), answer.get("name", "")
        self.status = answer.get("status", "")
        self.done = self.status == "DONE"
        errors = answer.get("error", {}).get("errors", ())
        self.codes = [str(each.get("code")) for each in errors]
        self.error_code = answer.get("httpErrorStatusCode") or (400 if "error" in answer else 0)
        said = "; ".join(str(each.get("message") or each.get("code")) for each in errors)
        self.error_message = (said or "the operation failed") if self.error_code else ""


class Operations:
    def __init__(self, client: Client):
        self._client = client
        self._running: dict[tuple[str, str], _State] = {}
        self._request_ids: dict[tuple[str, str], str] = {}

    def delete(self, id: str) -> None:
        self._run(id, "delete", "DELETE", id, None)

    def set_labels(self, id: str, labels: Json, fingerprint: str) -> None:
        """The fingerprint makes it fail if someone else has changed the labels since they were read."""
        self._run(id, "setLabels", "POST", f"{id}/setLabels", {"labels": labels, "labelFingerprint": fingerprint})

    def _run(self, id: str, verb: str, method: str, path: str, body: Json | None) -> None:
        key, permission = (id, verb), kinds.of(id).permission(paths.place(id), verb)
        if key not in self._running:
            self._running[key] = self._start(key, method, path, permission, body)
        state = self._running[key]
        operation = ExtendedOperation.make(partial(self._refresh, key), None, state, polling=POLLING)
        try:
            operation.result(timeout=min(PATIENCE_SECONDS, self._client.ctx.seconds_left))
        except futures.TimeoutError:
            raise StillWorkingError(f"Google Cloud is still working on its operation {state.name}") from None
        except GoogleAPICallError:
            state = self._running.pop(key)
            error = (state.error_code, state.codes, state.error_message)
            raise failures.translate(*error, permission, paths.project(id)) from None
        del self._running[key]

    def _start(self, key: tuple[str, str], method: str, path: str, permission: str, body: Json | None) -> _State:
        """A request whose answer was lost is sent again under the same ID, so that it takes effect only once."""
        request_id = self._request_ids.pop(key, None) or str(uuid.uuid4())
        takes_an_id = body is None or paths.place(key[0]) != "global"
        try:
            params = {"requestId": request_id} if takes_an_id else {}
            return _State(self._client.call(method, path, permission, params, body, is_write=True))
        except (OutageError, ThrottledError):
            self._request_ids[key] = request_id
            raise

    def _refresh(self, key: tuple[str, str]) -> _State:
        state = self._running[key]
        path = state.id or f"{key[0].rsplit('/', 2)[0]}/operations/{state.name}"
        try:
            self._running[key] = _State(self._client.call("GET", path, kinds.to_follow(paths.place(path))))
        except GoneError:  # Only the next list can tell how it ended.
            del self._running[key]
            raise TransientError(f"Google Cloud no longer knows its operation {state.name}") from None
        return self._running[key]
