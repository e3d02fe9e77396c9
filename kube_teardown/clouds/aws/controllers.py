"""What AWS's controllers inside a cluster do, for the steps that wait for them."""

import re

from kube_teardown.controllers import DiskDriver, LoadBalancerController
from kube_teardown.kube.core import Exposed

ATTRIBUTES = (
    "service.beta.kubernetes.io/aws-load-balancer-attributes",
    "alb.ingress.kubernetes.io/load-balancer-attributes",
)
PROTECTED = re.compile(r"(?<![\w.])(deletion_protection\.enabled\s*=\s*)(true|True|TRUE|t|T|1)\b")
GROUP_FINALIZER = "group.ingress.k8s.aws/"
GROUP_NAME = "alb.ingress.kubernetes.io/group.name"
MULTI_CLUSTER = (
    "service.beta.kubernetes.io/aws-load-balancer-multi-cluster-target-group",
    "alb.ingress.kubernetes.io/multi-cluster-target-group",
)


class _LoadBalancers(LoadBalancerController):
    def protection(self, exposed: Exposed) -> tuple[str, str] | None:
        for key in reversed(ATTRIBUTES):
            if PROTECTED.search(value := exposed.annotations.get(key, "")):
                return key, PROTECTED.sub(r"\1false", value)
        return None

    def groups(self, exposed: Exposed) -> set[str]:
        """An Ingress group has one load balancer, which the controller may replace when a member goes."""
        named = {GROUP_FINALIZER + name} if (name := exposed.annotations.get(GROUP_NAME)) else set()
        return named | {finalizer for finalizer in exposed.finalizers if finalizer.startswith(GROUP_FINALIZER)}

    def other_clusters(self, exposed: Exposed) -> str:
        key = next((key for key in MULTI_CLUSTER if exposed.annotations.get(key) == "true"), None)
        return f"other clusters may serve through its target groups ({key})" if key else ""


CONTROLLERS = (
    _LoadBalancers(
        r"(service|ingress|gateway)\.k8s\.aws/.*|group\.ingress\.k8s\.aws/.*",
        "the AWS Load Balancer Controller",
        "its load balancer, target groups and security groups",
        r"aws-load-balancer-controller",
        always_in_cluster=True,
        service_finalizer="service.k8s.aws/resources",
        ingress_controller="ingress.k8s.aws/alb",
        lifts_protection="deletion protection that was set in AWS itself, which the Load Balancer Controller lifts",
    ),
)
DISK_DRIVERS = (DiskDriver(r".*\.(aws\.com|amazonaws\.com)", "vol-.*", "reuseAccessPoint"),)
