"""The order of a teardown, judged by what the API servers' watches saw, never by what the product said."""

from kube_teardown.sandbox.objects import dig

_LOAD_BALANCERS, _VOLUMES, _REGISTRY, _REQUESTS = (
    "load-balancers",
    "volumes",
    "image-registry",
    "credentials-requests",
)
_FIRST_THREE = {_LOAD_BALANCERS, _VOLUMES, _REGISTRY}
_MACHINE_KINDS = ("MachineDeployment", "MachinePool", "MachineSet", "Machine", "NodePool", "NodeClaim")
_MUST_BE_GONE_BEFORE = {
    "CredentialsRequest": _FIRST_THREE,
    **dict.fromkeys(_MACHINE_KINDS, _FIRST_THREE | {_REQUESTS}),
}
_CREDENTIALS_FINALIZERS = ("/credentials", "/cleanup-credentials-secrets")


def assert_order(cluster, kept=()):
    """`kept` names what may stay: steps ("volumes", "load-balancers") or objects ("Service shop/web")."""
    history = sorted(cluster.sandbox.history(), key=lambda change: change.revision)
    assert history, "the servers saw nothing happen"
    kept = {kept} if isinstance(kept, str) else set(kept)
    ours = [
        change
        for change in cluster.sandbox.history()
        if change.plane == cluster.workload.name
        or (change.plane == cluster.management.name and change.kind in _MACHINE_KINDS)
    ]
    violations = [
        *_in_workload(ours, kept),
        *_in_management([change for change in history if change.plane == cluster.management.name], cluster),
    ]
    assert not violations, "\n".join(violations[:20])


def assert_before(sandbox, first, then, until="gone"):
    """All whose subject begins as `first` were gone (or only deleted) before any that begins as `then` was deleted."""
    changes = list(_deletions(sandbox.history()))
    earlier = [
        index
        for index, (change, is_deletion) in enumerate(changes)
        if change.subject.startswith(first) and (change.event == "gone" if until == "gone" else is_deletion)
    ]
    later = [
        index for index, (change, is_deletion) in enumerate(changes) if is_deletion and change.subject.startswith(then)
    ]
    for each in [first] if isinstance(first, str) else first:
        assert any(changes[index][0].subject.startswith(each) for index in earlier), f"no {each} went"
    assert later, f"no {then} was deleted"
    assert max(earlier) < min(later), f"{changes[min(later)][0].subject} went before {changes[max(earlier)][0].subject}"


def _deletions(changes):
    """Each change, and whether it is the first sign that its object was deleted."""
    seen = set()
    for change in changes:
        is_first = change.event in ("deleting", "gone") and change.uid not in seen
        if is_first:
            seen.add(change.uid)
        yield change, is_first


def _in_workload(changes, kept):
    remaining = {}
    for change, is_deletion in _deletions(changes):
        step = None if change.event == "gone" else _step_that_removes(change)
        if step and not kept & {step, change.subject}:
            remaining[change.uid] = step, change.subject
        else:
            remaining.pop(change.uid, None)
        if is_deletion and (earlier := _MUST_BE_GONE_BEFORE.get(change.kind)):
            left = sorted(subject for step, subject in remaining.values() if step in earlier)
            if left:
                yield f"{change.subject} was deleted while these remained: {', '.join(left[:10])}"


def _step_that_removes(change):
    found = change.object
    match change.kind:
        case "Service":
            is_held = "service.kubernetes.io/load-balancer-cleanup" in change.finalizers
            return _LOAD_BALANCERS if is_held or found["spec"]["type"] == "LoadBalancer" else None
        case "Ingress" | "Gateway":
            return _LOAD_BALANCERS
        case "PersistentVolumeClaim":
            return _VOLUMES
        case "PersistentVolume":
            is_dynamic = dig(found, "metadata", "annotations", "pv.kubernetes.io/provisioned-by")
            return _VOLUMES if is_dynamic and found["spec"]["persistentVolumeReclaimPolicy"] == "Delete" else None
        case "Config":
            is_emptied = found["spec"].get("managementState") == "Removed" and not dig(found, "status", "storage")
            return None if is_emptied else _REGISTRY
        case "CredentialsRequest":
            return _REQUESTS
    return None


def _in_management(changes, cluster):
    home, finalizers = cluster.home, ()
    for change, is_deletion in _deletions(changes):
        if (change.kind, change.key) == (home.kind.partition(".")[0], home.key):
            finalizers = change.finalizers
        elif is_deletion and (change.kind, change.key) == ("Secret", home.credentials_key):
            others = [name for name in finalizers if not name.endswith(_CREDENTIALS_FINALIZERS)]
            if others:
                yield f"{change.subject} was deleted while the record had {', '.join(others)}"
