"""What every machine controller does with Nodes: registers them, and drains them."""

from contextlib import suppress

from kube_teardown.kube.errors import BudgetError, NotFoundError, UnavailableError
from kube_teardown.sandbox.objects import Object, is_deleting, key_of, new, now
from kube_teardown.sandbox.plane import Plane


def node_status(ready: bool) -> Object:
    status, reason = ("True", "KubeletReady") if ready else ("Unknown", "NodeStatusUnknown")
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return {"conditions": [{"type": "Ready", "status": status, "reason": reason, **times}]}


def new_node(name: str, provider_id: str = "", labels: dict[str, str] | None = None) -> Object:
    metadata = {"labels": {"kubernetes.io/hostname": name[:63], **(labels or {})}}
    return new("v1", "Node", name, metadata, spec={"providerID": provider_id}, status=node_status(True))


def drain(plane: Plane, node: Object) -> bool:
    """One attempt. True once no pod is left that a drain would wait for."""
    if not node["spec"].get("unschedulable"):
        plane.patch("Node", key_of(node), {"spec": {"unschedulable": True}})
    pods = [pod for pod in plane.list("Pod", fields=f"spec.nodeName={key_of(node)}") if _is_evictable(pod)]
    for pod in pods:
        if not is_deleting(pod):
            with suppress(BudgetError, NotFoundError, UnavailableError):
                eviction = new("policy/v1", "Eviction", key_of(pod))
                plane.request("POST", plane.path("Pod", key_of(pod), "eviction"), body=eviction)
    return not pods


def _is_evictable(pod: Object) -> bool:
    metadata = pod["metadata"]
    is_daemon = any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", []))
    return not is_daemon and "kubernetes.io/config.mirror" not in metadata.get("annotations", {})
