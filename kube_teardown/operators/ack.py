"""AWS Controllers for Kubernetes: one controller and one API group for each AWS service."""

import re

from kube_teardown.controllers import Controller
from kube_teardown.kube.objects import Object
from kube_teardown.operators import specs
from kube_teardown.operators.operator import (
    ADOPTED,
    CONTAINER,
    NO_FINALIZER,
    NODE_POOL,
    External,
    Operator,
    Surroundings,
    text,
)

PREFIX = "services.k8s.aws/"
POLICY = PREFIX + "deletion-policy"
FLAG = "--deletion-policy"
FINALIZERS = r"finalizers\.[-\w]+\.services\.k8s\.aws(/.*)?"

_SPARED = {
    ("eks", "Nodegroup"): NODE_POOL,
    ("eks", "FargateProfile"): NODE_POOL,
    ("organizations", "Account"): CONTAINER,
    ("organizations", "OrganizationalUnit"): CONTAINER,
}


class Ack(Operator):
    name = "AWS Controllers for Kubernetes"
    resources = r"[^.]+\.[^.]+\.services\.k8s\.aws"
    leaving = f"{POLICY}=retain"

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        arn = text(obj, "status.ackResourceMetadata.arn")
        is_held = any(re.fullmatch(FINALIZERS, name) for name in obj.finalizers)
        if not is_held and (obj.terminating or not arn):
            return None
        service = obj.type.group.partition(".")[0]
        id = arn or text(obj, "status.id", f"status.{obj.type.name[:1].lower()}{obj.type.name[1:]}ID", "spec.name")
        external = External(obj, self, id, is_cluster=(service, obj.type.name) == ("eks", "Cluster"))
        if not is_held:
            external.retained = NO_FINALIZER
        elif _is_true(obj, "read-only"):  # Not `retained`: with its feature gate off, the controller deletes.
            external.spared = f"it has {PREFIX}read-only"
        elif not (policy := _policy(obj, service, around)):
            external.doubt = f"whether ACK's {service} controller has {FLAG}=retain, and so left what it owned"
        elif policy[0] != "delete":
            external.retained = f"{policy[1]} is {policy[0]}"
        if not (external.retained or external.spared):
            was_adopted = _is_true(obj, "adopted") or PREFIX + "adoption-policy" in obj.annotations
            external.spared = ADOPTED if was_adopted else _SPARED.get((service, obj.type.name), "")
            external.obstacle = specs.protection(obj)
        return external


def _is_true(obj: Object, name: str) -> bool:
    return obj.annotations.get(PREFIX + name, "").lower() == "true"


def _policy(obj: Object, service: str, around: Surroundings) -> tuple[str, str] | None:
    """The deletion policy and where it is set. None if it is up to a controller whose flags we cannot see."""
    if (policy := obj.annotations.get(POLICY)) is not None:
        return policy, f"its annotation {POLICY}"
    if policy := around.of_namespace(obj, f"{service}.{POLICY}"):
        return policy, f"its namespace's annotation {service}.{POLICY}"
    ours = (each for each in around.containers(FLAG) if re.search(rf"\b{service}-controller\b", each.image))
    policies = {each.flag(FLAG)[-1] or "delete" for each in ours}
    if "retain" in policies or policies == {"delete"}:
        return max(policies), f"its controller's {FLAG}"
    return None


OPERATOR = Ack()
CONTROLLERS = (Controller(FINALIZERS, "its service's ACK controller", "its resource in AWS", r"aws-controllers-k8s"),)
