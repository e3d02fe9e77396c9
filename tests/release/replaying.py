"""Puts a state that the release left into the sandbox, with the sandbox's ids in place of the captured ones."""

from kube_teardown.sandbox.objects import key_of
from kube_teardown.sandbox.planes.plane import kind_of
from tests.release import fixtures, furnishing
from tests.support.machines import with_cluster_api


def cluster_for(sandbox, name, **changes):
    """An empty cluster of the type that the state was captured on."""
    captured = fixtures.stored(name)
    cluster = sandbox.cluster(**captured["cluster"] | changes)
    if captured["target"].startswith("cluster-api/"):
        cluster.target = with_cluster_api(cluster).target
    return cluster


def restore_record(cluster, name, ids=None):
    """Stores the record alone. Returns the fixture, with the ids that were stored."""
    state = fixtures.stored(name, furnishing.ids_of(cluster) | (ids or {}))
    if record := state.get("record"):
        plane, kind, key = _place_of(cluster, record)
        was_deleted = record["metadata"].pop("deletionTimestamp", None)
        if made := plane.get(kind, key):
            record["metadata"]["resourceVersion"] = made["metadata"]["resourceVersion"]
            plane.request("PUT", plane.path(kind, key), body=record)
        else:
            plane.create(record)
        if was_deleted:
            plane.delete(kind, key)
    return state


def remove_record(cluster, state):
    plane, kind, key = _place_of(cluster, state["record"])
    plane.delete(kind, key)
    plane.patch(kind, key, {"metadata": {"finalizers": None}})


def _place_of(cluster, record):
    return cluster.workload if record["kind"] == "ConfigMap" else cluster.management, kind_of(record), key_of(record)


def restore_all(cluster, name):
    """Stores the record and the fence, and repeats the release's other writes, in a furnished cluster."""
    volume = furnishing.volume_of(cluster)
    state = restore_record(cluster, name)
    for part in state["fence"]:
        cluster.workload.apply(part)
    for patch in state.get("volume_patches", ()):
        cluster.workload.patch("PersistentVolume", key_of(volume), patch)
    for kind, key in map(str.split, state.get("deleted", ())):
        cluster.stick(key)
        cluster.workload.delete(kind, key)
    return state


def unblock(cluster):
    for key in list(cluster.site.stuck):
        cluster.unstick(key)
