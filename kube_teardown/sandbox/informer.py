"""A live copy of one kind's objects, shared by the stand-ins and the history."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress

from kube_teardown.errors import StoppedError
from kube_teardown.kube.errors import ApiError, NotFoundError
from kube_teardown.kube.transport import Stream, Transport
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.objects import Object, key_of, uid_of

Listener = Callable[[Object, bool], None]
"""Gets the object, and whether it is gone. It runs on the watch's thread, so it must not block."""

_WATCH_SECONDS = 600


class Informer:
    def __init__(self, transport: Transport, path: str, ctx: RunContext):
        self.objects: dict[str, Object] = {}
        self._transport, self._path, self._ctx = transport, path, ctx
        self._lock = threading.RLock()
        self._listeners: list[Listener] = []
        self._stream: Stream | None = None
        self._revision = ""
        self._list()
        threading.Thread(target=self._run, name=f"watch {path}", daemon=True).start()

    def subscribe(self, listener: Listener) -> None:
        """Calls the listener for each object that exists now, and then for each change."""
        with self._lock:
            self._listeners.append(listener)
            for found in self.objects.values():
                listener(found, False)

    def unsubscribe(self, listener: Listener) -> None:
        with self._lock:
            self._listeners.remove(listener)

    def is_current(self) -> bool:
        items, _ = self._fetch()
        with self._lock:
            return {key_of(item): _revision(item) for item in items} == {
                key: _revision(found) for key, found in self.objects.items()
            }

    def interrupt(self) -> None:
        """Ends the open watch. Another follows unless the plane is closed."""
        if self._stream:
            self._stream.close()

    def _run(self) -> None:
        with suppress(StoppedError):
            while True:
                try:
                    if not self._revision:
                        self._list()
                    if self._revision:
                        self._watch()
                    else:
                        self._ctx.sleep(0.2)
                except ApiError as error:
                    if error.status:
                        self._revision = ""
                    self._ctx.sleep(0.2)

    def _fetch(self) -> tuple[list[Object], str]:
        try:
            page = json.loads(self._transport.request("GET", self._path, ctx=self._ctx, read_seconds=120))
        except NotFoundError:  # The kind is not served at the moment.
            return [], ""
        header = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        return [header | item for item in page["items"]], page["metadata"]["resourceVersion"]

    def _list(self) -> None:
        items, self._revision = self._fetch()
        listed = {uid_of(item) for item in items}
        for known in [found for found in self.objects.values() if uid_of(found) not in listed]:
            revision = self._revision or _revision(known)
            self._apply(known | {"metadata": known["metadata"] | {"resourceVersion": revision}}, gone=True)
        for item in items:
            self._apply(item, gone=False)

    def _watch(self) -> None:
        params: dict[str, str | int] = {
            "watch": "true",
            "resourceVersion": self._revision,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _WATCH_SECONDS,
        }
        self._stream = self._transport.stream(self._path, params, ctx=self._ctx, read_seconds=_WATCH_SECONDS + 30)
        for line in self._stream:
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["message"], event["object"]["code"])
            self._revision = _revision(event["object"])
            if event["type"] != "BOOKMARK":
                self._apply(event["object"], gone=event["type"] == "DELETED")

    def _apply(self, found: Object, gone: bool) -> None:
        found["metadata"].pop("managedFields", None)
        with self._lock:
            if gone:
                self.objects.pop(key_of(found), None)
            else:
                self.objects[key_of(found)] = found
            for listener in self._listeners:
                listener(found, gone)


def _revision(found: Object) -> str:
    return str(found["metadata"]["resourceVersion"])
