"""What a server says of its kinds: where objects of a kind live, and who serves them."""

from typing import Any

from pydantic import Field

from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Model, Object, Reference

_BUILT_IN_GROUPS = ("", "coordination.k8s.io", "networking.k8s.io")


class _ServiceSpec(Model):
    service: Reference | None = None


class ApiService(Object):
    spec: _ServiceSpec = Field(default_factory=_ServiceSpec)


API_SERVICES = Kind("APIService", "apiregistration.k8s.io", "apiservices", ApiService)


def find_kind(api: Api, group: str, kind: str) -> Kind[Object] | None:
    """None if it is not served."""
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
