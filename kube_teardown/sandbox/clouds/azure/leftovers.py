"""What a broken controller leaves behind, and what looks like it and must be spared."""

import secrets
import uuid
from typing import Protocol

from kube_teardown.sandbox.clouds.azure.machines import Machines
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.clouds.azure.security_rules import SecurityRules
from kube_teardown.sandbox.clouds.azure.services import CLUSTER, Exposure, Services
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX, Port, Wish
from kube_teardown.sandbox.clouds.cloud import Kind
from kube_teardown.sandbox.objects import Object, new


class Neighbour(Protocol):
    in_tree: bool
    machines: Machines

    def create(self, kind: Kind, name: str, owner: Object | None = None) -> str: ...

    def add_service(self, key: str, annotations: dict[str, str] | None = None, **spec: object) -> Exposure: ...

    def add_machine(self, name: str) -> str: ...


def of_service(services: Services, wish: Wish) -> dict[str, str]:
    """What is left of the time when the Service also had an IPv6 address, and when it was internal."""
    ports = (Port("TCP", 8443, 30443),)
    public = services.expose(Wish(wish.key, wish.name, ports, family="IPv6"), in_tree=True)
    internal = services.expose(Wish(wish.key, wish.name, ports, True, "former", private_link=True), in_tree=False)
    return {
        "public address": public.address,
        "frontend": public.frontend,
        "rule": public.rules[0],
        "probe": public.rules[1],
        "security rule": public.security_rules[0],
        "internal frontend": internal.frontend,
        "Private Link service": internal.private_link,
    }


def of_neighbour(neighbour: Neighbour) -> dict[str, str]:
    """A second cluster with the default name, whose Services and claims are named as ours usually are."""
    machine = neighbour.machines.made[neighbour.add_machine(f"node-{secrets.token_hex(4)}")]
    web = neighbour.add_service("shop/web")
    internal = neighbour.add_service("shop/api", {f"{PREFIX}{each}": "true" for each in _PRIVATE})
    disk = neighbour.create("disk", f"pvc-{uuid.uuid4()}", new("v1", "PersistentVolumeClaim", "shop/uploads"))
    neighbour.in_tree = True
    old = neighbour.add_service("shop/old")
    made = {
        "machine": machine.id,
        "route": machine.route,
        "frontend": web.frontend,
        "rule": web.rules[0],
        "probe": web.rules[1],
        "public address": web.address,
        "shared security rule": web.security_rules[0],
        "internal frontend": internal.frontend,
        "Private Link service": internal.private_link,
        "older address": old.address,
        "older security rule": old.security_rules[0],
        "disk": disk,
    }
    return {f"neighbour's {name}": id for name, id in made.items()}


_PRIVATE = ("load-balancer-internal", "pls-create")


def of_user(network: Network) -> dict[str, str]:
    mark = secrets.token_hex(3)
    disk = network.add_disk(f"backup-{mark}")
    ssh = {"protocol": "Tcp", "sourceAddressPrefix": "192.0.2.0/24", "destinationPortRange": "22"}
    made = {
        "address": network.add_address(f"ingress-{mark}"),
        "address with a tag called service": network.add_address(f"shop-{mark}", {"service": "shop/web"}),
        "address with the cluster's name": network.add_address(
            f"{CLUSTER}-egress-{mark}", {"k8s-azure-cluster-name": CLUSTER, "k8s-azure-service": ""}
        ),
        "security rule": SecurityRules(network).add(f"ssh-{mark}", ssh, "*"),
        "route": network.add_route(f"to-office-{mark}", network.new_pod_range(), "10.0.255.4"),
        "disk": disk,
        "snapshot": network.add_snapshot(f"backup-{mark}", disk),
    }
    return {f"user's {name}": id for name, id in made.items()}
