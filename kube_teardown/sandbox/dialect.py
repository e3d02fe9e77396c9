"""The names under which a cloud's controllers appear in a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass

SERVICE_FINALIZER = "service.kubernetes.io/load-balancer-cleanup"


@dataclass(frozen=True)
class Dialect:
    provider: str
    """As the spec and Kubermatic spell it."""
    csi_driver: str
    ingress_class: str
    ingress_controller: str
    gateway_class: str
    finalizers: Mapping[str, str]
    """On a Service, an Ingress and a Gateway, by those kinds."""
    kubermatic_finalizers: tuple[str, ...]
    """Kubermatic's own on a Cluster, without their prefix."""


AWS = Dialect(
    provider="aws",
    csi_driver="ebs.csi.aws.com",
    ingress_class="alb",
    ingress_controller="ingress.k8s.aws/alb",
    gateway_class="alb",
    finalizers={"Service": SERVICE_FINALIZER, "Ingress": "ingress.k8s.aws/resources", "Gateway": "gateway.k8s.aws/alb"},
    kubermatic_finalizers=("cleanup-aws",),
)
