"""The stand-in for Azure as tests use it: the server, and a part of it for each cluster."""

from kube_teardown.sandbox.clouds.azure.account import AzureAccount
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.clouds.azure.server import AzureServer
from kube_teardown.sandbox.clouds.cloud import Account


class AzureSandbox(AzureServer):
    def cloud(self, cluster_name: str, beside: Account | None = None) -> AzureAccount:
        """Makes a new principal and, unless the cluster is `beside` another, a new group with a network."""
        if beside:
            assert isinstance(beside, AzureAccount)
            return AzureAccount(self, beside.network, owns_group=False)
        with self.lock:
            name = f"kubernetes-{cluster_name}"
            while self.group_id(name) in self.resources:
                name += "-2"
            group = self.add_group(name, tags={"cluster": cluster_name})
            return AzureAccount(self, Network(self.resources, group), owns_group=True)
