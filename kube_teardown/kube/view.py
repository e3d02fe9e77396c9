"""Keeps lists of objects current by watching them.

A View lists each query once, and answers from memory after that. From its first `wait` on, watches keep
those answers current. So the same `find` serves a plan, which never waits, and a teardown, which does.
"""

import builtins
import threading
import time
from collections.abc import Callable, Collection, Hashable
from typing import Any, Generic, Self
from weakref import WeakSet

from kube_teardown.call_threads import spawn
from kube_teardown.errors import TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ExpiredError, UnavailableError, UnreachableError
from kube_teardown.kube.objects import Kind, T
from kube_teardown.kube.transport import Stream

RECONNECT_SECONDS = 0.2


class _Mirror(Generic[T]):
    def __init__(
        self,
        api: Api,
        kind: Kind[T],
        scope: tuple[str, str, str],
        where: Callable[[T], object] | None,
        changed: Callable[[], None],
    ):
        self._api, self._kind, self._scope, self._where, self._changed = api, kind, scope, where, changed
        self._closed = threading.Event()
        self._stream: Stream | None = None
        self._following = False
        self._error: TeardownError | None = None
        self._list()

    def objects(self) -> list[T]:
        if self._error:
            raise self._error
        return list(self._objects.values())

    def again(self) -> "_Mirror[T]":
        return _Mirror(self._api, self._kind, self._scope, self._where, self._changed)

    def agrees_with(self, older: "_Mirror[T]") -> bool:
        ours, theirs = (
            {(obj.uid, obj.metadata.resource_version) for obj in list(each._objects.values())} for each in (self, older)
        )
        return ours == theirs and bool(older._position) and not older._error

    def hands_over(self, fresh: "_Mirror[T]") -> bool:
        """Whether its watch can go on in place of one from this new list. If not, it is closed."""
        self._changed = fresh._changed
        if not (is_current := fresh.agrees_with(self)):
            self.close()
        return is_current

    def follow(self) -> None:
        # Without a position the kind is not served, and there is nothing to watch.
        if self._position and not self._following:
            self._following = True
            spawn(self._follow, f"watch {self._kind.plural}")

    def close(self) -> None:
        self._closed.set()
        if stream := self._stream:
            stream.close()

    def _list(self) -> None:
        found, self._position = self._api.snapshot(self._kind, *self._scope, self._where)
        self._objects = {obj.uid: obj for obj in found}

    def _follow(self) -> None:
        try:
            while self._position and not self._closed.is_set():
                began = time.monotonic()
                try:
                    self._watch()
                except ExpiredError:
                    self._list()
                    self._changed()
                self._closed.wait(began + RECONNECT_SECONDS - time.monotonic())
        except TeardownError as error:
            # A mirror that has fallen behind must not pass for the truth.
            self._error = error
            self._changed()

    def _watch(self) -> None:
        self._stream = stream = self._api.watch(self._kind, self._position, *self._scope)
        if self._closed.is_set():
            stream.close()
        try:
            for line in stream:
                self._apply(*self._api.event(self._kind, line))
        except (UnreachableError, UnavailableError):
            pass  # Cut short. The next watch goes on from the last whole event.

    def _apply(self, event: str, position: str, obj: T | None) -> None:
        self._position = position
        if obj is None:
            return
        if event != "DELETED" and (not self._where or self._where(obj)):
            self._objects[obj.uid] = obj
        elif self._objects.pop(obj.uid, None) is None:
            return
        self._changed()


class View:
    def __init__(self) -> None:
        self._mirrors: dict[tuple[Hashable, ...], _Mirror[Any]] = {}
        self._earlier: dict[tuple[Hashable, ...], _Mirror[Any]] = {}
        self._changed = threading.Event()
        self._followers: WeakSet[View] = WeakSet()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def list(
        self,
        api: Api,
        kind: Kind[T],
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        where: Callable[[T], object] | None = None,
    ) -> builtins.list[T]:
        """Empty if the kind is not served. `where` is part of the query's key: pass the same function each time."""
        key = (api, kind, namespace, labels, fields, where)
        if key not in self._mirrors:
            fresh = _Mirror(api, kind, (namespace, labels, fields), where, self._wake)
            earlier = self._earlier.pop(key, None)
            self._mirrors[key] = earlier if earlier and earlier.hands_over(fresh) else fresh
        return self._mirrors[key].objects()

    def get(self, api: Api, kind: Kind[T], name: str, namespace: str = "") -> T | None:
        return next(iter(self.list(api, kind, namespace, fields=field_is("metadata.name", name))), None)

    def follow(self) -> None:
        for mirror in self._mirrors.values():
            mirror.follow()

    def wait(self, seconds: float) -> bool:
        """Returns as soon as anything that was asked for has changed; False if nothing did."""
        self.follow()
        if changed := self._changed.wait(seconds):
            self._changed.clear()
        return changed

    def wakes(self, other: "View") -> bool:
        """Makes a change in this view end the other view's `wait` too. Returns False if that was already so."""
        with self._lock:
            is_new = other not in self._followers
            self._followers.add(other)
        return is_new

    def renewed(self) -> "View":
        """A view in place of this one. It lists afresh, and takes over each watch that has missed nothing."""
        other = View()
        other._earlier, self._mirrors = self._mirrors, {}
        self.close()
        return other

    def relist(self, kind: Kind[Any]) -> None:
        """Lists that kind again. Its watch is restarted only if the new list differs from what it has seen."""
        for key, mirror in list(self._mirrors.items()):
            if key[1] == kind and not (fresh := mirror.again()).agrees_with(mirror):
                self._mirrors[key] = fresh
                mirror.close()

    def forget(self, kinds: Collection[Kind[Any]]) -> None:
        for key in [key for key in self._mirrors if key[1] in kinds]:
            self._mirrors.pop(key).close()

    def close(self) -> None:
        for mirror in (*self._mirrors.values(), *self._earlier.values()):
            mirror.close()

    def clear(self) -> None:
        """Forgets every kind."""
        self.close()
        self._mirrors, self._earlier = {}, {}

    def _wake(self) -> None:
        with self._lock:
            for view in (self, *self._followers):
                view._changed.set()


def field_is(field: str, value: str) -> str:
    """Returns a field selector with the value escaped."""
    return f"{field}=" + value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
