"""What every machine controller does with Nodes: registers them, and drains them."""

from collections.abc import Iterable
from contextlib import suppress

from kube_teardown.kube.errors import BudgetError, NotFoundError, UnavailableError
from kube_teardown.sandbox.objects import Object, is_deleting, key_of, new, now
from kube_teardown.sandbox.planes.plane import Plane


def node_status(ready: bool) -> Object:
    status, reason = ("True", "KubeletReady") if ready else ("Unknown", "NodeStatusUnknown")
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return {"conditions": [{"type": "Ready", "status": status, "reason": reason, **times}]}


def new_node(name: str, provider_id: str = "", labels: dict[str, str] | None = None) -> Object:
    metadata = {"labels": {"kubernetes.io/hostname": name[:63], **(labels or {})}}
    return new("v1", "Node", name, metadata, spec={"providerID": provider_id}, status=node_status(True))


def drain(plane: Plane, node: Object) -> bool:
    """Tries once to drain the Node. True once no pod is left that a drain would wait for."""
    pods = cordon(plane, node)
    evict(plane, pods)
    return not pods


def cordon(plane: Plane, node: Object) -> list[Object]:
    """Returns the pods that kubectl's drain would evict."""
    if not node["spec"].get("unschedulable"):
        plane.patch("Node", key_of(node), {"spec": {"unschedulable": True}})
    return [pod for pod in pods_on(plane, node) if _is_evictable(pod)]


def pods_on(plane: Plane, node: Object) -> list[Object]:
    return plane.list("Pod", fields=f"spec.nodeName={key_of(node)}")


def evict(plane: Plane, pods: Iterable[Object]) -> None:
    for pod in pods:
        if not is_deleting(pod):
            with suppress(BudgetError, NotFoundError, UnavailableError):
                eviction = new("policy/v1", "Eviction", key_of(pod))
                plane.request("POST", plane.path("Pod", key_of(pod), "eviction"), body=eviction)


def has_attachments(plane: Plane, node: Object) -> bool:
    return any(each["spec"]["nodeName"] == key_of(node) for each in plane.list("VolumeAttachment"))


def tolerates(pod: Object, taint: Object) -> bool:
    return any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in pod["spec"].get("tolerations", ())
    )


def _is_evictable(pod: Object) -> bool:
    metadata = pod["metadata"]
    is_daemon = any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", []))
    return not is_daemon and "kubernetes.io/config.mirror" not in metadata.get("annotations", {})
