"""Lists what may concern the cluster in the whole region, and whatever holds on to that."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from kube_teardown.clouds.aws import kinds, tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, filters_for
from kube_teardown.clouds.aws.ownership import clusters_named
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.keep_tag import KEEP_TAGS
from kube_teardown.clouds.resources import Role

Query = Callable[[], Iterable[AwsResource]]


def take(aws: Calls, name: str, noted: Collection[str], all_disks: bool = False) -> Inventory:
    """`noted` are the ids that the record names, which may carry no tag. What has just gone is still in the result."""
    every_kind = kinds.by_name().values()
    filters = {kind: [] if all_disks and kind.role is Role.DISK else _by_tag(kind, name) for kind in every_kind}
    found = _ask(partial(kind.find, aws, filters[kind]) for kind in every_kind)
    makers = {r.made_by for r in found.values() if r.made_by and not r.attached_to}
    found |= _ask(_by_id(aws, {*noted, *makers} - found.keys()))
    ours = {*noted, *(r.id for r in found.values() if name in clusters_named(r))}
    concerned = [r for r in found.values() if r.id in ours or r.made_by in ours]
    users = _ask(partial(kind.find_users, aws, concerned) for kind in every_kind)
    found |= users
    concerned += users.values()
    # What only mentions the name is listed too, and is left over unless a stranger uses it.
    concerned += (r for r in found.values() if name in r.tags.values())
    return _linked(_with_holders(aws, found, concerned), name)


def poll(aws: Calls, name: str, earlier: Inventory, ids: Collection[str]) -> Inventory | None:
    """The earlier inventory with these read again, and with what has come to hold on to them. It finds no new rule.

    None if that is something which only a whole inventory can show, such as a new load balancer.
    """
    every_kind, asked = kinds.by_name().values(), [earlier[id] for id in ids if id in earlier]
    fresh = _ask(partial(kind.find_users, aws, asked) for kind in every_kind if kind.role is not Role.RULE)
    rest = {kind: [r for r in asked if r.kind == kind.name and r.id not in fresh] for kind in every_kind}
    answers = _ask(partial(kind.read_again, aws, known, _by_tag(kind, name)) for kind, known in rest.items() if known)
    fresh |= {id: answers[id] for id in ids if id in answers}
    found = {id: resource for id, resource in earlier.items() if id in fresh or id not in ids} | fresh
    found = _linked(_with_holders(aws, found, list(fresh.values())), name)
    # An interface shows only the end of its load balancer's ARN.
    known = [holder for id in fresh.keys() & earlier.keys() for holder in earlier[id].attached_to]
    unseen = {holder for id in fresh for holder in found[id].attached_to} - found.keys()
    return found if all(any(each.endswith(holder) for each in known) for holder in unseen) else None


def of_region(aws: Calls) -> Inventory:
    """Lists each kind once, for all clusters. A disk or a snapshot that no cluster has tagged holds on to nothing."""
    every_kind = kinds.by_name().values()
    filters = {kind: _by_tag(kind, "*") if kind.role in (Role.DISK, Role.SNAPSHOT) else [] for kind in every_kind}
    found = _ask(partial(kind.find, aws, filters[kind]) for kind in every_kind)
    marked = [resource for resource in found.values() if clusters_named(resource)]
    found |= _ask(partial(kind.find_users, aws, marked) for kind in every_kind if kind.role is Role.RULE)
    return _linked(found, "")


def in_order(resources: Iterable[AwsResource]) -> Inventory:
    """Sorts them as a report does."""
    places = {name: place for place, name in enumerate(kinds.by_name())}
    return {each.id: each for each in sorted(resources, key=lambda each: (places[each.kind], each.id))}


def _with_holders(aws: Calls, found: Inventory, held: list[AwsResource]) -> Inventory:
    # An address is attached to an interface, and that to an instance.
    for _ in range(2):
        holders = {id for r in held for id in r.attached_to}
        found = found | _ask(_by_id(aws, holders - found.keys()))
        held = [found[id] for id in holders if id in found]
    return found


def _linked(found: Inventory, name: str) -> Inventory:
    for kind in kinds.by_name().values():
        found |= {resource.id: resource for resource in kind.link(found, name)}
    return {id: _in_its_holders_vpc(resource, found) for id, resource in found.items()}


def _in_its_holders_vpc(resource: AwsResource, found: Inventory) -> AwsResource:
    if resource.vpc or not resource.attached_to:
        return resource
    return replace(resource, vpc=next((found[id].vpc for id in resource.attached_to if id in found), None))


def _by_tag(kind: AwsKind, name: str) -> Filters:
    """Returns a filter for the tag keys under which a resource can name the cluster or ask to be kept."""
    keys = [f"{tags.CLUSTER}{name}*", *(prefix + name for prefix in tags.NAME_IN_KEY), *tags.NAME_IN_VALUE]
    keys += [tags.DISCOVERY, *KEEP_TAGS, *kind.searched_tags]
    if kind.name_tag and kind.name_tag not in keys:
        keys.append(kind.name_tag)
    return [{"Name": "tag-key", "Values": keys}]


def _by_id(aws: Calls, ids: set[str]) -> Iterator[Query]:
    """Asks with filters, since a call with a list of ids fails as a whole when one of them is gone."""
    for kind in kinds.by_name().values():
        if by := kind.id_filter:
            for filters in filters_for(by.name, (id for id in ids if id.startswith(by.prefix))):
                yield partial(kind.find, aws, filters)


def _ask(queries: Iterable[Query]) -> Inventory:
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda query: list(query()), queries)
        return {resource.id: resource for resources in answers for resource in resources}
