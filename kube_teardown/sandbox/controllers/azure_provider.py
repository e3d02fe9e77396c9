"""Kubernetes' own controllers for Azure's load balancers and routes, on the stand-in for Resource Manager."""

import json

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds.azure import AzureAccount, ids
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.cloud_provider import CloudProvider
from kube_teardown.sandbox.objects import Object, dig
from kube_teardown.sandbox.planes import binaries

_CACHES = ("loadBalancer", "nsg", "routeTable")


class AzureProvider(CloudProvider):
    """Add the machines afterwards, or the stand-in will have routed their Nodes."""

    def __init__(self, cluster: Cluster, pod_network: str = "10.244"):
        """Clusters that share a route table need different pod networks, or each deletes the other's routes."""
        if not isinstance(account := cluster.cloud, AzureAccount):
            raise TeardownError(f"{cluster.name} is not on Azure; make it with cloud='azure'")
        super().__init__(cluster, binaries.WITH_AZURE)
        self._account, account.routes_nodes = account, False
        self.principal = account.sandbox.entra.principal(account.subscription_id)
        """One that only these controllers use, so that the stand-in's calls show who did what."""
        self.program.reach(account.sandbox.url)
        trust = {"SSL_CERT_FILE": str(account.sandbox.authority)}
        self._start("azure", json.dumps(self._config()), trust, pod_network)

    def wait_for_addresses(self) -> None:
        super().settle()

    def settle(self) -> None:
        """Also waits for every Node's route. The provider writes routes only every 30 seconds."""
        self.wait_for_addresses()
        nodes = self.plane.informer("Node").objects
        self.wait_until(lambda: all(map(_is_routed, list(nodes.values()))))

    def _config(self) -> Object:
        account, network = self._account, self._account.network
        return {
            # Only these two lead to the metadata service.
            "useInstanceMetadata": False,
            "useManagedIdentityExtension": False,
            "cloudConfigType": "file",
            "resourceManagerEndpoint": account.sandbox.url,
            "tenantId": self.principal.tenant_id,
            "aadClientId": self.principal.client_id,
            "aadClientSecret": self.principal.secret,
            "subscriptionId": account.subscription_id,
            "resourceGroup": account.resource_group,
            "location": account.region,
            "vnetName": ids.name_of(network.virtual_network),
            "subnetName": ids.name_of(network.subnet),
            "securityGroupName": ids.name_of(network.security_group),
            "routeTableName": ids.name_of(network.route_table),
            "primaryAvailabilitySetName": ids.name_of(network.availability_set),
            "loadBalancerSku": "standard",
            # For two minutes by default, it would not see what another cluster has written.
            **{f"{cache}CacheTTLInSeconds": 1 for cache in _CACHES},
        }


def _is_routed(node: Object) -> bool:
    return any(each.get("reason") == "RouteCreated" for each in dig(node, "status", "conditions") or ())
