"""The Compute API, apart from HTTP: who may call a method, and what it does."""

import uuid
from collections.abc import Mapping
from functools import partial

from kube_teardown.sandbox.clouds.gcp import errors, places
from kube_teardown.sandbox.clouds.gcp.access import Key
from kube_teardown.sandbox.clouds.gcp.actions import ACTIONS
from kube_teardown.sandbox.clouds.gcp.links import Ref
from kube_teardown.sandbox.clouds.gcp.listing import Listing
from kube_teardown.sandbox.clouds.gcp.operations import Operations
from kube_teardown.sandbox.clouds.gcp.routing import PLACES, Route
from kube_teardown.sandbox.clouds.gcp.store import Store
from kube_teardown.sandbox.objects import Object


class Compute:
    def __init__(self, store: Store):
        self.store = store
        self.operations, self.listing = Operations(self.store), Listing(self.store)
        self.refuses_late = False
        """Whether the delete of a resource in use is accepted, and fails in its Operation."""

    def clear(self) -> None:
        with self.store.lock:
            self.store.clear()
            self.operations.clear()
            self.listing.clear()
            self.refuses_late = False

    def call(self, key: Key, route: Route, query: Mapping[str, str], body: Object) -> Object:
        with self.store.lock:
            self.operations.settle()
            self.store.check_scope(route.project, route.scope)
            for permission in route.permissions:
                key.require(permission, route.project, str(route.ref) if route.name else f"projects/{route.project}")
            if route.scope in self.listing.unreachable and route.method != "aggregatedList":
                raise errors.unavailable()
            if route.method in ("insert", "delete", *ACTIONS):
                return self._write(key, route, query, body)
            return self._read(route, query)

    def _read(self, route: Route, query: Mapping[str, str]) -> Object:
        if route.kind.collection in PLACES:
            return places.read(route, query, self.store.projects)
        match route.method:
            case "list":
                return self.listing.plain(route.kind, route.project, route.scope, query)
            case "aggregatedList":
                return self.listing.aggregated(route.kind, route.project, query)
            case "listInstances":
                page = self.listing.members(self.store.members(route.ref), query)
                return {"kind": "compute#instanceGroupsListInstances", **page}
            case "listNetworkEndpoints":
                page = self.listing.members([{"networkEndpoint": e} for e in self.store.members(route.ref)], query)
                return page and {"kind": "compute#networkEndpointGroupsListNetworkEndpoints", **page}
            case "wait":
                return self.operations.wait(route.ref)
        return (self.operations if route.kind.collection == "operations" else self.store).get(route.ref)

    def _write(self, key: Key, route: Route, query: Mapping[str, str], body: Object) -> Object:
        if (request_id := query.get("requestId")) is not None and not _is_request_id(request_id):
            raise errors.invalid("requestId", request_id, "Must be a UUID other than zero.")
        if earlier := self.operations.repeated(route.project, request_id):
            return earlier
        ref, effect = route.ref, None
        if route.method == "insert":
            ref = self.store.insert(route.project, route.scope, route.kind.collection, body)
        elif ref in self.operations.running():
            raise errors.GoogleError(400, "resourceNotReady", f"The resource '{ref}' is not ready")
        elif route.method == "delete":
            self._check_deletable(ref)
            effect = partial(self.store.delete, ref)
        else:
            ACTIONS[route.method](self.store, ref, body, query)
        fields = {"operationType": route.method, "targetId": self.store.get(ref)["id"], "user": key.email}
        return self.operations.start(ref, fields, request_id, effect)

    def _check_deletable(self, ref: Ref) -> None:
        try:
            self.store.check_deletable(ref)
        except errors.GoogleError as error:
            if not (self.refuses_late and error.reason == "resourceInUseByAnotherResource"):
                raise


def _is_request_id(text: str) -> bool:
    try:
        return bool(uuid.UUID(text).int)
    except ValueError:
        return False
