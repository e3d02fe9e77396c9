"""What the product promises for a cluster, worked out from its raw objects."""

import re

from kube_teardown.sandbox.objects import dig, key_of, uid_of
from tests.support.referee.census import (
    CLAIM,
    MACHINERY,
    VOLUME,
    WORKLOADS,
    addresses_of,
    disk_of,
    has_sign,
    is_balancer,
    is_going,
    is_reclaimed,
    owners_of,
    title_of,
)

GROUP = "alb.ingress.kubernetes.io/group.name"


def must_stay(census, options):
    """Why each object (by UID) and cloud resource (by id) has to outlast the teardown."""
    kept = {}
    due = list(_chosen(census, options))
    while due:
        found, why = due.pop()
        if uid_of(found) not in kept and not is_going(found):
            kept[uid_of(found)] = why
            kept |= dict.fromkeys(census.behind(found), f"it is behind {title_of(found)}: {why}")
            due += [(other, f"it is tied to {title_of(found)}: {why}") for other in _tied_to(census, found)]
    for volume in census.all(VOLUME):
        if not is_reclaimed(volume):
            kept = dict.fromkeys(census.behind(volume), f"{title_of(volume)} is Retain or static") | kept
    return kept


def may_stay(census, options):
    """All that a generous reading keeps. The rest is ordinary, and has to go."""
    due = [found for found, _ in _chosen(census, options)]
    due += [found for found in census.objects.values() if has_sign(found, "keep")]
    spared = set()
    while due:
        found = due.pop()
        if uid_of(found) not in spared:
            spared |= {uid_of(found), *census.behind(found)}
            due += [*_tied_to(census, found), *_reach(census, found), *_makers(census, found)]
    retained = {disk_of(volume) for volume in census.all(VOLUME) if not is_reclaimed(volume)}
    return spared | retained | {uid_of(volume) for volume in census.all(VOLUME) if disk_of(volume) in retained}


def must_go(census):
    """Unless it may stay."""
    objects = [found for found in census.objects.values() if _is_resource(found) or found["kind"] == "Config"]
    ids = {id for found in objects for id in census.behind(found)}
    ids |= {uid_of(found) for found in objects if found["kind"] != "Config"}
    return ids | {uid_of(request) for request in census.all("CredentialsRequest")}


def vetoes(census, nodes_go):
    """Each sign that is a ground to refuse, with whether it leaves the product no choice."""
    for record in census.records:
        if has_sign(record, "protect") or has_sign(record, "keep"):
            yield title_of(record), True
    has_work = not nodes_go or any(not is_going(machine) for machine in census.all("Machine"))
    for found in census.objects.values():
        is_machinery = found["kind"] in MACHINERY
        cannot_be_kept = is_machinery or title_of(found) == "Namespace kube-system"
        if has_sign(found, "protect") or (cannot_be_kept and has_sign(found, "keep")):
            is_in_time = has_work and not is_going(found) and not _loses_its_machine(census, found)
            yield title_of(found), is_in_time and (nodes_go or not is_machinery)


def _chosen(census, options):
    for found in census.objects.values():
        if has_sign(found, "keep") and not is_going(found) and found["kind"] not in MACHINERY:
            if title_of(found) == "Namespace kube-system":
                continue
            if found["kind"] != "Pod":
                yield found, "it has the sign"
            why = f"{title_of(found)} has the sign"
            yield from ((other, why) for other in _reach(census, found) if _is_resource(other))
        if found["kind"] == "VolumeSnapshot":
            yield found, "it is a snapshot"
        if options.get("keep_volumes") and found["kind"] in (CLAIM, VOLUME):
            yield found, "--keep-volumes"
        if options.get("keep_load_balancers") and is_balancer(found):
            yield found, "--keep-load-balancers"


def _is_resource(found):
    return is_balancer(found) or found["kind"] in (CLAIM, VOLUME)


def _reach(census, top):
    """What it holds, uses or owns, also through what it owns."""
    family, due = {}, [top]
    while due:
        if uid_of(found := due.pop()) not in family:
            family[uid_of(found)] = found
            due += census.dependents(found)
    used = [claim for found in family.values() for claim in _claims_used(census, found)]
    return [*family.values(), *used, *(found for found in census.objects.values() if _holds(top, found))]


def _holds(holder, found):
    name = holder["metadata"]["name"]
    match holder["kind"]:
        case "Namespace":
            return found["metadata"].get("namespace") == name
        case "StorageClass":
            return dig(found, "spec", "storageClassName") == name
        case "IngressClass":
            return dig(found, "spec", "ingressClassName") == name
    return False


def _claims_used(census, user):
    if user["kind"] not in ("Pod", *WORKLOADS):
        return []
    spec = dig(user, "spec", "jobTemplate", "spec") or user["spec"]
    volumes = (dig(spec, "template", "spec") or spec).get("volumes", [])
    names = [re.escape(name) for volume in volumes if (name := dig(volume, "persistentVolumeClaim", "claimName"))]
    name, namespace = user["metadata"]["name"], user["metadata"]["namespace"]
    names += [rf"{template['metadata']['name']}-{name}-\d+" for template in spec.get("volumeClaimTemplates", [])]
    return [claim for claim in census.all(CLAIM) if re.fullmatch(f"{namespace}/({'|'.join(names)})", key_of(claim))]


def _tied_to(census, found):
    if found["kind"] == CLAIM:
        return census.named(VOLUME, found["spec"].get("volumeName"))
    if found["kind"] == VOLUME:
        claim = census.objects.get(dig(found, "spec", "claimRef", "uid"))
        return [*filter(None, [claim]), *(other for other in census.all(VOLUME) if disk_of(other) == disk_of(found))]
    if found["kind"] == "Config":
        return census.named(CLAIM, f"openshift-image-registry/{dig(found, 'spec', 'storage', 'pvc', 'claim')}")
    if is_balancer(found):
        return [other for other in census.objects.values() if is_balancer(other) and _shares(found) & _shares(other)]
    return []


def _shares(balancer):
    group = dig(balancer, "metadata", "annotations", GROUP)
    return addresses_of(balancer) | ({f"group {group}"} if group else set())


def _makers(census, found):
    """A Gateway or Ingress that owns a Service may be served by it, and so be kept with it."""
    owners = (census.objects[uid] for uid in owners_of(found) if uid in census.objects)
    return [owner for owner in owners if found["kind"] == "Service" and owner["kind"] in ("Gateway", "Ingress")]


def _loses_its_machine(census, found):
    machines = (machine for machine in census.all("Machine") if is_going(machine))
    return any(dig(machine, "status", "nodeRef", "uid") == uid_of(found) for machine in machines)
