"""Short questions about what a run did, asked of the API servers."""

from kube_teardown.sandbox.objects import dig, is_deleting


def writes(sandbox, leases=True):
    """The product's writes, from the audit logs."""
    return [r for r in sandbox.audit("teardown") if r.is_write and (leases or r.resource != "leases")]


def deleted(sandbox, resource):
    return [r.name for r in writes(sandbox) if (r.verb, r.resource) == ("delete", resource)]


def disk_of(cluster, claim):
    volume = cluster.workload.get("PersistentVolumeClaim", claim)["spec"]["volumeName"]
    return cluster.workload.get("PersistentVolume", volume)["spec"]["csi"]["volumeHandle"]


def left(cluster, kind=None):
    return sorted(id for each, id in cluster.cloud.inventory() if kind in (None, each))


def finalizers(cluster):
    """Without their prefix."""
    return [name.partition("/")[2] for name in dig(cluster.record(), "metadata", "finalizers") or []]


def machines_untouched(cluster):
    return bool(cluster.machines()) and not any(map(is_deleting, cluster.machines()))


def blocker(result):
    """The one blocker, with its reason and remedy as one text."""
    (found,) = (blocker for step in result.report["steps"] for blocker in step["blockers"])
    return f"{found['reason']}\n{found['remedy']}"


def annotate(plane, kind, key, **annotations):
    marks = {f"kube-teardown.dev/{name}": value for name, value in annotations.items()}
    plane.patch(kind, key, {"metadata": {"annotations": marks}})
