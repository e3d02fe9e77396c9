"""Lists what may concern the cluster in the whole region, and whatever holds on to that."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kube_teardown.clouds.aws.client import Client
from kube_teardown.clouds.aws.kinds import KINDS
from kube_teardown.clouds.aws.ownership import clusters_named, tag_keys
from kube_teardown.clouds.aws.resources import NLB_RULE, Kind, Resource

Inventory = dict[str, Resource]
Query = tuple[Kind, str, list[str]]

VALUES_PER_FILTER = 200
ID_FILTERS = {
    "i-": (Kind.INSTANCE, "instance-id"),
    "vol-": (Kind.VOLUME, "volume-id"),
    "eni-": (Kind.INTERFACE, "network-interface-id"),
    "sg-": (Kind.GROUP, "group-id"),
}


def take(client: Client, name: str, noted: Collection[str]) -> Inventory:
    """`noted` are the ids that the record names, which may carry no tag. What has just gone is still in it."""
    found = _ask(client, [(kind, "tag-key", tag_keys(name)) for kind in KINDS if kind != Kind.RULE])
    found |= _ask(client, _by_id(set(noted) - found.keys()))
    concerned = [r for r in found.values() if name in clusters_named(r) or r.id in noted]
    groups = {r.id for r in concerned if r.kind == Kind.GROUP}
    if groups or any(":loadbalancer/net/" in r.id for r in concerned):
        users = _ask(client, [*_split(Kind.INTERFACE, "group-id", groups), (Kind.RULE, "", [])])
        users = {
            id: user for id, user in users.items() if groups.intersection(user.uses) or user.name.startswith(NLB_RULE)
        }
        found |= users
        concerned += users.values()
    # An address is attached to an interface, and that to an instance.
    for _ in range(2):
        holders = {id for r in concerned for id in r.attached_to}
        found |= _ask(client, _by_id(holders - found.keys()))
        concerned = [found[id] for id in holders if id in found]
    arns = {id.partition(":loadbalancer/")[2]: id for id in found if ":loadbalancer/" in id}
    for group in [r for r in found.values() if r.kind == Kind.TARGET_GROUP]:
        for balancer in (found[id] for id in group.attached_to if id in found):
            if others := clusters_named(group) - clusters_named(balancer) - {name}:
                found[balancer.id] = replace(balancer, shared_with=min(others))
    return {id: _placed(resource, found, arns) for id, resource in found.items()}


def _placed(resource: Resource, found: Inventory, arns: dict[str, str]) -> Resource:
    if not resource.attached_to:
        return resource
    holders = tuple(arns.get(id, id) for id in resource.attached_to)
    vpcs = (found[id].vpc for id in holders if id in found)
    return replace(resource, attached_to=holders, vpc=resource.vpc or next(vpcs, None))


def _by_id(ids: set[str]) -> Iterator[Query]:
    """As filters: a list of ids fails as a whole when one of them is gone."""
    for prefix, (kind, name) in ID_FILTERS.items():
        yield from _split(kind, name, {id for id in ids if id.startswith(prefix)})


def _split(kind: Kind, name: str, values: set[str]) -> Iterator[Query]:
    ordered = sorted(values)
    for start in range(0, len(ordered), VALUES_PER_FILTER):
        yield kind, name, ordered[start : start + VALUES_PER_FILTER]


def _ask(client: Client, queries: Iterable[Query]) -> Inventory:
    def run(query: Query) -> list[Resource]:
        kind, name, values = query
        return list(KINDS[kind].find(client, [{"Name": name, "Values": values}]))

    with ThreadPoolExecutor(8) as pool:
        return {resource.id: resource for resources in pool.map(run, queries) for resource in resources}
