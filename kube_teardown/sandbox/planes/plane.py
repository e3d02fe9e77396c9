"""One control plane, as its administrator sees it: raw objects, addressed by kind and `namespace/name`.

A kind that several groups have is written with its group, as in `Cluster.kubermatic.k8s.io`.
"""

import builtins
import json
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kube_teardown.errors import TeardownError
from kube_teardown.kube.addresses import Address
from kube_teardown.kube.credentials import Source
from kube_teardown.kube.errors import ConflictError, NotFoundError
from kube_teardown.kube.transport import JSON, Params, Transport
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.identities import SANDBOX, TEARDOWN
from kube_teardown.sandbox.informer import Informer
from kube_teardown.sandbox.objects import Object, key_of, new, uid_of
from kube_teardown.sandbox.planes.servers import Endpoint, kubeconfig_text
from kube_teardown.sandbox.referees.audit import AuditLog
from kube_teardown.sandbox.waiting import until

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_METADATA = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"
_SERVICE_ACCOUNT = "system:serviceaccount:"


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", *rest: str) -> str:
        root = "/apis" if self.group else "/api"
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else ""
        return "/".join(filter(None, (root, self.api_version, scope, self.plural, *rest)))


class Plane:
    def __init__(self, name: str, endpoint: Endpoint):
        self.name, self.endpoint, self.url = name, endpoint, endpoint.url
        self.front_url = endpoint.url
        """What goes into kubeconfigs: the server's own URL, or that of a proxy before it."""
        self.audit_log = AuditLog(name, endpoint.audit_log)
        self.informers: dict[Resource, Informer] = {}
        self._ctx = RunContext()
        self._lock = threading.Lock()
        self._transport = Transport(lambda _: self._source())
        self._resources: dict[str, Resource] = {}
        self._stored: set[Resource] = set()
        self.discover()

    def get(self, kind: str, key: str) -> Object | None:
        try:
            return self.request("GET", self.path(kind, key))
        except NotFoundError:
            return None

    def list(self, kind: str, namespace: str = "", *, labels: str = "", fields: str = "") -> list[Object]:
        resource = self.resource(kind)
        page = self.request("GET", resource.path(namespace), {"labelSelector": labels, "fieldSelector": fields})
        return [{"apiVersion": resource.api_version, "kind": resource.kind} | item for item in page["items"]]

    def create(self, body: Object, *, dry_run: bool = False) -> Object:
        """Creates the object, and its namespace if that is missing."""
        path = self.resource(kind_of(body)).path(body["metadata"].get("namespace", "default"))
        return self._write("POST", path, {"dryRun": "All" if dry_run else None}, body, JSON)

    def apply(self, body: Object) -> Object:
        path = self.path(kind_of(body), key_of(body))
        params = {"fieldManager": SANDBOX, "force": "true"}
        return self._write("PATCH", path, params, body, "application/apply-patch+yaml")

    def patch(self, kind: str, key: str, patch: Object, subresource: str = "") -> Object:
        path = self.path(kind, key, subresource)
        return self.request("PATCH", path, body=patch, content_type="application/merge-patch+json")

    def delete(self, kind: str, key: str, *, uid: str = "", grace_seconds: int | None = None) -> Object | None:
        """Deletes the object, without waiting for it to go. Returns None if there was no such object."""
        options: Object = {"propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            return self.request("DELETE", self.path(kind, key), body=options)
        except NotFoundError:
            return None

    def snapshot(self) -> dict[tuple[str, str, str], tuple[str, str]]:
        """Every object, but for events and what the API server itself keeps writing."""
        return {
            (self.short_name(resource), item["metadata"].get("namespace", ""), item["metadata"]["name"]): (
                uid_of(item),
                item["metadata"]["resourceVersion"],
            )
            for resource in self.stored_resources()
            if resource.kind != "Event"
            for item in self.list_metadata(resource)
        }

    def token_for(self, user: str) -> str:
        """A token for `sandbox`, `teardown`, `limited`, or an existing `system:serviceaccount:NAMESPACE:NAME`."""
        if not user.startswith(_SERVICE_ACCOUNT):
            return self.endpoint.tokens[user]
        path = self.path("ServiceAccount", user.removeprefix(_SERVICE_ACCOUNT).replace(":", "/"), "token")
        return str(self.request("POST", path, body={"spec": {}})["status"]["token"])

    def kubeconfig(self, user: str = TEARDOWN, *, url: str | None = None) -> str:
        return kubeconfig_text({self.name: (url or self.front_url, self.endpoint.ca, self.token_for(user))})

    def context(self, user: str = TEARDOWN) -> tuple[str, Path, str]:
        return self.front_url, self.endpoint.ca, self.token_for(user)

    def unserve(self, kind: str) -> None:
        """Makes a CRD's kind answer 404 until the sandbox is reset."""
        resource = self.resource(kind)
        name = f"{resource.plural}.{resource.group}"
        definition = self.request("GET", self.path("CustomResourceDefinition", name))
        versions = [version | {"served": False} for version in definition["spec"]["versions"]]
        self.patch("CustomResourceDefinition", name, {"spec": {"versions": versions}})
        until(lambda: not self.serves(resource) and resource not in self.discover(), f"{name} to go")

    def serves(self, resource: Resource) -> bool:
        try:
            self.request("GET", resource.path(), {"limit": 1})
        except NotFoundError:
            return False
        return True

    def informer(self, kind: str) -> Informer:
        resource = self.resource(kind)
        with self._lock:
            if resource not in self.informers:
                self.informers[resource] = Informer(self._transport, resource.path(), self._ctx)
            return self.informers[resource]

    def catch_up(self, written: Collection[str] | None = None) -> None:
        """Returns once the informers have seen all that has happened so far.

        `written` holds the plurals of the kinds that were written to, which spares a list of every other kind.
        """
        # The server deletes a CRD's objects itself, and its own writes are not in the audit log.
        everything = written is None or "customresourcedefinitions" in written
        for resource, informer in tuple(self.informers.items()):
            if everything or resource.plural in (written or ()):
                until(informer.is_current, f"the watch on {resource.plural} of {self.name} to catch up")

    def list_metadata(self, resource: Resource) -> builtins.list[Object]:
        try:
            items = self.request("GET", resource.path(), accept=_METADATA)["items"] or []
        except NotFoundError:
            return []
        return [item for item in items if not _is_the_servers_own(item)]

    def request(self, method: str, path: str, params: Params | None = None, **options: Any) -> Object:
        options = {"ctx": self._ctx, "read_seconds": 120, **options}
        answer: Object = json.loads(self._transport.request(method, path, params, **options))
        return answer

    def path(self, kind: str, key: str, subresource: str = "") -> str:
        namespace, _, name = key.rpartition("/")
        return self.resource(kind).path(namespace or "default", name, subresource)

    def resource(self, kind: str) -> Resource:
        if kind not in self._resources:
            self.discover()
        if kind not in self._resources:
            raise TeardownError(f"the sandbox's plane {self.name} has no kind {kind}")
        return self._resources[kind]

    def short_name(self, resource: Resource) -> str:
        return resource.kind if self._resources[resource.kind].group == resource.group else resource.name

    def learn(self, resource: Resource) -> None:
        """The first group to have a kind gets its bare name."""
        self._resources.setdefault(resource.kind, resource)
        self._resources.setdefault(resource.name, resource)

    def stored_resources(self) -> builtins.list[Resource]:
        return [resource for resource in self.discover() if resource in self._stored]

    def discover(self) -> builtins.list[Resource]:
        """What is served now, each kind in its preferred version."""
        served: dict[str, Resource] = {}
        groups = [g for root in ("/api", "/apis") for g in self.request("GET", root, accept=_DISCOVERY)["items"]]
        for group in groups:
            for version in group["versions"]:
                for entry in version.get("resources", []):
                    resource = Resource(
                        group["metadata"].get("name", ""),
                        version["version"],
                        entry["responseKind"]["kind"],
                        entry["resource"],
                        entry["scope"] == "Namespaced",
                    )
                    self.learn(served.setdefault(resource.name, resource))
                    if {"list", "delete"} <= set(entry["verbs"]):
                        self._stored.add(resource)
        return [*served.values()]

    def close(self) -> None:
        self._ctx.stop("the sandbox has stopped")
        for informer in self.informers.values():
            informer.interrupt()
        self._transport.close()

    def _write(self, method: str, path: str, params: Params, body: Object, content_type: str) -> Object:
        try:
            return self.request(method, path, params, body=body, content_type=content_type)
        except NotFoundError as error:
            if not str(error).startswith("namespaces "):
                raise
        with suppress(ConflictError):
            self.create(new("v1", "Namespace", body["metadata"]["namespace"]))
        return self.request(method, path, params, body=body, content_type=content_type)

    def _source(self) -> Source:
        token = f"Bearer {self.token_for(SANDBOX)}"
        return Source(Address.parse(self.url, self.name), self.endpoint.ca.read_bytes(), lambda: token)


def kind_of(body: Object) -> str:
    group = body["apiVersion"].rpartition("/")[0]
    return f"{body['kind']}.{group}" if group else str(body["kind"])


def _is_the_servers_own(item: Object) -> bool:
    metadata = item["metadata"]
    own = ("apiserver-", "kube-apiserver-", "extension-apiserver-")
    return bool(metadata.get("namespace") == "kube-system" and metadata["name"].startswith(own))
