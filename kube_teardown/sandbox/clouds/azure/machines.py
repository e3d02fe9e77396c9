"""A cluster's machines: single ones as Kubermatic makes them, or those of a scale set. Each Node has a route."""

import itertools
import secrets
from dataclasses import dataclass, field

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.objects import Object


@dataclass
class Machine:
    id: str
    ip: str
    member: str
    """The id of the resource that lists its pools."""
    parts: set[str] = field(default_factory=set)
    route: str = ""


class Machines:
    _serials = itertools.count()

    def __init__(self, network: Network):
        self._network, self._resources = network, network.resources
        self._scale_set = f"pool-{secrets.token_hex(4)}-vmss"
        self.made: dict[str, Machine] = {}

    def add(self, name: str, in_scale_set: bool) -> Machine:
        machine = self._add_to_set(name) if in_scale_set else self._add_single(name)
        self.made[machine.id] = machine
        return machine

    def alive(self) -> list[Machine]:
        return [each for each in self.made.values() if each.id in self._resources]

    def join(self, machine: Machine, pool: str) -> None:
        with self._resources.editing(machine.member) as body:
            pools = _pools_in(body)
            if all(not ids.same(each["id"], pool) for each in pools):
                pools.append({"id": pool})

    def leave(self, balancer: str) -> None:
        for machine in self.alive():
            with self._resources.editing(machine.member) as body:
                pools = _pools_in(body)
                pools[:] = [each for each in pools if not ids.within(each["id"], balancer)]

    def _add_single(self, name: str) -> Machine:
        network = self._network
        while network.id_of(kinds.MACHINE, name) in self._resources:
            name += "-2"
        interface = network.make(kinds.INTERFACE, f"{name}-netiface", self._interface())
        disk = network.add_disk(f"{name}_OsDisk_1_{secrets.token_hex(16)}", size=30)
        os_disk = {"name": ids.name_of(disk), "createOption": "FromImage", "managedDisk": {"id": disk}}
        properties = _machine(name) | {
            "availabilitySet": {"id": network.availability_set},
            "storageProfile": {"osDisk": os_disk | {"deleteOption": "Delete"}, "dataDisks": []},
            "networkProfile": {
                "networkInterfaces": [{"id": interface, "properties": {"primary": True, "deleteOption": "Delete"}}]
            },
        }
        id = network.make(kinds.MACHINE, name, properties)
        ip = self._resources[interface]["properties"]["ipConfigurations"][0]["properties"]["privateIPAddress"]
        return Machine(id, ip, interface, {id, interface, disk})

    def _add_to_set(self, name: str) -> Machine:
        network, serial = self._network, next(self._serials)
        profile = {"networkInterfaceConfigurations": [{"name": self._scale_set, "properties": self._interface()}]}
        if (scale_set := network.id_of(kinds.SCALE_SET, self._scale_set)) not in self._resources:
            network.make(kinds.SCALE_SET, self._scale_set, {"virtualMachineProfile": {"networkProfile": profile}})
        body = {"location": network.region, "properties": _machine(name) | {"networkProfileConfiguration": profile}}
        id = self._resources.put(f"{scale_set}/virtualMachines/{serial}", body)["id"]
        return Machine(id, f"10.0.{128 + serial // 250 % 100}.{4 + serial % 250}", id, {id})

    def _interface(self) -> Object:
        properties = {"primary": True, "privateIPAddressVersion": "IPv4", "subnet": {"id": self._network.subnet}}
        return {"enableIPForwarding": True, "ipConfigurations": [{"name": "ipconfig1", "properties": properties}]}


def _machine(name: str) -> Object:
    return {
        "hardwareProfile": {"vmSize": "Standard_D2s_v3"},
        "osProfile": {"computerName": name},
        "storageProfile": {"dataDisks": []},
    }


def _pools_in(member: Object) -> list[Object]:
    properties = member["properties"]
    if profile := properties.get("networkProfileConfiguration"):
        properties = profile["networkInterfaceConfigurations"][0]["properties"]
    pools: list[Object] = properties["ipConfigurations"][0]["properties"].setdefault(
        "loadBalancerBackendAddressPools", []
    )
    return pools
