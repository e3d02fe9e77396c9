"""One cluster's part of the stand-in Azure: what its stand-in controllers make and remove."""

import secrets
import uuid

from kube_teardown.sandbox.clouds.azure import ids, kinds, leftovers
from kube_teardown.sandbox.clouds.azure.machines import Machines
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.clouds.azure.server import AzureServer
from kube_teardown.sandbox.clouds.azure.services import Exposure, Services
from kube_teardown.sandbox.clouds.azure.wishes import wish_of
from kube_teardown.sandbox.clouds.cloud import Kind, Planted
from kube_teardown.sandbox.dialect import SERVICE_FINALIZER, Dialect
from kube_teardown.sandbox.objects import Object, dig, key_of, new
from kube_teardown.sandbox.planes.plane import Plane

# Application Gateway's controllers are not known to set a finalizer. The stand-in needs one.
_GATEWAY_FINALIZER = "appgw.ingress.kubernetes.io/resources"
AZURE = Dialect(
    provider="azure",
    csi_driver="disk.csi.azure.com",
    ingress_class="azure-application-gateway",
    ingress_controller="azure/application-gateway",
    gateway_class="azure-alb-external",
    finalizers={"Service": SERVICE_FINALIZER, "Ingress": _GATEWAY_FINALIZER, "Gateway": _GATEWAY_FINALIZER},
    kubermatic_finalizers=tuple(
        f"cleanup-azure-{each}" for each in ("security-group", "route-table", "subnet", "vnet", "resource-group")
    ),
)


class AzureAccount:
    dialect = AZURE

    def __init__(self, sandbox: AzureServer, network: Network, owns_group: bool):
        self.sandbox, self.network, self.region = sandbox, network, network.region
        self.subscription_id, self.resource_group = sandbox.subscription_id, ids.name_of(network.group)
        self.principal = sandbox.entra.principal(self.subscription_id)
        self.in_tree = False
        """Whether what is made from now on has the names and tags of the provider that was part of Kubernetes."""
        self.in_scale_set = False
        """Whether machines that are made from now on belong to a scale set."""
        self.routes_nodes = True
        """Whether a Node that joins gets its pod range and route here, and not from a real controller."""
        self.abandoned: set[str] = set()
        """The ids that the controllers report as deleted, and leave."""
        self.exposures: dict[str, Exposure] = {}
        """By the id that `create` gave for the Service."""
        self.machines = Machines(network)
        self._services = Services(network, self.machines)
        self._resources, self._owns_group = network.resources, owns_group
        self._made: list[tuple[str, str]] = []
        self._plane: Plane | None = None

    def create(self, kind: Kind, name: str, owner: Object | None = None) -> str:
        with self._resources.lock:
            made = self._create(kind, name, owner)
            self._made.append((kind, made))
            return made

    def delete(self, kind: Kind, id: str) -> None:
        with self._resources.lock:
            if id in self.abandoned:
                return
            if id in self.exposures:
                self._services.withdraw(self.exposures[id])
                return
            route = self.machines.made[id].route if id in self.machines.made else ""
            for each in (id, route):
                if each and each not in self.abandoned:
                    self._resources.delete(each)

    def inventory(self) -> list[tuple[str, str]]:
        self.sandbox.operations.advance()
        return [(kind, id) for kind, id in list(self._made) if id in self._resources]

    def parts(self, id: str) -> set[str]:
        if id in self.exposures:
            return self.exposures[id].parts
        if machine := self.machines.made.get(id):
            return (machine.parts | {machine.route}) - {""}
        return {id}

    def address(self, id: str) -> str:
        if id in self.exposures:
            return self.exposures[id].ip
        return str(self._resources[id]["properties"][kinds.FRONTENDS][0]["properties"]["privateIPAddress"])

    def annotations(self, id: str) -> dict[str, str]:
        return {}

    def provider_id(self, instance: str) -> str:
        """The controller writes the group's name in lower case."""
        return "azure://" + instance.replace(f"/{self.resource_group}/", f"/{self.resource_group.lower()}/", 1)

    def node_joined(self, instance: str, node: Object) -> None:
        """Gives the Node its address and pod range, and makes its route."""
        machine, name = self.machines.made[instance], key_of(node)
        if self._plane:
            addresses = [{"type": "InternalIP", "address": machine.ip}]
            self._plane.patch("Node", name, {"status": {"addresses": addresses}}, "status")
        if not self.routes_nodes:
            return
        pods = self.network.new_pod_range()
        if self._plane:
            self._plane.patch("Node", name, {"spec": {"podCIDR": pods, "podCIDRs": [pods]}})
        if self.in_tree:
            name += "____" + pods.replace(".", "").replace("/", "")
        with self._resources.lock:
            machine.route = self.network.add_route(name, pods, machine.ip)
            for pool in {each.pool for id, each in self.exposures.items() if id in self._resources}:
                self.machines.join(machine, pool)

    def in_tree_source(self, disk: str) -> Object:
        return {"azureDisk": {"kind": "Managed", "diskName": ids.name_of(disk), "diskURI": disk}}

    def disk_of(self, volume: Object) -> str:
        return str(dig(volume, "spec", "azureDisk", "diskURI") or dig(volume, "spec", "csi", "volumeHandle") or "")

    def install(self, plane: Plane) -> None:
        """Azure's controllers keep nothing in a cluster."""
        self._plane = plane

    def settings(self) -> Object:
        return {"resourceGroup": self.resource_group, "subscriptionId": self.subscription_id}

    def secret_data(self) -> dict[str, str]:
        return {
            "tenantID": self.principal.tenant_id,
            "subscriptionID": self.subscription_id,
            "clientID": self.principal.client_id,
            "clientSecret": self.principal.secret,
        }

    def credentials_env(self) -> dict[str, str]:
        return self.principal.env()

    def kubermatic_settings(self, of_2020: bool) -> Object:
        named = ("resourceGroup", "vnet", "subnet", "routeTable", "securityGroup", "availabilitySet")
        newer = {} if of_2020 else {"vnetResourceGroup": "", "loadBalancerSKU": "standard"}
        return dict.fromkeys(named, self.resource_group) | newer

    def clean_up_as_kubermatic(self) -> None:
        """The group goes with all that is in it, if it was made for this cluster and nothing in it is locked."""
        with self._resources.lock:
            if self._owns_group and not self._resources.locks_on(self.network.group, "delete"):
                self._resources.delete(self.network.group)

    def add_service(self, key: str, annotations: dict[str, str] | None = None, **spec: object) -> Exposure:
        """Makes the load balancer of a Service that is in no API server."""
        service = new("v1", "Service", key, {"uid": str(uuid.uuid4()), "annotations": annotations}, spec=spec)
        return self.exposures[self.create("load-balancer", key, service)]

    def add_machine(self, name: str) -> str:
        """Makes a machine and its route, for an account that is installed in no API server."""
        self.node_joined(machine := self.create("instance", name), new("v1", "Node", name))
        return machine

    def leave_leftovers(self, service: str = "") -> Planted:
        """They bear the name of the Service with that key, or else of the first."""
        with self._resources.lock:
            alive = [each for id, each in self.exposures.items() if id in self._resources]
            wishes = [each.wish for each in alive if service in ("", each.wish.key)]
            left = leftovers.of_service(self._services, wishes[0]) if wishes else {}
            if routes := [each.route for each in self.machines.alive() if each.route]:
                self.abandoned.add(routes[0])
                left["route"] = routes[0]
        return Planted(self.sandbox, left)

    def plant_decoys(self) -> Planted:
        neighbour = AzureAccount(self.sandbox, self.network, owns_group=False)
        with self._resources.lock:
            return Planted(self.sandbox, leftovers.of_neighbour(neighbour) | leftovers.of_user(self.network))

    def _create(self, kind: Kind, name: str, owner: Object | None) -> str:
        match kind:
            case "load-balancer" if owner and owner["kind"] != "Service":
                return self._add_gateway(name)
            case "load-balancer":
                service = owner or new("v1", "Service", name, {"uid": str(uuid.uuid4())})
                made = self._services.expose(wish_of(service), self.in_tree)
                self.exposures[made.id] = made
                return made.id
            case "disk":
                return self._add_disk(name, owner)
            case "instance":
                return self.machines.add(name, self.in_scale_set).id
            case "bucket":
                name = f"imageregistry{secrets.token_hex(5)}"
                return self.network.make(kinds.STORAGE_ACCOUNT, name, {}, kind="StorageV2")
            case "user":
                return self.network.make(kinds.IDENTITY, f"{name}-{secrets.token_hex(4)}", {})

    def _add_disk(self, volume: str, claim: Object | None) -> str:
        made_for = {"pv-name": volume}
        if claim:
            made_for |= {"pvc-name": claim["metadata"]["name"], "pvc-namespace": claim["metadata"]["namespace"]}
        tags = {f"kubernetes.io-created-for-{what}": name for what, name in made_for.items()}
        tags["created-by" if self.in_tree else "k8s-azure-created-by"] = "kubernetes-azure-dd"
        return self.network.add_disk(f"kubernetes-dynamic-{volume}" if self.in_tree else volume, tags)

    def _add_gateway(self, key: str) -> str:
        """It is private. A public address would be the user's, and the stand-in controller could not delete it."""
        name, subnet = f"appgw-{secrets.token_hex(4)}", self.network.add_subnet("gateways")
        properties = {
            "sku": {"name": "Standard_v2", "tier": "Standard_v2", "capacity": 1},
            "gatewayIPConfigurations": [{"name": "gateway", "properties": {"subnet": {"id": subnet}}}],
            kinds.FRONTENDS: [{"name": "private", "properties": {"subnet": {"id": subnet}}}],
        }
        return self.network.make(kinds.GATEWAY, name, properties, tags={"ingress": key})
