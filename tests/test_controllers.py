"""Which Services hold a load balancer, and what each controller's finalizers and annotations say."""

import pytest

from kube_teardown import controllers
from kube_teardown.kube.core import INGRESSES, SERVICES, Exposed

TYPE, TARGET = (f"service.beta.kubernetes.io/aws-load-balancer-{name}" for name in ("type", "nlb-target-type"))
AWS, AUTO_MODE = "service.k8s.aws/resources", "service.eks.amazonaws.com/resources"
GROUP = {"alb.ingress.kubernetes.io/group.name": "public"}


def exposed(finalizer, annotations=None, type="ClusterIP", kind=SERVICES):
    metadata = {"namespace": "shop", "name": "web", "annotations": annotations or {}}
    metadata["finalizers"] = [finalizer] if finalizer else []
    found = Exposed.model_validate({"metadata": metadata, "spec": {"type": type}})
    found.served_as = kind
    return found


def groups(obj):
    return {key for each in controllers.of_load_balancers() for key in each.groups(obj)}


@pytest.mark.parametrize(
    ("fate", "service"),
    [
        ("deleted", exposed("", type="LoadBalancer")),
        ("deleted", exposed(AWS, {TYPE: "nlb-ip"})),
        ("deleted", exposed(AWS, {TYPE: "external", TARGET: "ip"})),
        ("deleted", exposed(AWS, {TYPE: "external", TARGET: "instance"}, "NodePort")),
        ("awaited", exposed(AWS)),
        ("awaited", exposed(AWS, {TYPE: "external"})),
        ("awaited", exposed(AWS, {TYPE: "nlb", TARGET: "ip"})),
        ("awaited", exposed(AUTO_MODE, {TYPE: "external", TARGET: "ip"})),
        ("awaited", exposed("service.kubernetes.io/load-balancer-cleanup", {TYPE: "nlb-ip"})),
        ("awaited", exposed("gke.networking.io/l4-ilb-v2")),
        ("awaited", exposed("gke.networking.io/l4-netlb-v3")),
        ("left", exposed("", {TYPE: "external", TARGET: "ip"})),
        ("left", exposed("example.com/audit", {TYPE: "nlb-ip"})),
        ("left", exposed("networking.gke.io/neg-finalizer")),
    ],
)
def test_a_service_is_deleted_only_while_it_asks_for_the_load_balancer_that_it_holds(fate, service):
    held = "awaited" if controllers.is_losing_load_balancer(service) else "deleted"
    assert (held if controllers.holds_load_balancer(service) else "left") == fate


@pytest.mark.parametrize(
    ("finalizer", "owner"),
    [
        (AUTO_MODE, "EKS Auto Mode"),
        ("ingress.eks.amazonaws.com/resources", "EKS Auto Mode"),
        ("group.ingress.eks.amazonaws.com/public", "EKS Auto Mode"),
        ("gke.networking.io/l4-netlb-v1", "GKE"),
        ("networking.gke.io/ingress-finalizer-V2", "GKE"),
        ("gateway.finalizer.networking.gke.io", "GKE"),
    ],
)
def test_a_managed_controller_is_known_and_not_looked_for_in_pods(finalizer, owner):
    found = controllers.owner_of(finalizer)
    assert (found.name.partition(",")[0], found.pods) == (owner, "")


def test_auto_mode_groups_ingresses_by_their_class_and_not_by_the_annotation():
    member = "group.ingress.eks.amazonaws.com/internal"
    assert groups(exposed(member, GROUP, kind=INGRESSES)) == {member}
    assert groups(exposed("ingress.eks.amazonaws.com/resources", GROUP, kind=INGRESSES)) == set()
    assert groups(exposed("", GROUP, kind=INGRESSES)) == {"group.ingress.k8s.aws/public"}
