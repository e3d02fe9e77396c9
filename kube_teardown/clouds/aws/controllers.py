"""What AWS's controllers inside a cluster do, for the steps that wait for them."""

import re

from kube_teardown.controllers import DiskDriver, LoadBalancerController
from kube_teardown.kube.core import Exposed

ATTRIBUTES = (
    "service.beta.kubernetes.io/aws-load-balancer-attributes",
    "alb.ingress.kubernetes.io/load-balancer-attributes",
)
PROTECTED = re.compile(r"(?<![\w.])(deletion_protection\.enabled\s*=\s*)(true|True|TRUE|t|T|1)\b")
TYPE = "service.beta.kubernetes.io/aws-load-balancer-type"
TARGET_TYPE = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"
GROUP_FINALIZER = "group.ingress.k8s.aws/"
AUTO_MODE_GROUP_FINALIZER = "group.ingress.eks.amazonaws.com/"
AUTO_MODE_INGRESSES = ("ingress.eks.amazonaws.com/", AUTO_MODE_GROUP_FINALIZER)
GROUP_NAME = "alb.ingress.kubernetes.io/group.name"
MULTI_CLUSTER = (
    "service.beta.kubernetes.io/aws-load-balancer-multi-cluster-target-group",
    "alb.ingress.kubernetes.io/multi-cluster-target-group",
)


class _LoadBalancers(LoadBalancerController):
    """The AWS Load Balancer Controller, and the one of EKS Auto Mode, which reads most of the same annotations."""

    def protection(self, exposed: Exposed) -> tuple[str, str] | None:
        for key in reversed(ATTRIBUTES):
            if PROTECTED.search(value := exposed.annotations.get(key, "")):
                return key, PROTECTED.sub(r"\1false", value)
        return None

    def groups(self, exposed: Exposed) -> set[str]:
        """An Ingress group has one load balancer, which the controller may replace when a member goes."""
        keys = {each for each in exposed.finalizers if each.startswith((GROUP_FINALIZER, AUTO_MODE_GROUP_FINALIZER))}
        # Auto Mode takes the group from the Ingress's class, and ignores the annotation.
        is_auto_mode = any(each.startswith(AUTO_MODE_INGRESSES) for each in exposed.finalizers)
        if (name := exposed.annotations.get(GROUP_NAME)) and not is_auto_mode:
            keys.add(GROUP_FINALIZER + name)
        # Only a Service of type LoadBalancer may have an address. AWS knows another's load balancer by this name.
        if self.holds(exposed) and not exposed.addresses:
            keys.add(f"{exposed.namespace}/{exposed.name}")
        return keys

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
        service_finalizer=r"service\.k8s\.aws/resources",
        service_requests=({TYPE: "nlb-ip"}, *({TYPE: "external", TARGET_TYPE: each} for each in ("ip", "instance"))),
        ingress_controller="ingress.k8s.aws/alb",
        ingress_webhook="vingress.elbv2.k8s.aws",
        lifts_protection="deletion protection that was set in AWS itself, which the Load Balancer Controller lifts",
    ),
    _LoadBalancers(
        r"(service|ingress|group\.ingress)\.eks\.amazonaws\.com/.*",
        "EKS Auto Mode, whose controller runs outside the cluster",
        "its load balancer, target groups and security groups",
        service_finalizer=r"service\.eks\.amazonaws\.com/resources",
        ingress_controller="eks.amazonaws.com/alb",
        lifts_protection="deletion protection that was set in AWS itself, which EKS Auto Mode may lift",
    ),
)
DISK_DRIVERS = (
    DiskDriver(
        r"efs\.csi\.aws\.com",
        sharing_parameter="reuseAccessPoint",
        leaves="the files in the EFS file system {}, which stays: by default its driver deletes only access points",
    ),
    DiskDriver(r".*\.(aws\.com|amazonaws\.com)", "vol-.*"),
)
