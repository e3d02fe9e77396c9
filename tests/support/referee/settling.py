"""Waiting until the garbage collector and the other controllers have done all that a run set off."""

import time
import uuid

from kube_teardown.sandbox.objects import dig, finalizers_of, is_deleting, key_of, new, uid_of
from kube_teardown.sandbox.waiting import until
from tests.support.referee.census import CLAIM, OPERATED, VOLUME, Census, is_balancer, is_reclaimed, owners_of, title_of


def settled(cluster, operators=None, seconds=60):
    """A census in which no controller owes anything, and which a round of the collector did not change."""
    deadline, before = time.monotonic() + seconds, None
    while True:
        census = Census.of(cluster, operators)
        _drop_pods_without_a_node(cluster.workload, census)
        owed = [title_of(found) for found in census.objects.values() if _is_pending(cluster, census, found)]
        if not owed and _state(census) == before:
            return census.with_addresses(cluster.cloud)
        assert time.monotonic() < deadline, f"the cluster does not settle: {owed}"
        before = _state(census)
        _collect_a_canary(cluster.workload)


def _state(census):
    return {uid: found["metadata"]["resourceVersion"] for uid, found in census.objects.items()}, census.cloud


def _collect_a_canary(plane):
    key = f"default/canary-{uuid.uuid4().hex}"
    nobody = {"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": str(uuid.uuid4())}
    plane.create(new("v1", "ConfigMap", key, {"ownerReferences": [nobody]}))
    until(lambda: not plane.get("ConfigMap", key), "the garbage collector")


def _drop_pods_without_a_node(plane, census):
    """Kubernetes does this after a minute, and what those pods own goes then."""
    for pod in census.all("Pod"):
        if (node := pod["spec"].get("nodeName")) and not census.named("Node", node):
            plane.delete("Pod", key_of(pod), grace_seconds=0)


def _is_pending(cluster, census, found):
    # The canary shows only that the collector runs. It hears of each kind by a watch of its own.
    if not is_deleting(found) and any(uid not in census.objects for uid in owners_of(found)):
        return True
    if is_deleting(found) and {"orphan", "foregroundDeletion"} & set(finalizers_of(found)):
        return True
    if found["kind"] == VOLUME:
        return _volume_is_pending(cluster, census, found)
    if found["kind"] == "Config":
        is_stale = dig(found, "status", "observedGeneration") != found["metadata"]["generation"]
        is_served = is_deleting(found) or (is_stale and found["spec"]["managementState"] != "Unmanaged")
        return is_served and _works(cluster, "registry", "cluster")
    return is_deleting(found) and _can_finish(cluster, census, found)


def _volume_is_pending(cluster, census, volume):
    claim, phase = volume["spec"].get("claimRef", {}), volume["status"]["phase"]
    if phase == "Bound":
        return claim["uid"] not in census.objects
    if phase == "Released" and is_reclaimed(volume):
        return _works(cluster, "csi", f"{claim['namespace']}/{claim['name']}")
    return "kubernetes.io/pv-protection" in finalizers_of(volume) and is_deleting(volume)


def _can_finish(cluster, census, found):
    if found["kind"] == CLAIM:
        return not any(_mounts(pod, found) for pod in census.all("Pod"))
    if found["kind"] in OPERATED:
        return bool(cluster.site.ready_nodes) and key_of(found) not in cluster.site.stuck
    stand_ins = {"Pod": "kubelet", "Machine": "machines", "CredentialsRequest": "credentials"}
    stand_in = "load-balancer" if is_balancer(found) else stand_ins.get(found["kind"])
    return bool(stand_in) and _works(cluster, stand_in, None if found["kind"] == "Pod" else key_of(found))


def _mounts(pod, claim):
    names = [dig(volume, "persistentVolumeClaim", "claimName") for volume in pod["spec"].get("volumes", [])]
    keys = [f"{pod['metadata']['namespace']}/{name}" for name in names]
    return bool(pod["spec"].get("nodeName")) and (key_of(claim) in keys or uid_of(pod) in owners_of(claim))


def _works(cluster, stand_in, key):
    return cluster.stand_ins[stand_in].can_work() and key not in cluster.site.stuck
