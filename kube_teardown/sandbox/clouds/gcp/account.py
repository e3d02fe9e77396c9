"""One cluster's part of the stand-in for Google Cloud: what its stand-in controllers make and remove."""

import base64

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.cloud import Kind, MemoryCloud, Planted
from kube_teardown.sandbox.clouds.gcp import leftovers, links
from kube_teardown.sandbox.clouds.gcp.balancers import Balancers
from kube_teardown.sandbox.clouds.gcp.home import REGION, ZONE, Home, with_uid
from kube_teardown.sandbox.clouds.gcp.machines import Machines
from kube_teardown.sandbox.clouds.gcp.server import GcpServer
from kube_teardown.sandbox.dialect import SERVICE_FINALIZER, Dialect
from kube_teardown.sandbox.objects import Object, dig, new, uid_of
from kube_teardown.sandbox.planes.plane import Plane

GCP = Dialect(
    provider="gcp",
    csi_driver="pd.csi.storage.gke.io",
    ingress_class="gce",
    ingress_controller="k8s.io/ingress-gce",
    gateway_class="gke-l7-global-external-managed",
    finalizers={
        "Service": SERVICE_FINALIZER,
        "Ingress": "networking.gke.io/ingress-finalizer-V2",
        "Gateway": "gateway.finalizer.networking.gke.io",
    },
    kubermatic_finalizers=("cleanup-gcp-firewall-self", "cleanup-gcp-firewall-icmp", "cleanup-gcp-routes"),
)
IDS = "kube-system/ingress-uid"


class GcpAccount:
    region, zone, dialect = REGION, ZONE, GCP

    def __init__(self, sandbox: GcpServer, home: Home):
        self.sandbox, self.home = sandbox, home
        self.cluster_name, self.project, self.network_project = home.name, home.project, home.network_project
        self.key = sandbox.issue_key(home.project, home.network_project)
        self.balancers, self.machines = Balancers(sandbox, home), Machines(sandbox, home)
        self._elsewhere = MemoryCloud()
        self._made: dict[str, Kind] = {}

    def install(self, plane: Plane) -> None:
        home = self.home
        ids = {"uid": home.uid, "provider-uid": home.provider_uid}
        found = plane.get("ConfigMap", IDS) or plane.create(new("v1", "ConfigMap", IDS, data=ids))
        home.uid, home.provider_uid = found["data"]["uid"], found["data"].get("provider-uid", found["data"]["uid"])
        home.kube_system_uid = str(dig(plane.get("Namespace", "kube-system"), "metadata", "uid"))

    def settings(self) -> Object:
        return {"project": self.project}

    def secret_data(self) -> dict[str, str]:
        return {"serviceAccount": base64.b64encode(self.key.text.encode()).decode()}

    def credentials_env(self) -> dict[str, str]:
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(self.sandbox.key_file(self.key))}

    def kubermatic_settings(self, of_2020: bool) -> Object:
        network = self.home.network.removeprefix(f"projects/{self.project}/")
        return {"network": network, "subnetwork": self.home.subnetwork}

    def clean_up_as_kubermatic(self) -> None:
        """The sandbox makes none of Kubermatic's firewalls, and leaves the routes for a teardown to find."""

    def create(self, kind: Kind, name: str, owner: Object | None = None) -> str:
        with self.sandbox.lock:
            match kind:
                case "load-balancer":
                    id = self.balancers.create(owner or with_uid(manifests.service(name)), self.machines.instances())
                case "disk":
                    id = self.machines.add_disk(name, owner)
                case "instance":
                    id = self.machines.add_instance(name)
                    self.balancers.follow(self.machines.instances())
                case _:
                    return self._elsewhere.create(kind, name)
            self._made[id] = kind
            return id

    def delete(self, kind: Kind, id: str) -> None:
        with self.sandbox.lock:
            match kind:
                case "load-balancer":
                    self.balancers.delete(id)
                case "disk":
                    self.sandbox.delete(id)
                case "instance":
                    self.machines.delete_instance(id)
                    self.balancers.follow(self.machines.instances())
                case _:
                    self._elsewhere.delete(kind, id)

    def inventory(self) -> list[tuple[str, str]]:
        with self.sandbox.lock:
            alive = self.sandbox.ids()
            return [*((kind, id) for id, kind in self._made.items() if id in alive), *self._elsewhere.inventory()]

    def parts(self, id: str) -> set[str]:
        with self.sandbox.lock:
            own = {part.id for part in self.balancers.parts.get(id, ()) if not part.shared}
            return {id} | own | self.machines.parts(id) if id in self._made else set()

    def address(self, id: str) -> str:
        return str(self.sandbox.get(id)["IPAddress"])

    def annotations(self, id: str) -> dict[str, str]:
        return self.balancers.annotations[id]

    def provider_id(self, instance: str) -> str:
        ref = links.parse(instance)
        return f"gce://{ref.project}/{ref.scope.removeprefix('zones/')}/{ref.name}"

    def node_joined(self, instance: str, node: Object) -> None:
        with self.sandbox.lock:
            self.machines.add_route(instance, uid_of(node))

    def in_tree_source(self, disk: str) -> Object:
        return {"gcePersistentDisk": {"pdName": links.parse(disk).name, "fsType": "ext4"}}

    def disk_of(self, volume: Object) -> str:
        if name := dig(volume, "spec", "gcePersistentDisk", "pdName"):
            return self.home.in_zone("disks", name)
        return str(dig(volume, "spec", "csi", "volumeHandle") or "")

    def reserve_address(self, name: str, *, everywhere: bool = False) -> str:
        """The user's own address: a regional one for a Service, or a global one for an Ingress."""
        return self.sandbox.insert((self.home.in_project if everywhere else self.home.in_region)("addresses", name))

    def leave_leftovers(self) -> Planted:
        with self.sandbox.lock:
            return Planted(self.sandbox, leftovers.leftovers(self.sandbox, self.home, self.balancers, self.machines))

    def plant_decoys(self) -> Planted:
        with self.sandbox.lock:
            return Planted(self.sandbox, leftovers.decoys(self.sandbox, self.home, self.balancers, self.machines))
