"""Lists a project. Names decide whose a resource is, and anything may use it, so only a poll is filtered."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from kube_teardown.clouds.errors import GoneError, OutageError
from kube_teardown.clouds.gcp import kinds, paths
from kube_teardown.clouds.gcp.client import LIST_ENDPOINTS, Client
from kube_teardown.clouds.gcp.kinds import Kind
from kube_teardown.clouds.gcp.resources import Inventory, Resource
from kube_teardown.errors import RefusedError

LISTS_AT_ONCE = 8
NAMES_PER_FILTER = 25


class _List(NamedTuple):
    kind: Kind
    path: str
    permission: str
    filter: str = ""

    def of(self, names: Collection[str]) -> Iterator["_List"]:
        """The same list, cut down to these names. They hold nothing that a regular expression would misread."""
        ordered = sorted(names)
        for start in range(0, len(ordered), NAMES_PER_FILTER):
            any_of = "|".join(ordered[start : start + NAMES_PER_FILTER])
            yield self._replace(filter=f'name eq "{any_of}"')


def take(client: Client, project: str, wanted: Iterable[Kind] = kinds.KINDS) -> Inventory:
    return _read(client, project, [_List(kind, *each) for kind in wanted for each in kind.lists(project).items()])


def poll(client: Client, earlier: Inventory, ids: Collection[str]) -> Inventory:
    """The earlier inventory with these read again."""
    names: dict[str, dict[_List, set[str]]] = defaultdict(lambda: defaultdict(set))
    asked_for = [earlier[id] for id in ids if id in earlier]
    for resource in asked_for:
        project = paths.project(resource.id)
        lists = list(resource.kind.lists(project).items())
        path, permission = lists[-1 if paths.place(resource.id) == kinds.GLOBAL else 0]
        names[project][_List(resource.kind, path, permission)].add(resource.name)
    fresh: Inventory = {}
    for project, asked in names.items():
        fresh |= _read(client, project, [part for each, wanted in asked.items() for part in each.of(wanted)])
    # A list does not show a group's members.
    groups = (each for each in asked_for if each.kind is kinds.INSTANCE_GROUP and each.id in fresh)
    fresh |= {each.id: replace(fresh[each.id], instances=each.instances) for each in groups}
    return {id: fresh[id] if id in ids else each for id, each in earlier.items() if id in fresh or id not in ids}


def _read(client: Client, project: str, lists: Iterable[_List]) -> Inventory:
    def read(each: _List) -> list[Resource]:
        query = {"filter": each.filter} if each.filter else {}
        try:
            with _reading(f"{each.kind.collection} in {project}"):
                return [
                    Resource.read(each.kind, item) for item in client.items(each.path, each.permission, None, **query)
                ]
        except GoneError:
            raise RefusedError(f"There is no Google Cloud project {project}. Check its ID.") from None

    with ThreadPoolExecutor(LISTS_AT_ONCE) as pool:
        found = {each.id: each for listed in pool.map(read, lists) for each in listed}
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


def endpoints(client: Client, group: str) -> set[str]:
    """The instances behind an endpoint group."""
    listed = client.items(f"{group}/{LIST_ENDPOINTS}", "compute.networkEndpointGroups.get", {})
    try:
        with _reading(f"the endpoints in {group}"):
            names = {paths.name(each["networkEndpoint"].get("instance", "")) for each in listed}  # A name or a URL.
    except GoneError:
        return set()
    return {f"projects/{paths.project(group)}/{paths.place(group)}/instances/{name}" for name in names if name}


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError):
        raise OutageError(f"Google Cloud's list of {what} cannot be read.") from None
