"""Whose a finalizer is, what it guards, and how to tell that controller's pods."""

import re
from dataclasses import dataclass

from kube_teardown.kube.core import Pod

_NAMING_LABELS = ("app", "k8s-app", "app.kubernetes.io/name", "name", "component")


@dataclass(frozen=True)
class Owner:
    finalizers: str
    """A pattern."""
    name: str
    guards: str
    sign: str = ""
    """A pattern found in its pods' names, labels or images. Empty if it never runs in a pod that we could see."""
    always_in_cluster: bool = False
    """If so, having no pod means that it is not installed."""

    def runs_in(self, pod: Pod) -> bool:
        if not self.sign:
            return False
        labels = (pod.labels.get(key, "") for key in _NAMING_LABELS)
        words = (pod.name, *labels, *(f"{c.name} {c.image}" for c in pod.spec.containers))
        return re.search(self.sign, " ".join(words)) is not None


CSI = Owner(
    r"external-provisioner\.volume\.kubernetes\.io/finalizer|external-attacher/.*",
    "the CSI driver's controller",
    "its disk",
    r"csi-provisioner|csi-attacher|csi-controller",
)
AWS_LOAD_BALANCER = Owner(
    r"(service|ingress|gateway)\.k8s\.aws/.*|group\.ingress\.k8s\.aws/.*",
    "the AWS Load Balancer Controller",
    "its load balancer, target groups and security groups",
    r"aws-load-balancer-controller",
    always_in_cluster=True,
)
CLOUD_CONTROLLER = Owner(
    r"service\.kubernetes\.io/load-balancer-cleanup",
    "the cloud controller manager",
    "its load balancer",
    r"cloud-controller-manager",
)
OWNERS = (
    CSI,
    AWS_LOAD_BALANCER,
    CLOUD_CONTROLLER,
    Owner(r"kubernetes\.io/pvc?-protection|foregroundDeletion|orphan", "Kubernetes itself", "what still uses it"),
    Owner(
        r"snapshot\.storage\.kubernetes\.io/.*",
        "the snapshot controller",
        "a snapshot",
        r"snapshot-controller",
    ),
    Owner(
        r"imageregistry\.operator\.openshift\.io/finalizer",
        "OpenShift's image registry operator",
        "the registry's bucket",
        r"image-registry-operator",
    ),
    Owner(
        r"cloudcredential\.openshift\.io/deprovision",
        "OpenShift's cloud credential operator",
        "its user and keys in the cloud",
        r"cloud-credential-operator",
    ),
    Owner(r"karpenter\.(sh|k8s\.aws)/termination", "Karpenter", "its instance or instance profile", r"karpenter"),
    Owner(r"machine-(node-)?delete-finalizer", "Kubermatic's machine controller", "its instance"),
    Owner(r"machine\.sapcloud\.io/.*", "Gardener's machine controller manager", "its instance"),
    Owner(r".*cluster\.x-k8s\.io(/.*)?", "Cluster API", "its instances and infrastructure"),
    Owner(r"kubermatic\.(k8c\.)?io/.*", "Kubermatic's controller", "what Kubermatic made for the cluster"),
)
UNKNOWN = Owner("", "", "whatever it stands for")


def owner_of(finalizer: str) -> Owner:
    return next((owner for owner in OWNERS if re.fullmatch(owner.finalizers, finalizer)), UNKNOWN)


def cleans_up(pod: Pod) -> bool:
    """Whether it runs a controller that removes disks or load balancers."""
    return any(owner.runs_in(pod) for owner in (CSI, AWS_LOAD_BALANCER, CLOUD_CONTROLLER))


def is_known_controller(pod: Pod) -> bool:
    return any(owner.runs_in(pod) for owner in OWNERS)
