"""The AWS Load Balancer Controller's own kinds, and EKS Auto Mode's copy of its binding."""

import re
from collections.abc import Iterator

from kube_teardown.controllers import Controller
from kube_teardown.kube.core import GATEWAYS, INGRESSES, SERVICES
from kube_teardown.kube.objects import Object
from kube_teardown.operators.operator import External, Key, Operator, Surroundings, field, text

_FINALIZERS = r"(elbv2|aga)\.k8s\.aws/resources"
_MADE_FOR = re.compile(r".*\.(k8s\.aws|eks\.amazonaws\.com).*/stack.*")
"""The label of a binding that the controller made, and deletes with its Service, Ingress or Gateway."""
_GROUPS = {kind.name: kind.group for kind in (SERVICES, INGRESSES, GATEWAYS)}


class LoadBalancerKinds(Operator):
    name = "the AWS Load Balancer Controller"
    resources = r"targetgroupbindings\.(elbv2\.k8s\.aws|eks\.amazonaws\.com)|globalaccelerators\.aga\.k8s\.aws"
    # A load balancer that is kept may need a new binding.
    admitted = "has(object.metadata.labels) && object.metadata.labels.exists(key, key.contains('/stack'))"

    def matters(self, obj: Object) -> bool:
        return not any(map(_MADE_FOR.fullmatch, obj.labels))

    def describe(self, obj: Object, around: Surroundings) -> External | None:
        is_auto_modes = obj.type.group == "eks.amazonaws.com"
        if not (is_auto_modes or any(re.fullmatch(_FINALIZERS, name) for name in obj.finalizers)):
            return None
        if obj.type.name == "GlobalAccelerator":
            arn = text(obj, "status.acceleratorARN")
            return External(obj, self, arn, is_balancing=True, needed_by=tuple(_endpoints(obj)))
        return External(
            obj,
            self,
            text(obj, "spec.targetGroupARN", "spec.targetGroupName"),
            spared="EKS Auto Mode may delete the target group with it" if is_auto_modes else "",
            is_balancing=True,
            needed_by=(Key("", SERVICES.name, obj.namespace, text(obj, "spec.serviceRef.name")),),
            is_binding=True,
            empties_group=field(obj, "spec.multiClusterTargetGroup") is not True,
        )


def _endpoints(accelerator: Object) -> Iterator[Key]:
    for listener in field(accelerator, "spec.listeners") or ():
        for group in listener.get("endpointGroups") or ():
            for each in group.get("endpoints") or ():
                if (kind := each.get("type")) in _GROUPS:
                    yield Key(_GROUPS[kind], kind, each.get("namespace") or accelerator.namespace, each.get("name", ""))


OPERATOR = LoadBalancerKinds()
CONTROLLERS = (
    Controller(
        _FINALIZERS,
        LoadBalancerKinds.name,
        "its accelerator, or dead targets in its target group",
        r"aws-load-balancer-controller",
        always_in_cluster=True,
    ),
)
