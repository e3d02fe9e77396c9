"""Looks up kinds in a server's discovery: their resource names, and which server handles them."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pydantic import Field

from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import AbsentError, ApiError, CutOffError
from kube_teardown.kube.groups import ALL_AT_ONCE, Group, Groups, Version
from kube_teardown.kube.objects import Kind, Model, Object, Reference

_BUILT_IN_GROUPS = ("", "coordination.k8s.io", "networking.k8s.io")
_KUBERNETES = re.compile(
    r"[^.]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates"
    r"|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization"
    r"|resource|scheduling|storage|storagemigration)\.k8s\.io"
)


class _ServiceSpec(Model):
    service: Reference | None = None


class ApiService(Object):
    spec: _ServiceSpec = Field(default_factory=_ServiceSpec)


API_SERVICES = Kind("APIService", "apiregistration.k8s.io", "apiservices", ApiService)


def custom_kinds(api: Api) -> dict[Kind[Object], tuple[str, ...]]:
    """The stored kinds that are not Kubernetes' own, with their categories.

    An API that does not answer has one kind with no name and the plural `*`, which cannot be listed either.
    """
    answer = api.parse(Groups, api.request("GET", "/apis", accept=ALL_AT_ONCE))
    with ThreadPoolExecutor(8) as pool:
        older = list(pool.map(partial(_with_resources, api), (each for each in answer.groups if _is_custom(each.name))))
    found = {
        (group.name, each.plural): (Kind(each.kind, group.name, each.plural, Object, (version.version,)), each)
        for group in (*answer.items, *older)
        if _is_custom(group.name)
        for version in reversed(group.versions)  # The preferred one is first, and so wins.
        for each in version.stored
    }
    return {kind: each.categories for kind, each in found.values()}


def _is_custom(group: str) -> bool:
    return not _KUBERNETES.fullmatch(group)


def _with_resources(api: Api, group: Group) -> Group:
    for version in group.versions:
        try:
            answer = api.hurried().request("GET", f"/apis/{group.name}/{version.version}")
            version.resources = api.parse(Version, answer).resources
        except (AbsentError, CutOffError):
            raise
        except ApiError:
            version.freshness = "Stale"
    return group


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
