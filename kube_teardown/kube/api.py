"""Reads and writes of objects on one API server."""

import builtins
import copy
import json
import math
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from kube_teardown.kube.errors import (
    ApiError,
    ConflictError,
    ExpiredError,
    ForbiddenError,
    NotFoundError,
    UnavailableError,
)
from kube_teardown.kube.groups import ALL_AT_ONCE, Groups
from kube_teardown.kube.objects import Kind, Model, Object, T, single_copy
from kube_teardown.kube.transport import JSON, READ_SECONDS, Params, Stream, Transport
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext

PAGE_SIZE = 500
BULKY_PAGE_SIZE = 100
WATCH_SECONDS = 30
CONFLICT_ATTEMPTS = 20
LIST_ATTEMPTS = 8
HURRIED_ATTEMPTS, HURRIED_SECONDS = 3, 5
DISCOVERY_SECONDS = 2
"""For how long an answer of discovery is used again. Many kinds share one, and most of them are not served."""
FEW_DISCOVERIES = 2
"""After so many, one request asks for all groups. That answer is large, and a command may need only one group."""
APPLY_PATCH = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"
_CONFLICTS = Retry(lambda error: isinstance(error, ConflictError), CONFLICT_ATTEMPTS, math.inf, 0.01, 0.15)

Body = dict[str, Any]
R = TypeVar("R")
M = TypeVar("M", bound=BaseModel)


class _Position(Model):
    resource_version: str = ""
    next: str = Field("", alias="continue")


class _Page(Model, Generic[T]):
    metadata: _Position
    items: list[T] | None = None


class _Listed(Model):
    name: str = ""
    kind: str = ""
    version: str = ""


class _Discovery(Model):
    versions: list[_Listed] | None = None
    resources: list[_Listed] | None = None


class Api:
    def __init__(
        self,
        transport: Transport,
        ctx: RunContext | None = None,
        kubectl: str = "kubectl",
        read_seconds: float = READ_SECONDS,
    ):
        self.transport = transport
        self.ctx = ctx or RunContext()
        self.kubectl = kubectl
        """The kubectl command that reaches this server, for remedies."""
        self._read_seconds, self._attempts = read_seconds, 0
        self._versions: dict[tuple[str, str], str] = {}
        self._discovered: dict[str, tuple[float, _Discovery]] = {}
        self._offered: dict[tuple[str, str], builtins.list[str]] | None = None

    def under(self, ctx: RunContext, read_seconds: float = READ_SECONDS) -> "Api":
        """Returns an Api for the same server, with another deadline and stop signal."""
        other = copy.copy(self)
        other.ctx, other._read_seconds = ctx, read_seconds
        return other

    def hurried(self) -> "Api":
        """Returns an Api that soon gives up, for a read that the run can do without."""
        other = self.under(self.ctx, HURRIED_SECONDS)
        other._attempts = HURRIED_ATTEMPTS
        return other

    def request(self, method: str, path: str, params: Params | None = None, body: Any = None, **headers: str) -> bytes:
        accept = headers.get("accept", JSON)
        send = partial(
            self.transport.request,
            method,
            path,
            params,
            body,
            content_type=headers.get("content_type", JSON),
            accept=accept,
            ctx=self.ctx,
            read_seconds=self._read_seconds,
            attempts=self._attempts,
        )
        if method != "GET":
            return send()
        return self.ctx.read((self.transport.server, path, accept, *(params or {}).items()), send)

    def command(self, obj: Object, verb: str, *arguments: str) -> str:
        """A kubectl command on that object, for a remedy."""
        scope = ("-n", obj.namespace) if obj.namespace else ()
        return f"{self.kubectl} {shlex.join((*scope, verb, obj.type.resource, obj.name, *arguments))}"

    def version(self, kind: Kind[Any]) -> str | None:
        """Returns the version to use, or None if the kind is not served. Raises if its API does not answer."""
        if not kind.group:
            return "v1"
        if known := self._versions.get((kind.group, kind.plural)):
            return known

        def rank(version: str) -> int:
            return (*kind.versions, version).index(version)

        if offered := self._offered_at_once(kind):
            return self._versions.setdefault((kind.group, kind.plural), min(offered, key=rank))
        offered = [entry.version for entry in self.discover(f"/apis/{kind.group}").versions or []]
        for version in sorted(offered, key=rank):
            served = [resource.name for resource in self.discover(f"/apis/{kind.group}/{version}").resources or []]
            if len(offered) == 1:  # Then its other kinds have no version to prefer.
                self._versions.update(((kind.group, plural), version) for plural in served)
            if kind.plural in served:
                self._versions[kind.group, kind.plural] = version
                return version
        return None

    def _offered_at_once(self, kind: Kind[Any]) -> builtins.list[str]:
        """Empty proves nothing: that answer lags behind a new CRD, and may lack a starting server's."""
        if f"/apis/{kind.group}" in self._discovered:  # The group's own word is the better one.
            return []
        if self._offered is None and len(self._discovered) >= FEW_DISCOVERIES:
            try:
                self._offered = self.parse(Groups, self.request("GET", "/apis", accept=ALL_AT_ONCE)).versions()
            except (ForbiddenError, NotFoundError):
                self._offered = {}
        return (self._offered or {}).get((kind.group, kind.plural), [])

    def assume_served(self, kind: Kind[Any]) -> None:
        """Takes the kind's first version from a discovery that the caller made, and so saves asking again."""
        self._versions.setdefault((kind.group, kind.plural), kind.versions[0])

    def discover(self, path: str) -> _Discovery:
        """A group's versions, or a version's resources. Empty if it is not served."""
        until, answer = self._discovered.get(path) or (0, _Discovery())
        if time.monotonic() > until:
            try:
                answer = self.parse(_Discovery, self.request("GET", path))
            except NotFoundError:
                answer = _Discovery()
            self._discovered[path] = time.monotonic() + DISCOVERY_SECONDS, answer
        return answer

    def forget_discovery(self) -> None:
        self._discovered, self._offered = {}, {}

    def api_version(self, kind: Kind[Any]) -> str:
        if not (version := self.version(kind)):
            raise NotFoundError(f"{self.transport.host} does not serve {kind.resource}", 404)
        return f"{kind.group}/{version}" if kind.group else version

    def path(self, kind: Kind[Any], namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = [*(("namespaces", namespace) if namespace else ()), kind.plural, name, subresource]
        tail = "/".join(quote(part, safe="") for part in parts if part)
        return f"/{'apis' if kind.group else 'api'}/{self.api_version(kind)}/{tail}"

    def get(self, kind: Kind[T], name: str, namespace: str = "") -> T | None:
        try:
            path = self.path(kind, namespace, name)
            return self._object(kind, self.request("GET", path, accept=_accept(kind)))
        except NotFoundError:
            return None

    def pages(
        self, kind: Kind[T], namespace: str = "", labels: str = "", fields: str = ""
    ) -> Iterator[tuple[list[T], str]]:
        """Each page's objects, with the list's resourceVersion. No page if the kind is not served."""
        limit = BULKY_PAGE_SIZE if kind.bulky else PAGE_SIZE
        params: dict[str, str | int] = {"limit": limit, "labelSelector": labels, "fieldSelector": fields}
        while self.version(kind):
            try:
                data = self.request("GET", self.path(kind, namespace), params, accept=_accept(kind, "List"))
            except NotFoundError:
                # Its CRD may just have gone. Only discovery can say so.
                self._versions.pop((kind.group, kind.plural), None)
                self.forget_discovery()
                if self.version(kind):
                    raise UnavailableError(f"{kind.resource} is registered, but cannot be listed", 404) from None
                return
            page = self.parse(_Page[kind.model], data)  # type: ignore[name-defined]
            for obj in page.items or []:
                obj.served_as = kind
            yield [*map(single_copy, page.items or ())], page.metadata.resource_version
            if not page.metadata.next:
                return
            params["continue"] = page.metadata.next

    def snapshot(
        self,
        kind: Kind[T],
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        where: Callable[[T], object] | None = None,
    ) -> tuple[list[T], str]:
        """The objects, and the resourceVersion to watch from. `where` is applied page by page."""
        for _ in range(LIST_ATTEMPTS):
            found: list[T] = []
            position = ""
            try:
                for items, position in self.pages(kind, namespace, labels, fields):  # noqa: B007
                    found += filter(where, items) if where else items
            except ExpiredError:
                continue
            return found, position
        raise ExpiredError(f"the list of {kind.resource} expired {LIST_ATTEMPTS} times over", 410)

    def list(self, kind: Kind[T], namespace: str = "", labels: str = "", fields: str = "") -> builtins.list[T]:
        return self.snapshot(kind, namespace, labels, fields)[0]

    def watch(self, kind: Kind[T], position: str, namespace: str = "", labels: str = "", fields: str = "") -> Stream:
        params: Params = {
            "watch": "true",
            "resourceVersion": position,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
            "labelSelector": labels,
            "fieldSelector": fields,
        }
        path = self.path(kind, namespace)
        return self.transport.stream(path, params, accept=_accept(kind), ctx=self.ctx, read_seconds=WATCH_SECONDS + 10)

    def create(self, kind: Kind[T], body: Body, dry_run: bool = False) -> T:
        path = self.path(kind, body["metadata"].get("namespace", ""))
        return self._object(kind, self.request("POST", path, _dry(dry_run), self._typed(kind, body)))

    def apply(self, kind: Kind[T], body: Body, dry_run: bool = False, manager: str = "kube-teardown") -> T:
        """Server-side apply. The same body again changes nothing."""
        path = self.path(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])
        params = {"fieldManager": manager, "force": "true", **_dry(dry_run)}
        send = partial(self.request, "PATCH", path, params, self._typed(kind, body), content_type=APPLY_PATCH)
        return self._object(kind, self.despite_conflicts(send, body["metadata"]["name"]))

    def patch(self, obj: T, body: Body, subresource: str = "", locked: bool = False, dry_run: bool = False) -> T | None:
        """A merge patch, guarded by the UID, and by the resourceVersion if `locked`. None if it is gone."""
        guard = {"uid": obj.uid} | ({"resourceVersion": obj.metadata.resource_version} if locked else {})
        body = body | {"metadata": body.get("metadata", {}) | guard}

        def send() -> T | None:
            try:
                path = self.path(obj.type, obj.namespace, obj.name, subresource)
                kind: Kind[T] = obj.type
                return self._object(kind, self.request("PATCH", path, _dry(dry_run), body, content_type=MERGE_PATCH))
            except ApiError as error:
                if error.status in (404, 409, 422) and self.reread(obj) is None:
                    return None
                raise

        return send() if locked else self.despite_conflicts(send, obj)

    def edit(self, obj: T, change: Callable[[T], Body | None]) -> T | None:
        """Applies the patch that `change` makes of the object, and starts over on a conflict."""
        current: T | None = obj

        def send() -> T | None:
            nonlocal current
            if current is None or not (body := change(current)):
                return current
            try:
                return self.patch(current, body, locked=True)
            except ConflictError:
                current = self.reread(obj)
                raise

        return self.despite_conflicts(send, obj)

    def despite_conflicts(self, send: Callable[[], R], what: object) -> R:
        """Calls `send` again while it raises ConflictError. `what` names the object if that never ends.

        Even a write that names no resourceVersion gets a conflict from a server that keeps losing the race.
        """
        try:
            return _CONFLICTS.call(self.ctx, self.transport.party, send)
        except ConflictError:
            raise UnavailableError(f"{what} keeps changing under us at {self.transport.host}", 409) from None

    def remove_finalizer(self, obj: T, finalizer: str) -> T | None:
        def without(current: T) -> Body | None:
            rest = [name for name in current.finalizers if name != finalizer]
            return {"metadata": {"finalizers": rest}} if finalizer in current.finalizers else None

        return self.edit(obj, without)

    def reread(self, obj: T) -> T | None:
        """Returns the object as it is now, or None if it is gone or another object has taken its name."""
        current: T | None = self.get(obj.type, obj.name, obj.namespace)
        return current if current and current.uid == obj.uid else None

    def delete(self, obj: Object, locked: bool = False, dry_run: bool = False) -> None:
        """Deletes the object, guarded by its UID. An object that is already gone is no error."""
        try:
            self._delete(obj, locked, dry_run=dry_run)
        except ConflictError as error:
            if self.reread(obj):
                raise UnavailableError(str(error), 409) from None

    def delete_unless(self, obj: T, is_spared: Callable[[T], bool], orphan: bool = False) -> None:
        """Deletes the object, but asks `is_spared` first if it has changed since. `orphan` leaves what it owns."""

        def send() -> None:
            nonlocal obj
            try:
                self._delete(obj, locked=True, orphan=orphan)
            except ConflictError:
                if (current := self.reread(obj)) and not current.terminating and not is_spared(current):
                    obj = current
                    raise

        self.despite_conflicts(send, obj)

    def _delete(self, obj: Object, locked: bool, orphan: bool = False, dry_run: bool = False) -> None:
        guard = {"uid": obj.uid} | ({"resourceVersion": obj.metadata.resource_version} if locked else {})
        options: Body = {"preconditions": guard, "propagationPolicy": "Orphan" if orphan else "Background"}
        # In both places: a server that gets a body ignores the URL's options, and a proxy may drop the body.
        options |= {"dryRun": ["All"]} if dry_run else {}
        with suppress(NotFoundError):
            self.request("DELETE", self.path(obj.type, obj.namespace, obj.name), _dry(dry_run), options)

    def _typed(self, kind: Kind[Any], body: Body) -> Body:
        return {"apiVersion": self.api_version(kind), "kind": kind.name} | body

    def event(self, kind: Kind[T], line: bytes) -> tuple[str, str, T | None]:
        """Returns the type, the resourceVersion and the object of one line of a watch. A bookmark has no object."""
        try:
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise ExpiredError(event["object"].get("message", ""), event["object"].get("code", 410))
            if event["type"] == "BOOKMARK":
                return "BOOKMARK", event["object"]["metadata"]["resourceVersion"], None
            obj = kind.model.model_validate(event["object"])
        except (ValueError, KeyError) as error:
            raise UnavailableError(f"a watch of {kind.resource} sent an unreadable event") from error
        obj.served_as = kind
        return event["type"], obj.metadata.resource_version, obj

    def _object(self, kind: Kind[T], data: bytes) -> T:
        obj = self.parse(kind.model, data)
        obj.served_as = kind
        return obj

    def parse(self, model: type[M], data: bytes) -> M:
        try:
            return model.model_validate_json(data)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            where = ".".join(map(str, first["loc"])) or "its answer"
            host = self.transport.host
            raise ApiError(f"{host} sent what we cannot read: {where}: {first['msg']}", host=host) from None


def _dry(dry_run: bool) -> Params:
    return {"dryRun": "All" if dry_run else None}


def _accept(kind: Kind[Any], suffix: str = "") -> str:
    if kind.model is not Object:
        return JSON
    return f"{JSON};as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1,{JSON}"
