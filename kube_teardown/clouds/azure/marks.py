"""What the record notes while the cluster can still be asked, and what a later look reads from those marks."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import sha256
from ipaddress import ip_address, ip_network

from kube_teardown.clouds.azure import ids
from kube_teardown.clouds.marks import balancer_name, labelled, mark
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NODES, SERVICES, VOLUMES, Exposed, Node
from kube_teardown.kube.errors import ForbiddenError

# A full note drops the labels that sort last.
GROUP, HINT, NODE, SERVICE, TO_NODES, UNSEEN = "group", "hint", "node", "service", "to-nodes", "unseen"
GROUP_ANNOTATIONS = (
    "service.beta.kubernetes.io/azure-load-balancer-resource-group",
    "service.beta.kubernetes.io/azure-pls-resource-group",
)
NO_FLOATING_ADDRESS = "service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip"
"""With this, security rules list the Nodes' addresses in place of the Service's."""
APPLICATION_GATEWAYS = ("azure/application-gateway", "azure-application-gateway", "azure-alb-external")
BALANCER_NAME = "a[0-9a-f]{31}"


def of_balancer(exposed: Exposed) -> list[str]:
    name, spec = f"{exposed.namespace}/{exposed.name}", exposed.spec
    if exposed.type is SERVICES:
        to_nodes = [mark(TO_NODES, name)] if exposed.annotations.get(NO_FLOATING_ADDRESS, "").lower() == "true" else []
        return [mark(SERVICE, balancer_name(exposed), name), *_hints(exposed), *to_nodes]
    classes = (spec.ingress_class_name, spec.gateway_class_name, exposed.annotations.get("kubernetes.io/ingress.class"))
    return [mark(UNSEEN, exposed.type.name, name)] if any(each in APPLICATION_GATEWAYS for each in classes) else []


def of_cluster(workload: Api, unchecked: list[str]) -> set[str]:
    """Has the groups of Services and volumes too, since keep tags are looked for before those steps note anything."""
    found = {each for page, _ in workload.pages(NODES) for node in page for each in of_node(node)}
    try:
        found.update(each for page, _ in workload.pages(SERVICES) for service in page for each in _hints(service))
        disks = ids.disks(volume.disk for page, _ in workload.pages(VOLUMES) for volume in page)
        found.update(mark(HINT, ids.group(disk)) for disk in disks)
    except ForbiddenError as error:
        unchecked.append(f"keep tags in the resource groups that Services and volumes name: cannot read {error.path}")
    return found


def _hints(service: Exposed) -> Iterator[str]:
    names = (service.annotations.get(key, "").strip().lower() for key in GROUP_ANNOTATIONS)
    return (mark(HINT, name) for name in names if re.fullmatch(ids.GROUP_NAME, name))


def of_node(node: Node) -> Iterator[str]:
    if machine := ids.machine(node.spec.provider_id):
        yield mark(GROUP, ids.group(machine), *filter(None, [ids.scale_set(machine).rpartition("/")[2]]))
        hops = (each.address for each in node.status.addresses or () if each.type == "InternalIP")
        routes = {_route(node.name, pods, hop) for hop in hops for pods in node.spec.pod_cidrs}
        yield mark(NODE, _digest(machine), *sorted(routes - {""}))


def _route(node: str, pods: str, hop: str) -> str:
    try:
        network, address = ip_network(pods, strict=False), ip_address(hop)
    except ValueError:
        return ""
    return _digest(f"{node.lower()} {network} {address}") if network.version == address.version else ""


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:10]


class Marks:
    def __init__(self, noted: Collection[str]):
        self.node_groups = {group for group, *_ in labelled(noted, GROUP)}
        self.scale_sets = {(group, name) for group, *names in labelled(noted, GROUP) for name in names}
        self.hinted_groups = {group for group, *_ in labelled(noted, HINT)}
        self.application_gateways = sorted(" ".join(words) for words in labelled(noted, UNSEEN))
        self.open_to_nodes = sorted(name for name, *_ in labelled(noted, TO_NODES))
        self.services = {words[0]: words[-1] for words in labelled(noted, SERVICE)}
        """Each Service's `namespace/name`, by the name that its UID gives to what is made for it."""
        self._nodes: set[str] = set()
        self._routes: dict[str, set[str]] = defaultdict(set)
        for machine, *routes in labelled(noted, NODE):
            self._nodes.add(machine)
            for route in routes:
                self._routes[route].add(machine)

    def service_in(self, name: str) -> str:
        """The Service whose UID is a part of this name, between dashes. Empty if none of ours is."""
        return next((self.services[part] for part in name.lower().split("-") if part in self.services), "")

    def is_node(self, machine: str) -> bool:
        return _digest(machine) in self._nodes

    def route_to(self, node: str, pods: str, hop: str, machines: Collection[str]) -> list[str] | None:
        """Those of the machines that such a route leads to. None if no Node had that name, pod range and address."""
        digests = self._routes.get(_route(node, pods, hop))
        return [machine for machine in machines if _digest(machine) in digests] if digests else None
