"""What an installer prepares in a group, and the plain resources that are then made in it."""

import itertools

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.resources import Resources
from kube_teardown.sandbox.objects import Object


class Network:
    """Clusters in one group share it. Its attributes are ids."""

    def __init__(self, resources: Resources, group: str):
        self.resources, self.group, self.region = resources, group, resources[group]["location"]
        self._ranges = itertools.count()
        name = ids.name_of(group)
        self.security_group = self.make(kinds.SECURITY_GROUP, name, {})
        self.route_table = self.make(kinds.ROUTE_TABLE, name, {})
        self.availability_set = self.make(kinds.AVAILABILITY_SET, name, {})
        self.virtual_network = self.make(kinds.NETWORK, name, {"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}})
        self.subnet = self.add_subnet(name)

    def id_of(self, type: str, name: str, group: str = "") -> str:
        """`group` is the name of another group in the same subscription."""
        scope = f"{ids.parent_of(self.group)}/resourceGroups/{group}" if group else self.group
        return f"{scope}/providers/{type}/{name}"

    def make(self, type: str, name: str, properties: Object, group: str = "", **fields: object) -> str:
        body = {"location": self.region, "properties": properties, **fields}
        return str(self.resources.put(self.id_of(type, name, group), body)["id"])

    def add_subnet(self, name: str) -> str:
        """Returns the one of that name, if there is one."""
        with self.resources.lock:
            if (id := f"{self.virtual_network}/subnets/{name}") not in self.resources:
                properties = {
                    "addressPrefix": f"10.{len(self.resources[self.virtual_network]['properties']['subnets'])}.0.0/16",
                    "networkSecurityGroup": {"id": self.security_group},
                    "routeTable": {"id": self.route_table},
                }
                self.resources.put(id, {"properties": properties})
            return id

    def add_address(self, name: str, tags: dict[str, str] | None = None, group: str = "", version: str = "IPv4") -> str:
        properties = {"publicIPAllocationMethod": "Static", "publicIPAddressVersion": version}
        return self.make(kinds.ADDRESS, name, properties, group, sku={"name": "Standard"}, tags=tags)

    def add_disk(self, name: str, tags: dict[str, str] | None = None, group: str = "", size: int = 1) -> str:
        properties = {"creationData": {"createOption": "Empty"}, "diskSizeGB": size}
        return self.make(kinds.DISK, name, properties, group, sku={"name": "StandardSSD_LRS"}, tags=tags)

    def add_snapshot(self, name: str, disk: str) -> str:
        return self.make(kinds.SNAPSHOT, name, {"creationData": {"createOption": "Copy", "sourceResourceId": disk}})

    def add_route(self, name: str, prefix: str, next_hop: str) -> str:
        properties = {"addressPrefix": prefix, "nextHopType": "VirtualAppliance", "nextHopIpAddress": next_hop}
        return str(self.resources.put(f"{self.route_table}/routes/{name}", {"properties": properties})["id"])

    def add_private_endpoint(self, name: str, service: str) -> str:
        """Someone's connection to a Private Link service."""
        connection = {"name": name, "properties": {"privateLinkServiceId": service}}
        properties = {"subnet": {"id": self.subnet}, "privateLinkServiceConnections": [connection]}
        return self.make(kinds.PRIVATE_ENDPOINT, name, properties)

    def attach(self, disk: str, machine: str, delete_option: str = "Detach") -> None:
        with self.resources.editing(machine) as body:
            disks = body["properties"]["storageProfile"]["dataDisks"]
            entry = {"lun": len(disks), "name": ids.name_of(disk), "createOption": "Attach"}
            disks.append(entry | {"managedDisk": {"id": disk}, "deleteOption": delete_option})

    def ip_of(self, address: str) -> str:
        return str(self.resources[address]["properties"]["ipAddress"])

    def new_pod_range(self) -> str:
        high, low = divmod(next(self._ranges), 256)
        return f"10.{244 + high}.{low}.0/24"
