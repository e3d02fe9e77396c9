"""The Compute API and the token endpoint over HTTP, and the same resources for a test to read and change directly."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Self

from kube_teardown.sandbox.clouds.gcp import errors, links, routing
from kube_teardown.sandbox.clouds.gcp.access import Access, Key
from kube_teardown.sandbox.clouds.gcp.compute import Compute
from kube_teardown.sandbox.clouds.gcp.places import number_of
from kube_teardown.sandbox.clouds.gcp.store import Store
from kube_teardown.sandbox.clouds.rest import Answer, Call, Refusal, RestServer
from kube_teardown.sandbox.objects import Object

TOKEN_PATH = "/token"


class GcpServer(RestServer):
    """An id here is a resource's path, `projects/PROJECT/SCOPE/COLLECTION/NAME`."""

    def __init__(self) -> None:
        super().__init__()
        self.store, self.access = Store(self.lock), Access()
        self.compute = Compute(self.store)
        self.operations, self.listing = self.compute.operations, self.compute.listing
        self.throttles_with = itertools.cycle((429, 403))
        """The statuses of throttled calls, in turn."""

    def __enter__(self) -> Self:
        super().__enter__()
        self.endpoint = self.url + routing.PREFIX
        self._bystander = self.access.issue(self.url + TOKEN_PATH, "sandbox-elsewhere")
        self._bystander_file = self.key_file(self._bystander)
        return self

    def env(self) -> dict[str, str]:
        """Its key has a role in no project. It ends the search for default credentials before the user's are found."""
        return {
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": self.endpoint,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self._bystander_file),
            "NO_GCE_CHECK": "true",
        }

    def reset(self) -> None:
        super().reset()
        with self.lock:
            self.compute.clear()
            self.access.clear()
            self.access.admit(self._bystander)
            self.throttles_with = itertools.cycle((429, 403))

    def add_project(self, host: str | None = None) -> str:
        """A new, empty project. With `host`, it uses that project's Shared VPC."""
        with self.lock:
            name = f"sandbox-{len(self.store.projects) + 1}"
            self.store.projects[name] = host
        return name

    def issue_key(self, project: str, *others: str) -> Key:
        """A new service account of that project, which may do anything there and in the others."""
        return self.access.issue(self.url + TOKEN_PATH, project, others)

    def key_file(self, key: Key) -> Path:
        file = self.folder / f"{key.id}.json"
        file.write_text(key.text)
        return file

    def ids(self) -> set[str]:
        with self.lock:
            self.operations.settle()
            return {str(ref) for ref in self.store.refs()}

    def resources(self) -> dict[str, Object]:
        """A copy of every resource by its id, with a group's members under `members`."""
        with self.lock:
            found = {id: self.get(id) for id in sorted(self.ids())}
            for id, body in found.items():
                if members := self.store.members(links.parse(id)):
                    body["members"] = [dict(member) for member in members]
            return found

    def get(self, id: str) -> Object:
        with self.lock:
            self.operations.settle()
            return self.store.get(links.parse(id))

    def insert(self, id: str, **fields: object) -> str:
        ref = links.parse(id)
        return str(self.store.insert(ref.project, ref.scope, ref.collection, {"name": ref.name, **fields}))

    def patch(self, id: str, **fields: object) -> None:
        self.store.update(links.parse(id), fields)

    def set_labels(self, id: str, labels: dict[str, str]) -> None:
        with self.lock:
            self.store.set_labels(links.parse(id), labels, self.get(id).get("labelFingerprint"))

    def delete(self, id: str) -> None:
        """Does nothing if it is gone already."""
        with self.lock:
            self.operations.settle()
            if (ref := links.parse(id)) in self.store:
                self.store.delete(ref)

    def action_of(self, call: Call) -> str:
        try:
            return self._route(call).permissions[0]
        except errors.GoogleError:
            return ""

    def refusal(self, why: Refusal, call: Call) -> Answer:
        match why:
            case "denied":
                return _answer(errors.forbidden(call.action, call.path.removeprefix(routing.PREFIX)))
            case "throttled":
                return _answer(errors.throttled(next(self.throttles_with)))
        return _answer(errors.unavailable())

    def answer(self, call: Call) -> Answer:
        body = call.body if isinstance(call.body, dict) else {}
        if (call.method, call.path) == ("POST", TOKEN_PATH):
            return Answer(*self.access.exchange(body))
        try:
            route, key = self._route(call), self.access.caller(call.token)
            if denied := [permission for permission in route.permissions if not self.faults.permits(permission)]:
                raise errors.forbidden(denied[0], route.ref)
            return Answer(200, self.compute.call(key, route, call.query, body))
        except errors.GoogleError as error:
            return _answer(error)

    def _route(self, call: Call) -> routing.Route:
        route = routing.route(call.method, call.path, call.query)
        numbered = (name for name in list(self.store.projects) if number_of(name) == route.project)
        return replace(route, project=next(numbered, route.project))


def _answer(error: errors.GoogleError) -> Answer:
    return Answer(error.status, error.answer())
