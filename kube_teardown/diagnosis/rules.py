"""Each cause is one small rule. The first that answers wins, so the more specific ones come first."""

import shlex
from collections.abc import Callable

from kube_teardown.controllers import CSI, UNKNOWN, LoadBalancerController, is_losing_load_balancer, owner_of
from kube_teardown.diagnosis import denials, routes, webhooks
from kube_teardown.diagnosis.case import Case, Cause, quote, since
from kube_teardown.kube.core import (
    ATTACHMENTS,
    GATEWAYS,
    INGRESS_CLASSES,
    INGRESSES,
    NODES,
    PODS,
    SNAPSHOTS,
    Claim,
    Exposed,
    Node,
    Pod,
    Volume,
    uses_claims,
)
from kube_teardown.kube.objects import Object
from kube_teardown.kube.openshift import REGISTRY_FINALIZER, REGISTRY_NAMESPACE, RegistryConfig
from kube_teardown.targets import signs


def claim_in_use(case: Case) -> Cause | None:
    if not isinstance(claim := case.obj, Claim) or not claim.terminating:
        return None
    pods = case.view.list(case.api, PODS, claim.namespace, where=uses_claims)
    if not (pod := next((pod for pod in pods if pod.spec.node_name and claim.name in pod.claims), None)):
        return None
    root = cause_of(case.about(pod)) or Cause("it has not been deleted yet")
    return Cause(f"it is used by {pod}, where {root.reason}", root.remedy)


def claim_under_snapshot(case: Case) -> Cause | None:
    if not isinstance(claim := case.obj, Claim) or not claim.terminating:
        return None
    for snapshot in case.look(SNAPSHOTS, claim.namespace):
        if snapshot.spec.source.persistent_volume_claim_name == claim.name and not snapshot.status.ready_to_use:
            error = f": {quote(snapshot.status.error.message)}" if snapshot.status.error else ""
            remedy = f"If you do not need that snapshot: {case.kubectl('delete', on=snapshot)}"
            return Cause(f"it is the source of {snapshot}, which is not ready{error}", remedy)
    return None


def pod_on_lost_node(case: Case) -> Cause | None:
    if not isinstance(pod := case.obj, Pod) or not pod.terminating or not pod.spec.node_name:
        return None
    node = case.view.get(case.api, NODES, pod.spec.node_name)
    if node and node.status.ready:
        return None
    state = f"NotReady{since(node.status.condition('Ready').last_transition_time)}" if node else "gone"
    remedy = f"If that machine is really off: {case.kubectl('delete', '--force')}"
    return Cause(f"it is terminating on Node {pod.spec.node_name} ({state})", remedy)


def pod_shutting_down(case: Case) -> Cause | None:
    if not isinstance(pod := case.obj, Pod) or not pod.terminating or pod.finalizers:
        return None
    reason = f"the kubelet on Node {pod.spec.node_name} has not finished stopping it"
    reason += denials.in_doubt(case) + case.reported()
    return Cause(reason, f"It has its grace period. After that: {case.kubectl('describe')}")


def volume_attached(case: Case) -> Cause | None:
    if not isinstance(volume := case.obj, Volume):
        return None
    for attachment in case.look(ATTACHMENTS):
        if attachment.spec.source.persistent_volume_name == volume.name:
            failure = attachment.status.detach_error
            error = f": {quote(failure.message)}" if failure else ""
            reason = f"it is still attached to Node {attachment.spec.node_name} by {attachment}{error}"
            return Cause(reason, f"Let the driver detach it; see: {case.kubectl('describe', on=attachment)}")
    return None


def volume_never_claimed(case: Case) -> Cause | None:
    if not isinstance(volume := case.obj, Volume) or volume.claim_uid or volume.terminating:
        return None
    return Cause("no claim holds it, so its driver will never release it", _retain(case))


def volume_not_reclaimed(case: Case) -> Cause | None:
    if not isinstance(volume := case.obj, Volume) or volume.status.phase not in ("Released", "Failed"):
        return None
    controller = case.controller(CSI) if volume.spec.csi else Cause("")
    message = f": {quote(volume.status.message)}" if volume.status.message else ""
    reason = f"it is {volume.status.phase}{message}, and waits for {volume.provisioner} to delete its disk"
    finalizer = next((name for name in volume.finalizers if owner_of(name) is CSI), None)
    reason += f"; that is the work of {CSI.name}{controller.reason}" if volume.spec.csi else ""
    remedies = controller.remedy, _retain(case), _way_out(finalizer) if finalizer else ""
    return Cause(reason + denials.in_doubt(case) + case.reported(), "\n".join(filter(None, remedies)))


def ingress_without_class(case: Case) -> Cause | None:
    ingress = case.obj
    if not isinstance(ingress, Exposed) or ingress.type is not INGRESSES or not _is_held(ingress):
        return None
    if not (name := ingress.spec.ingress_class_name) or case.view.get(case.api, INGRESS_CLASSES, name):
        return None
    owners = (owner for owner in map(owner_of, ingress.finalizers) if isinstance(owner, LoadBalancerController))
    owner = next(owners, None)
    whose = f", with the controller {owner.ingress_controller}" if owner and owner.ingress_controller else ""
    # With other parameters, the controller could replace the load balancer of a kept Ingress of that class.
    remedy = f"Create that IngressClass again as it was{whose}."
    # This annotation takes the place of the class.
    hooks = () if "kubernetes.io/ingress.class" in ingress.annotations else webhooks.on_the_way(case)
    if owner and any(hook.name == owner.ingress_webhook for _, hook, _ in hooks):
        rejects = f"the webhook {owner.ingress_webhook} rejects every update, and no finalizer can come off"
        return Cause(f"its IngressClass {name} is gone, so {rejects}", remedy)
    held = held_by(case, list(ingress.finalizers))
    return Cause(f"its IngressClass {name} is gone, and {held.reason}", f"{remedy}\n{held.remedy}")


def gateway_with_routes(case: Case) -> Cause | None:
    if case.obj.type is not GATEWAYS or not _is_held(case.obj) or not (hint := routes.of_gateway(case)):
        return None
    held = held_by(case, list(case.obj.finalizers))
    return Cause(f"{held.reason}; {hint.reason}", f"{hint.remedy}\n{held.remedy}")


def former_load_balancer(case: Case) -> Cause | None:
    if not is_losing_load_balancer(service := case.obj) or service.terminating:
        return None
    held = [name for name in service.finalizers if isinstance(owner_of(name), LoadBalancerController)]
    return held_by(case, held) if held else None


def node_left_over(case: Case) -> Cause | None:
    if not isinstance(node := case.obj, Node) or node.terminating:
        return None
    if node.status.ready:
        return Cause("its machine is gone, but it is still Ready", f"Check its instance: {node.spec.provider_id}")
    return Cause("its machine is gone, but nobody has deleted it", f"If it is really off: {case.kubectl('delete')}")


def registry_not_removed(case: Case) -> Cause | None:
    if (
        not isinstance(case.obj, RegistryConfig)
        or not case.obj.terminating
        or REGISTRY_FINALIZER not in case.obj.finalizers
    ):
        return None
    held = held_by(case, sorted(case.obj.finalizers, key=lambda name: name != REGISTRY_FINALIZER))
    logs = f"{case.api.kubectl} -n {REGISTRY_NAMESPACE} logs deployment/cluster-image-registry-operator"
    reason = f"{held.reason}; if it fails to remove the storage, it only logs that"
    return Cause(reason, f"See its log: {logs}\n{_way_out(REGISTRY_FINALIZER)}")


def finalizer_remains(case: Case) -> Cause | None:
    return held_by(case, list(case.obj.finalizers)) if _is_held(case.obj) else None


def held_by(case: Case, finalizers: list[str]) -> Cause:
    first, *others = finalizers
    owner = owner_of(first)
    controller = case.controller(owner)
    if owner is UNKNOWN:
        whose = "we do not know whose it is: if its controller was uninstalled, nobody will clear it"
    else:
        whose = f"it belongs to {owner.name}{controller.reason}"
    also = f" (and {', '.join(others)})" if others else ""
    reason = f"finalizer {first} remains{also}; {whose}{denials.in_doubt(case)}{case.reported()}"
    return Cause(reason, f"{controller.remedy or 'See: ' + case.kubectl('describe')}\n{_way_out(first)}")


def made_again(case: Case) -> Cause:
    manager = case.manager()
    remedy = f"Suspend {manager}, and run again."
    # A StatefulSet's claims name no owner, and their field manager is the controller manager.
    pods = case.view.list(case.api, PODS, case.obj.namespace, where=uses_claims) if isinstance(case.obj, Claim) else []
    for owner in (ref for pod in pods if case.obj.name in pod.claims for ref in pod.metadata.owner_references):
        if owner.kind == "StatefulSet":
            manager = f"StatefulSet {case.obj.namespace}/{owner.name}"
            scale = shlex.join(("-n", case.obj.namespace, "scale", "statefulset", owner.name, "--replicas=0"))
            remedy = f"Stop it, and run again: {case.api.kubectl} {scale}"
    return Cause(f"{manager} keeps making it again, and no fence stops that", remedy)


def _is_held(obj: Object) -> bool:
    return obj.terminating and bool(obj.finalizers)


def _retain(case: Case) -> str:
    """The volume must stay: it is what tells a later run that its disk is kept."""
    return f"To keep its disk and go on: {case.kubectl('patch', '-p', signs.RETAIN_AND_KEEP)}"


def _way_out(finalizer: str) -> str:
    flag = shlex.join(("--remove-finalizer", finalizer))
    return f"To give up on it, which may leave {owner_of(finalizer).guards}, run again with: {flag}"


RULES: tuple[Callable[[Case], Cause | None], ...] = (
    claim_in_use,
    claim_under_snapshot,
    pod_on_lost_node,
    volume_attached,
    volume_never_claimed,
    webhooks.dead_webhook,
    denials.refused_request,
    pod_shutting_down,
    volume_not_reclaimed,
    ingress_without_class,
    gateway_with_routes,
    former_load_balancer,
    node_left_over,
    registry_not_removed,
    finalizer_remains,
)


def cause_of(case: Case) -> Cause | None:
    return next(filter(None, (rule(case) for rule in RULES)), None)
