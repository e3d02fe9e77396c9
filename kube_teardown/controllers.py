"""The controllers that own finalizers: what each guards, and how to recognise its pods.

Kubernetes' own are listed here. A system, a cloud or an operator offers its own as `CONTROLLERS`, and a cloud its
`DISK_DRIVERS`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from kube_teardown.kube.core import SERVICES, Exposed, Pod
from kube_teardown.kube.objects import Object
from kube_teardown.tables.clouds import CLOUDS
from kube_teardown.tables.operators import OPERATORS
from kube_teardown.tables.systems import SYSTEMS

_NAMING_LABELS = ("app", "k8s-app", "app.kubernetes.io/name", "name", "component")


@dataclass(frozen=True)
class Controller:
    finalizers: str
    """A pattern."""
    name: str
    guards: str
    """What may be left if its finalizer is taken off."""
    pods: str = ""
    """A pattern found in its pods' names, labels or images. Empty if it never runs in a pod that we could see."""
    always_in_cluster: bool = False
    """If so, having no pod means that it is not installed."""

    def runs_in(self, pod: Pod) -> bool:
        if not self.pods:
            return False
        labels = (pod.labels.get(key, "") for key in _NAMING_LABELS)
        words = (pod.name, *labels, *(f"{c.name} {c.image}" for c in pod.spec.containers))
        return re.search(self.pods, " ".join(words)) is not None


@dataclass(frozen=True)
class LoadBalancerController(Controller):
    service_finalizer: str = ""
    """A pattern. It stays on a Service until its load balancer is gone, even if the Service's type was changed."""
    service_requests: tuple[Mapping[str, str], ...] = ()
    """Sets of annotations. With all of one set, a Service of any type asks it for a load balancer."""
    ingress_controller: str = ""
    """What an IngressClass names it by."""
    ingress_webhook: str = ""
    """The name of a webhook of its own that rejects every update of an Ingress whose class is missing."""
    lifts_protection: str = ""
    """For `not_checked` where no cloud is named: a protection in the cloud that it would lift."""

    def holds(self, service: Exposed) -> bool:
        return any(re.fullmatch(self.service_finalizer, finalizer) for finalizer in service.finalizers)

    def is_asked_by(self, service: Exposed) -> bool:
        return any(request.items() <= service.annotations.items() for request in self.service_requests)

    def protection(self, exposed: Exposed) -> tuple[str, str] | None:
        """The annotation that keeps it from deleting this load balancer, and the value that would allow that."""
        return None

    def groups(self, exposed: Exposed) -> set[str]:
        """Keys that are equal for the objects which it serves through one load balancer."""
        return set()

    def other_clusters(self, exposed: Exposed) -> str:
        """Why other clusters may use this load balancer. Empty if nothing says so."""
        return ""


@dataclass(frozen=True)
class DiskDriver:
    """CSI drivers whose volumes are a cloud's own storage, and so are served by nothing inside the cluster."""

    names: str
    """A pattern."""
    disk_ids: str = ""
    """A pattern for the end of a handle that names one disk, however the rest is spelt."""
    disk_paths: str = ""
    """A pattern for a whole handle, in lower case, whose end is all that an in-tree volume says of the same disk."""
    sharing_parameter: str = ""
    """A StorageClass parameter that, if true, lets other clusters use the same storage."""
    leaves: str = ""
    """What may stay when it deletes a volume. `{}` stands for the handle up to its first colon."""


CSI = Controller(
    r"external-provisioner\.volume\.kubernetes\.io/finalizer|external-attacher/.*",
    "the CSI driver's controller",
    "its disk",
    r"csi-provisioner|csi-attacher|csi-controller",
)
UNKNOWN = Controller("", "", "whatever it stands for")
_CONTROLLERS = (
    CSI,
    LoadBalancerController(
        r"service\.kubernetes\.io/load-balancer-cleanup",
        "the cloud controller manager",
        "its load balancer",
        r"cloud-controller-manager",
        service_finalizer=r"service\.kubernetes\.io/load-balancer-cleanup",
    ),
    Controller(r"kubernetes\.io/pvc?-protection|foregroundDeletion|orphan", "Kubernetes itself", "what still uses it"),
    Controller(r"snapshot\.storage\.kubernetes\.io/.*", "the snapshot controller", "a snapshot", "snapshot-controller"),
    Controller(
        r"imageregistry\.operator\.openshift\.io/finalizer",
        "OpenShift's image registry operator",
        "the registry's bucket",
        r"image-registry-operator",
    ),
    Controller(
        r"cloudcredential\.openshift\.io/deprovision",
        "OpenShift's cloud credential operator",
        "its user and keys in the cloud",
        r"cloud-credential-operator",
    ),
)
_DRIVERS = (DiskDriver(r".*\.(openstack\.org|vmware\.com|hetzner\.cloud|digitalocean\.com)"),)


def known() -> tuple[Controller, ...]:
    packages = (*CLOUDS.values(), *(system.package for system in SYSTEMS), *OPERATORS)
    return _CONTROLLERS + _offered("CONTROLLERS", *packages)


def of_load_balancers() -> list[LoadBalancerController]:
    return [each for each in known() if isinstance(each, LoadBalancerController)]


def holds_load_balancer(service: Exposed) -> bool:
    """Whether the Service has a load balancer, or still had one when its controller last looked."""
    return service.spec.type == "LoadBalancer" or bool(service.finalizers and holders(service))


def holders(service: Exposed) -> list[LoadBalancerController]:
    """The controllers whose finalizer says that they have a load balancer for the Service."""
    return [each for each in of_load_balancers() if each.holds(service)]


def is_losing_load_balancer(obj: Object) -> bool:
    """Whether it is a Service that no longer asks for its load balancer. That goes without the Service being deleted.

    Annotations count only with their controller's finalizer: charts put them on Services that no controller serves.
    """
    if not isinstance(obj, Exposed) or obj.type is not SERVICES or obj.spec.type == "LoadBalancer":
        return False
    return not any(each.is_asked_by(obj) for each in holders(obj))


def disk_drivers() -> tuple[DiskDriver, ...]:
    return _DRIVERS + _offered("DISK_DRIVERS", *CLOUDS.values())


@cache
def _offered(name: str, *packages: str) -> tuple[Any, ...]:
    return tuple(each for package in packages for each in getattr(import_module(package), name, ()))


def owner_of(finalizer: str) -> Controller:
    return next((each for each in known() if re.fullmatch(each.finalizers, finalizer)), UNKNOWN)


def cleans_up(pod: Pod) -> bool:
    """Whether the pod runs a controller that removes disks or load balancers."""
    return any(each.runs_in(pod) for each in (CSI, *of_load_balancers()))


def runs_a_known_one(pod: Pod) -> bool:
    return any(each.runs_in(pod) for each in known())
