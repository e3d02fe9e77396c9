"""Kubernetes' own controllers for a cloud's load balancers and routes, in place of the stand-in, on a stand-in API."""

from collections.abc import Callable, Mapping

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.program import Program
from kube_teardown.sandbox.host.processes import Process
from kube_teardown.sandbox.objects import Object, finalizers_of, key_of, new
from kube_teardown.sandbox.planes import binaries
from kube_teardown.sandbox.planes.servers import CONTROLLER_FLAGS
from kube_teardown.sandbox.standins.load_balancer import LoadBalancer, address_of

_GATES = "DisableCloudProviders=false,DisableKubeletCloudCredentialProviders=false"


class CloudProvider:
    """A subclass calls `program.reach` with its cloud's URL, and then `_start`. Add the cluster's machines first.

    The cluster's name is left at its default, `kubernetes`. The controllers run until `stop` or the next reset.
    """

    _process: Process

    def __init__(self, cluster: Cluster, release: binaries.Release):
        self.cluster, self.plane = cluster, cluster.workload
        self.program = Program(cluster.sandbox, binaries.fetch(release) / "kube-controller-manager")
        self._services: list[str] = []
        cluster.pause(LoadBalancer.name)

    def add_service(self, key: str, annotations: Mapping[str, str] | None = None, **spec: object) -> Object:
        spec = {"type": "LoadBalancer", "ports": [{"port": 80}], **spec}
        self._services.append(key)
        return self.plane.create(new("v1", "Service", key, {"annotations": dict(annotations or {})}, spec=spec))

    def settle(self) -> None:
        """Waits until every Service has its address."""
        services = self.plane.informer("Service").objects
        self.wait_until(lambda: all(address_of(services.get(key)) for key in self._services))

    def wait_until(self, probe: Callable[[], bool]) -> None:
        """Fails with the end of the program's log."""
        self._process.wait_until(probe)

    def stop(self) -> None:
        self._process.stop()

    def remove_finalizers(self) -> None:
        """As an impatient user would, once the controllers have stopped. The load balancers then outlive Services."""
        for service in self.plane.list("Service"):
            if finalizers_of(service):
                self.plane.patch("Service", key_of(service), {"metadata": {"finalizers": None}})

    def _start(self, provider: str, config: str, env: Mapping[str, str], pod_network: str = "") -> None:
        """With `pod_network`, such as `10.244`, each Node gets a range of that /16, and a route to it."""
        home = self.program.home
        (home / "cloud.conf").write_text(config)
        flags = {
            **CONTROLLER_FLAGS,
            "controllers": "service",
            "kubeconfig": self.program.kubeconfig(self.plane),
            "secure-port": 0,
            "feature-gates": _GATES,
            "cloud-provider": provider,
            "cloud-config": home / "cloud.conf",
            # It would make the default folder, under /usr, and run what it finds there.
            "flex-volume-plugin-dir": home / "plugins",
        }
        if pod_network:
            flags |= {
                "controllers": "service,route,nodeipam",
                "allocate-node-cidrs": "true",
                "cluster-cidr": f"{pod_network}.0.0/16",
                "route-reconciliation-period": "1s",
            }
        self._process = self.program.start(flags, env)
