"""Lists a project. Names decide whose a resource is, and anything may use it, so no list is filtered."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from kube_teardown.clouds.errors import GoneError, OutageError
from kube_teardown.clouds.gcp import kinds, paths
from kube_teardown.clouds.gcp.client import Client
from kube_teardown.clouds.gcp.kinds import Kind
from kube_teardown.clouds.gcp.resources import Inventory, Resource
from kube_teardown.errors import RefusedError

LISTS_AT_ONCE = 8


def take(client: Client, project: str, wanted: Iterable[Kind] = kinds.KINDS) -> Inventory:
    def read(kind: Kind, path: str, permission: str) -> list[Resource]:
        try:
            with _reading(f"{kind.collection} in {project}"):
                return [Resource.read(kind, item) for item in client.items(path, permission)]
        except GoneError:
            raise RefusedError(f"There is no Google Cloud project {project}. Check its ID.") from None

    lists = [(kind, *each) for kind in wanted for each in kind.lists(project).items()]
    with ThreadPoolExecutor(LISTS_AT_ONCE) as pool:
        found = {each.id: each for listed in pool.map(lambda each: read(*each), lists) for each in listed}
    if others := {paths.project(id) for id in found} - {project}:
        raise RefusedError(f"Google Cloud knows the project {project} as {min(others)}. Give that ID.")
    return found


def with_members(client: Client, found: Inventory, cluster_ids: Collection[str]) -> Inventory:
    """Adds the instances of the groups that are named after the cluster, which take one more call each."""
    names, filled = {f"k8s-ig--{id}" for id in cluster_ids}, dict(found)
    for group in (each for each in found.values() if each.kind is kinds.INSTANCE_GROUP and each.name in names):
        try:
            listed = client.items(f"{group.id}/listInstances", "compute.instanceGroups.list", {"instanceState": "ALL"})
            with _reading(f"the instances in {group.id}"):
                filled[group.id] = replace(group, instances=tuple(paths.of_link(each["instance"]) for each in listed))
        except GoneError:
            del filled[group.id]
    return filled


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError):
        raise OutageError(f"Google Cloud's list of {what} cannot be read.") from None
