"""What is in the cluster's resource groups. Lists are by group: a subscription's omit what we may not read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from kube_teardown.clouds.azure import ids, kinds
from kube_teardown.clouds.azure.client import Client
from kube_teardown.clouds.azure.kinds import Kind, Resource
from kube_teardown.clouds.errors import DeniedError

READERS = 6


@dataclass(frozen=True)
class Places:
    """Where to look. Names are in lower case."""

    subscription: str
    groups: Collection[str]
    hinted_groups: Collection[str] = ()
    """Nothing that is known to be ours is in these, so one that we may not read is only named."""
    scale_sets: Collection[tuple[str, str]] = ()
    """Each one's group and name."""

    def group(self, name: str) -> str:
        return f"/subscriptions/{self.subscription}/resourceGroups/{name}"


class _List(NamedTuple):
    kind: Kind
    path: str


class Inventory:
    def __init__(self) -> None:
        self.groups: dict[str, Resource] = {}
        self.missing_groups: set[str] = set()
        self.by_id: dict[str, Resource] = {}
        self.denied: dict[str, set[str]] = defaultdict(set)
        """By group, the actions that were not allowed."""
        self._by_kind: dict[Kind, dict[str, Resource]] = defaultdict(dict)
        self.lists: dict[_List, list[Resource]] = {}
        self._paths: set[str] = set()

    def of(self, *wanted: Kind) -> list[Resource]:
        return [each for kind in wanted for each in self._by_kind[kind].values()]

    def covers(self, id: str) -> bool:
        """Whether this resource would be here if it existed."""
        return ids.top(id).rpartition("/")[0] in self._paths

    def add(self, source: _List, resources: list[Resource]) -> None:
        self.lists[source] = resources
        self._paths.add(source.path.lower())
        for resource in resources:
            self.by_id[resource.id] = self._by_kind[resource.kind][resource.id] = resource

    def with_parts(self) -> Iterator[Resource]:
        for resource in self.by_id.values():
            yield resource
            yield from resource.parts(*kinds.PARTS.get(resource.kind, ()))


def take(client: Client, places: Places) -> Inventory:
    found = Inventory()
    for name in dict.fromkeys([*places.groups, *sorted(places.hinted_groups)]):
        try:
            if group := client.get(kinds.GROUP, places.group(name)):
                found.groups[name] = group
            else:
                found.missing_groups.add(name)
        except DeniedError:
            if name in places.groups:
                raise
            found.denied[name].add(f"{kinds.GROUP.type}/read")
    lists = [_in_group(places, name, kind) for name in found.groups for kind in (*kinds.LISTED, kinds.LOCK)]
    lists += (_instances(places, group, name) for group, name in places.scale_sets if group in found.groups)
    for source, answer in _read(client, lists):
        kind, group_name = source.kind, ids.group(source.path)
        if not isinstance(answer, DeniedError):
            found.add(source, answer)
        elif group_name in places.groups and kind is not kinds.LOCK:
            raise answer
        else:
            found.denied[group_name].add(f"{kind.type}/read")
    return found


def poll(client: Client, earlier: Inventory, polled: Collection[str]) -> Inventory:
    """The earlier inventory, with the locks and the lists that hold these ids read again: no list filters by id."""
    holding_them = {id.rpartition("/")[0] for each in polled for id in (each, ids.top(each))}
    lists = [each for each in earlier.lists if each.path.lower() in holding_them or each.kind is kinds.LOCK]
    found = Inventory()
    found.groups, found.missing_groups, found.denied = earlier.groups, earlier.missing_groups, earlier.denied
    for source, resources in (earlier.lists | _all_or_none(client, lists).lists).items():
        found.add(source, resources)
    return found


def holding(client: Client, subscription: str, names: Collection[str]) -> Inventory:
    """Reads only the lists in which these shortened ids would be."""
    places, by_field = Places(subscription, ()), {kinds.field(kind).lower(): kind for kind in kinds.LISTED}
    lists = set()
    for group, field, name, *_ in (each.split("/") for each in names if re.match(rf"{ids.GROUP_NAME}/\w+/", each)):
        if field in by_field:
            lists.add(_in_group(places, group, by_field[field]))
        elif field == "virtualmachinescalesets":
            lists.add(_instances(places, group, name))
    return _all_or_none(client, lists)


def _all_or_none(client: Client, lists: Collection[_List]) -> Inventory:
    found = Inventory()
    for source, answer in _read(client, lists):
        if isinstance(answer, DeniedError):
            raise answer
        found.add(source, answer)
    return found


def _in_group(places: Places, group: str, kind: Kind) -> _List:
    return _List(kind, f"{places.group(group)}/providers/{kind.type}")


def _instances(places: Places, group: str, name: str) -> _List:
    scale_sets, _, machines = kinds.INSTANCE.type.rpartition("/")
    return _List(kinds.INSTANCE, f"{places.group(group)}/providers/{scale_sets}/{name}/{machines}")


def _read(client: Client, lists: Collection[_List]) -> list[tuple[_List, list[Resource] | DeniedError]]:
    def read(each: _List) -> list[Resource] | DeniedError:
        try:
            return client.all(*each)
        except DeniedError as denial:
            return denial

    with ThreadPoolExecutor(READERS) as pool:
        return list(zip(lists, pool.map(read, lists), strict=True))
