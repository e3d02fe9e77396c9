"""Looks up kinds in a server's discovery: their resource names, and which server handles them."""

from typing import Any

from pydantic import Field

from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Model, Object, Reference

_BUILT_IN_GROUPS = ("", "coordination.k8s.io", "networking.k8s.io")
_ALL_AT_ONCE = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


class _ServiceSpec(Model):
    service: Reference | None = None


class ApiService(Object):
    spec: _ServiceSpec = Field(default_factory=_ServiceSpec)


API_SERVICES = Kind("APIService", "apiregistration.k8s.io", "apiservices", ApiService)


class _Resource(Model):
    resource: str
    response_kind: Reference | None = None
    verbs: tuple[str, ...] | None = None
    categories: tuple[str, ...] = ()


class _Version(Model):
    version: str
    resources: tuple[_Resource, ...] = ()


class _Group(Object):
    versions: tuple[_Version, ...] = ()


class _Groups(Model):
    items: tuple[_Group, ...]


def listable_kinds(api: Api) -> dict[Kind[Object], tuple[str, ...]]:
    """Every kind outside the core group, with its categories, from one request. Needs Kubernetes 1.27."""
    answer = api.parse(_Groups, api.request("GET", "/apis", accept=_ALL_AT_ONCE))
    found = {
        (group.name, each.resource): (Kind(kind.kind, group.name, each.resource, Object, (version.version,)), each)
        for group in answer.items
        for version in reversed(group.versions)  # The preferred one is first, and so wins.
        for each in version.resources
        if (kind := each.response_kind) and "list" in (each.verbs or ())
    }
    return {kind: each.categories for kind, each in found.values()}


def find_kind(api: Api, group: str, kind: str) -> Kind[Object] | None:
    """Looks up a kind by its group and name. Returns None if it is not served."""
    root = f"/apis/{group}" if group else "/api"
    for version in [each.version for each in api.discover(root).versions or []] if group else ["v1"]:
        for resource in api.discover(f"{root}/{version}").resources or []:
            if resource.kind == kind and "/" not in resource.name:
                return Kind(kind, group, resource.name, Object, (version,))
    return None


def obeys_dry_runs(api: Api, kind: Kind[Any]) -> bool:
    """True only for built-in kinds and CRDs. Another server behind the API may take a dry run for a real write."""
    if kind.group in _BUILT_IN_GROUPS:
        return True
    registered = None if kind.aggregated else api.get(API_SERVICES, f"{api.version(kind)}.{kind.group}")
    return registered is not None and registered.spec.service is None
