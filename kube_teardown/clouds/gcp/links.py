"""What needs what. The API knows most of it; that a firewall serves a load balancer, only names show."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from kube_teardown.clouds.gcp import kinds, names, paths
from kube_teardown.clouds.gcp.proof import Proof
from kube_teardown.clouds.gcp.resources import Inventory, Resource

Links = Mapping[str, set[str]]
_PROXIES = (kinds.HTTP_PROXY.collection, kinds.HTTPS_PROXY.collection)


def stated(found: Inventory) -> dict[str, set[str]]:
    """By id, what each resource refers to. A forwarding rule refers to its address by the IP."""
    links = {id: set(each.uses) for id, each in found.items()}
    addresses = defaultdict(list)
    for each in found.values():
        if each.kind is kinds.ADDRESS and each.ip:
            addresses[paths.place(each.id), each.ip].append(each)
    for rule in (each for each in found.values() if each.kind is kinds.FORWARDING_RULE):
        near = addresses[paths.place(rule.id), rule.ip]
        links[rule.id] |= {each.id for each in near if each.subnetwork in ("", rule.subnetwork) or not rule.subnetwork}
    return links


def below(id: str, links: Links) -> set[str]:
    """All that it needs, however indirectly."""
    reached, new = set[str](), {id}
    while new := {each for holder in new for each in links.get(holder, ())} - reached:
        reached |= new
    return reached - {id}


def needs(found: Inventory, proofs: Mapping[str, Proof], cluster_ids: set[str]) -> dict[str, set[str]]:
    """By id, all that must outlast each resource. So a shared part stays for a user at any distance."""
    links = stated(found)
    ours: dict[str, list[Resource]] = defaultdict(list)  # By their names, and by what they serve.
    for id, proof in proofs.items():
        if (each := found[id]).kind in (kinds.FIREWALL, kinds.ENDPOINT_GROUP):
            served = (names.OF_GATEWAYS.findall(each.name) or proof.made_for) if each.kind is kinds.FIREWALL else ()
            for key in (each.name, *served):
                ours[key].append(each)
        elif each.kind is kinds.ROUTE:
            for instance in links.keys() & each.instances:
                links[instance].add(id)
    for id, each in found.items():
        keys = _needed_by_name(each, proofs.get(id), cluster_ids)
        links[id] |= {needed.id for key in keys for needed in ours.get(key, ())}
    return {id: below(id, links) for id in found}


def _needed_by_name(resource: Resource, proof: Proof | None, cluster_ids: set[str]) -> Iterator[str]:
    kind, name = resource.kind, resource.name
    if kind is kinds.FORWARDING_RULE:
        is_a_services = not any(paths.collection(id) in _PROXIES for id in resource.uses)
        yield from proof.made_for if proof and is_a_services else ()
        yield from names.OF_GATEWAYS.findall(name)
    elif kind in (kinds.HEALTH_CHECK, kinds.HTTP_HEALTH_CHECK):
        yield from names.firewalls_of(name, kind is kinds.HTTP_HEALTH_CHECK)
        if name.startswith("k8s1-"):  # Its endpoint group is its only proof, and so goes after it.
            yield name
    elif kind is kinds.BACKEND_SERVICE and name.startswith(("k8s-be-", "k8s1-")):
        has_our_id = any(name.endswith(f"--{id}") or name.startswith(f"k8s1-{id[:8]}-") for id in cluster_ids)
        yield from (f"k8s-fw-l7--{id}" for id in cluster_ids if proof or has_our_id)
