"""The stand-in for Google Cloud as tests use it: the server, and a part of it for each cluster."""

from kube_teardown.sandbox.clouds.gcp.account import GcpAccount
from kube_teardown.sandbox.clouds.gcp.home import Home
from kube_teardown.sandbox.clouds.gcp.server import GcpServer


class GcpSandbox(GcpServer):
    shared_vpc = False
    """Whether the clusters that are made from now on have their network in a host project."""

    def reset(self) -> None:
        super().reset()
        self.shared_vpc = False

    def cloud(self, cluster_name: str, beside: GcpAccount | None = None) -> GcpAccount:
        """A cluster in a new project, or in the project and the network of `beside`."""
        if beside:
            return GcpAccount(self, Home(cluster_name, beside.project, beside.network_project))
        host = self.add_project() if self.shared_vpc else None
        project = self.add_project(host)
        home = Home(cluster_name, project, host or project)
        self.insert(home.network, autoCreateSubnetworks=False)
        self.insert(home.subnetwork, network=home.network, ipCidrRange="10.132.0.0/20")
        return GcpAccount(self, home)
