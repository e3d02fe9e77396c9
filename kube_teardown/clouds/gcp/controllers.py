"""What Google's controllers do for a cluster, for the steps that wait for them."""

from kube_teardown.controllers import DiskDriver, LoadBalancerController

_SERVICES = r"gke\.networking\.io/l4-(ilb|netlb)-v\d+"
GATEWAY_FINALIZER = "gateway.finalizer.networking.gke.io"

CONTROLLERS = (
    LoadBalancerController(
        rf"{_SERVICES}|networking\.gke\.io/ingress-finalizer(-V2)?|gateway\.finalizer\.networking\.gke\.io",
        "GKE, whose controller runs outside the cluster",
        "its forwarding rules, backends, health checks and firewall rules",
        service_finalizer=_SERVICES,
    ),
)
DISK_DRIVERS = (DiskDriver(r".*\.gke\.io", disk_paths=r"projects/.*/disks/.*"),)
