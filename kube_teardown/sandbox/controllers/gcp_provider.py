"""Kubernetes' own controllers for Google's load balancers and routes, on the stand-in for the Compute API."""

from urllib.parse import urlsplit

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds import offline
from kube_teardown.sandbox.clouds.gcp import links
from kube_teardown.sandbox.clouds.gcp.account import IDS, GcpAccount
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.cloud_provider import CloudProvider
from kube_teardown.sandbox.objects import key_of, uid_of
from kube_teardown.sandbox.planes import binaries

_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"


class GcpProvider(CloudProvider):
    def __init__(self, cluster: Cluster, pod_network: str = "10.244"):
        """Clusters in one network need different `pod_network`s, or they delete each other's routes."""
        if not isinstance(cluster.cloud, GcpAccount):
            raise TeardownError(f"{cluster.name} is not on Google Cloud; make it with cloud='gcp'")
        super().__init__(cluster, binaries.WITH_GCP)
        self._account = account = cluster.cloud
        server = account.sandbox
        self.key = server.issue_key(account.project, account.network_project)
        """A key that only these controllers use, so that the server's calls show who did what."""
        self._remove_what_the_stand_ins_made()
        self._label_nodes()
        env = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(server.key_file(self.key)),
            # Nothing should ask, and the server's calls would show it.
            **offline.metadata_at(urlsplit(self.program.reach(server.url)).netloc),
        }
        # In a Shared VPC its routes would name instances of the host project, which do not exist.
        self._makes_routes = account.network_project == account.project
        self._start("gce", self._config(), env, pod_network if self._makes_routes else "")

    def settle(self) -> None:
        """Also waits until every Node has its route, unless it is in a Shared VPC."""
        super().settle()
        home, server = self._account.home, self._account.sandbox
        routes = {home.in_network("routes", f"kubernetes-{uid_of(node)}") for node in self.plane.list("Node")}
        self.wait_until(lambda: not self._makes_routes or routes <= server.ids())

    def _remove_what_the_stand_ins_made(self) -> None:
        """The controllers then choose the cluster's ID, and make its routes."""
        machines = self._account.machines
        self.plane.delete("ConfigMap", IDS)
        machines.makes_routes = False
        while machines.routes:
            self._account.sandbox.delete(machines.routes.popitem()[1])

    def _label_nodes(self) -> None:
        """As the kubelet would. A Node without this label gets into no instance group."""
        for node in self.plane.list("Node"):
            zone = node["spec"]["providerID"].split("/")[-2]
            self.plane.patch("Node", key_of(node), {"metadata": {"labels": {_ZONE_LABEL: zone}}})

    def _config(self) -> str:
        """It asks the metadata service if it lacks the project, the zone or the network, or for any other token-url."""
        account, server = self._account, self._account.sandbox
        settings = {
            "api-endpoint": server.endpoint,
            "container-api-endpoint": f"{server.url}/container/",
            "token-url": "nil",
            "project-id": account.project,
            "network-project-id": account.network_project,
            "local-zone": account.zone,
            "multizone": "true",
            # In full, since it finds its routes by comparing this with their links.
            "network-name": links.BASE + account.home.network,
            "subnetwork-name": links.BASE + account.home.subnetwork,
            "node-tags": account.home.tag,
        }
        return "[global]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
