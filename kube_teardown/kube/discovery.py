"""From a reference's group and kind to where such objects live."""

from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import NotFoundError
from kube_teardown.kube.objects import Kind, Model, Object


class _Entry(Model):
    name: str = ""
    kind: str = ""
    version: str = ""


class _Listing(Model):
    versions: list[_Entry] | None = None
    resources: list[_Entry] | None = None


def find_kind(api: Api, group: str, kind: str) -> Kind[Object] | None:
    """None if it is not served."""
    for offered in _listing(api, group).versions or []:
        for resource in _listing(api, f"{group}/{offered.version}").resources or []:
            if resource.kind == kind and "/" not in resource.name:
                return Kind(kind, group, resource.name, Object, (offered.version,))
    return None


def _listing(api: Api, path: str) -> _Listing:
    try:
        return _Listing.model_validate_json(api.request("GET", f"/apis/{path}"))
    except NotFoundError:
        return _Listing()
