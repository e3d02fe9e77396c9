"""What the product promises for a cluster, worked out from its raw objects."""

import re
from collections import Counter

from kube_teardown.sandbox.objects import dig, key_of, uid_of
from tests.support.referee import operated
from tests.support.referee.census import (
    CLAIM,
    MACHINERY,
    OPERATED,
    VOLUME,
    WORKLOADS,
    WRAPPERS,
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


def chosen(census, options):
    """Why each object (by UID) and cloud resource (by id) that the user chose to keep has to outlast the teardown."""
    return _with_what_they_need(census, _chosen(census, options))


def perhaps_chosen(census, options):
    """All that a generous reading of the user's signs and options keeps."""
    due = [found for found, _ in _chosen(census, options)]
    due += [found for found in census.objects.values() if has_sign(found, "keep")]
    namespaces = {key_of(found) for found in due if found["kind"] == "Namespace"}
    due += [volume for volume in census.all(VOLUME) if dig(volume, "spec", "claimRef", "namespace") in namespaces]
    return _generously(census, due, lambda found: [*_reach(census, found), *_makers(census, found)])


def never_deleted(census):
    """Why each thing that nobody chose to keep has to stay, whatever the options."""
    due = [(found, "it is a snapshot") for found in census.all("VolumeSnapshot")]
    kept = {}
    for found in census.all(*OPERATED):
        if operated.is_left_by_policy(found):  # The object itself may go.
            kept |= dict.fromkeys(census.behind(found), f"the policy of {title_of(found)} leaves it")
            due += [(other, f"{title_of(found)} needs it") for other in operated.referents(census, found)]
        elif operated.is_not_ours(found):
            due.append((found, "it is adopted, or a container"))
    return _with_what_they_need(census, due) | kept


def unasked_for(census):
    """What has to stay without --delete-external-resources."""
    return _with_what_they_need(census, ((found, "nobody asked for it to go") for found in census.all(*OPERATED)))


def retained(census):
    """Why each disk stays though its claims go."""
    volumes = (volume for volume in census.all(VOLUME) if not is_reclaimed(volume))
    return {id: f"{title_of(volume)} is Retain or static" for volume in volumes for id in census.behind(volume)}


def only_retained(census):
    """The disks that --delete-retained deletes, unless they are kept."""
    volumes = census.all(VOLUME)
    namings = Counter(map(disk_of, volumes))
    own = {disk_of(volume) for volume in volumes if _was_born_retain(census, volume) and namings[disk_of(volume)] == 1}
    return retained(census).keys() & own


def held_by(census, staying):
    """What may be left for the sake of these, which stay: what stands for them, and operators' objects around that.

    A part whose policy leaves its outside thing holds nothing, unless that thing needs another.
    """
    due = [found for found in census.objects.values() if uid_of(found) in staying or census.behind(found) & staying]
    standing = set(map(uid_of, due))
    due = [found for found in due if uid_of(found) in staying or not _may_go_with_its_wrapper(census, found)]
    theirs = [found for found in due if found["kind"] in OPERATED]
    theirs += [above for found in due for above in _operated_above(census, found)]
    return standing | _generously(census, theirs, lambda found: _made_by(census, found))


def _with_what_they_need(census, due):
    kept, due = {}, list(due)
    while due:
        found, why = due.pop()
        if uid_of(found) not in kept and not (is_going(found) or operated.is_forfeit(census, found)):
            kept[uid_of(found)] = why
            kept |= dict.fromkeys(census.behind(found), f"it is behind {title_of(found)}: {why}")
            due += [(other, f"it is tied to {title_of(found)}: {why}") for other in _tied_to(census, found)]
    return kept


def _generously(census, due, further):
    spared, due = set(), list(due)
    while due:
        found = due.pop()
        if uid_of(found) not in spared:
            spared |= {uid_of(found), *census.behind(found)}
            due += [*_tied_to(census, found), *_operated_above(census, found), *further(found)]
    return spared


def _made_by(census, found):
    """A wrapper that stays would make these again."""
    return [each for each in _reach(census, found) if each["kind"] in OPERATED] if found["kind"] in WRAPPERS else []


def _may_go_with_its_wrapper(census, found):
    is_a_part = any(found in operated.parts(census, wrapper) for wrapper in census.all(*WRAPPERS))
    return is_a_part and operated.is_left_by_policy(found) and not operated.referents(census, found)


def _was_born_retain(census, volume):
    """Whether this cluster's provisioner made it, for a class that says Retain. It names a volume for its claim."""
    classes = census.named("StorageClass", volume["spec"].get("storageClassName"))
    is_ours = key_of(volume) == f"pvc-{dig(volume, 'spec', 'claimRef', 'uid')}"
    return is_ours and any(each["reclaimPolicy"] == "Retain" for each in classes)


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
        if options.get("keep_volumes") and found["kind"] in (CLAIM, VOLUME):
            yield found, "--keep-volumes"
        if options.get("keep_load_balancers") and is_balancer(found):
            yield found, "--keep-load-balancers"


def _is_resource(found):
    return is_balancer(found) or found["kind"] in (CLAIM, VOLUME, *OPERATED)


def _reach(census, top):
    """What it holds, uses or owns, also through what it owns."""
    family, due = {}, [top]
    while due:
        if uid_of(found := due.pop()) not in family:
            family[uid_of(found)] = found
            due += [*census.dependents(found), *operated.composites(census, found)]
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
    if found["kind"] in OPERATED:
        return [*operated.parts(census, found), *operated.referents(census, found)]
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


def _operated_above(census, found):
    """The operators' objects that would take it along, through owners of any kind."""
    above, due = {}, [found]
    while due:
        below = due.pop()
        for owner in (*filter(None, map(census.objects.get, owners_of(below))), *operated.claims(census, below)):
            due += [owner] if uid_of(owner) not in above else []
            above[uid_of(owner)] = owner
    return [owner for owner in above.values() if owner["kind"] in OPERATED]


def _loses_its_machine(census, found):
    machines = (machine for machine in census.all("Machine") if is_going(machine))
    return any(dig(machine, "status", "nodeRef", "uid") == uid_of(found) for machine in machines)
