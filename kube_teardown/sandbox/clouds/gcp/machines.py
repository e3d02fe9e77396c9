"""One cluster's instances with their boot disks and routes, and the disks of its claims."""

import re
import secrets

from kube_teardown.sandbox.clouds.gcp import links
from kube_teardown.sandbox.clouds.gcp.home import REGION, Home, described
from kube_teardown.sandbox.clouds.gcp.kinds import REGIONS
from kube_teardown.sandbox.clouds.gcp.server import GcpServer
from kube_teardown.sandbox.objects import Object


class Machines:
    """Callers hold the server's lock."""

    def __init__(self, server: GcpServer, home: Home):
        self._server, self._home = server, home
        self._boot_disks: dict[str, str] = {}
        self.routes: dict[str, str] = {}
        """By instance."""
        self.passed_over: set[str] = set()
        """Routes that the controller will not be there to remove."""
        self.makes_routes = True

    def instances(self) -> list[str]:
        return [id for id in self._boot_disks if links.parse(id) in self._server.store]

    def parts(self, instance: str) -> set[str]:
        return {each[instance] for each in (self._boot_disks, self.routes) if instance in each}

    def add_instance(self, node_name: str) -> str:
        """It goes to another zone if a neighbour's has the same name."""
        home, name = self._home, _valid(node_name.partition(".")[0])
        zones = REGIONS[REGION]
        zone = next((z for z in zones if self._is_free(home.in_zone("disks", name, z))), zones[0])
        disk = self._server.insert(home.in_zone("disks", name, zone), sizeGb="25")
        id = self._server.insert(
            home.in_zone("instances", name, zone),
            machineType=links.BASE + home.in_zone("machineTypes", "e2-standard-2", zone),
            canIpForward=True,
            tags={"items": [home.tag]},
            networkInterfaces=[{"name": "nic0", "network": home.network, "subnetwork": home.subnetwork}],
            disks=[{"source": disk, "deviceName": "persistent-disk-0", "boot": True, "autoDelete": True}],
        )
        self._boot_disks[id] = disk
        return id

    def add_route(self, instance: str, node_uid: str) -> None:
        if self.makes_routes:
            self.routes[instance] = self._server.insert(
                self._home.in_network("routes", f"kubernetes-{node_uid}"),
                description="k8s-node-route",
                network=self._home.network,
                destRange=f"172.25.{len(self.routes) % 256}.0/24",
                nextHopInstance=instance,
            )

    def delete_instance(self, id: str) -> None:
        self._server.delete(id)
        if (route := self.routes.get(id)) and route not in self.passed_over:
            self._server.delete(route)

    def add_disk(self, name: str, claim: Object | None) -> str:
        id = self._home.in_zone("disks", _valid(name))
        if not self._is_free(id):
            id = self._home.in_zone("disks", f"{_valid(name)[:54]}-{secrets.token_hex(4)}")
        description = None
        if claim:
            about = {"pv/name": name, "pvc/name": claim["metadata"]["name"]}
            about["pvc/namespace"] = claim["metadata"]["namespace"]
            keys = {f"kubernetes.io/created-for/{key}": value for key, value in about.items()}
            description = described(keys | {"storage.gke.io/created-by": "pd.csi.storage.gke.io"}, "")
        type = links.BASE + self._home.in_zone("diskTypes", "pd-balanced")
        return self._server.insert(id, description=description, type=type)

    def _is_free(self, id: str) -> bool:
        return links.parse(id) not in self._server.store


def _valid(name: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", name.lower())
    return (name if name[:1].isalpha() else f"x{name}")[:63].rstrip("-")
