"""Short questions about what a run did, asked of the API servers."""

import uuid

from kube_teardown.sandbox.objects import dig, is_deleting, new
from tests.support.waiting import eventually


def writes(sandbox, leases=True):
    """The product's writes, from the audit logs. Dry runs are not among them."""
    requests = (r for r in sandbox.audit("teardown") if r.is_write and not r.dry_run)
    return [r for r in requests if leases or r.resource != "leases"]


def dry_runs(sandbox):
    return [r for r in sandbox.audit("teardown") if r.dry_run]


def deleted(sandbox, resource):
    return [r.name for r in writes(sandbox) if (r.verb, r.resource) == ("delete", resource) and r.code != 409]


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


def rows(report, action=None):
    """The reason for each resource of a report, by its title."""
    return {str(r): r.reason for step in report.steps for r in step.resources if action in (None, r.action)}


def stays(plane, kind, key):
    """Whether it is there and not being deleted, once the garbage collector has caught up."""
    name = f"default/canary-{uuid.uuid4().hex[:8]}"
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": str(uuid.uuid4())}
    plane.create(new("v1", "ConfigMap", name, {"ownerReferences": [owner]}))
    eventually(lambda: not plane.get("ConfigMap", name))
    found = plane.get(kind, key)
    return bool(found) and not is_deleting(found)


def says(lines, *words):
    return any(all(word in line for word in words) for line in lines)
