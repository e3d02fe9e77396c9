"""What the record notes so that a resource can be proved to be the cluster's, and the same read back.

The labels sort by how much hangs on them, since a full note leaves out the marks that sort last.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from kube_teardown.clouds.gcp import names, paths
from kube_teardown.clouds.gcp.controllers import GATEWAY_FINALIZER
from kube_teardown.clouds.marks import balancer_name, labelled, mark
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CONFIG_MAPS, GATEWAYS, NODES, SERVICES, VOLUMES, Exposed, Volume
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Object

CHOSEN = "chosen"
"""The name or IP of an address or a certificate that the user gave to a load balancer."""
GATEWAY = "gateway"
"""A Gateway, its addresses, and a digest of each resource that its controller says it has made."""
SERVICE = "service"
"""The name of a Service's load balancer, the Service, and its addresses."""
CLUSTER_ID = "cluster"
STANDALONE = "endpoints"
"""A digest of a Service that asks for endpoint groups of its own."""
NODE = "node"
"""Digests of a Node's UID and of its instance."""
ZONES = "zones"
"""A digest of the name of a disk whose handle has no zone, and the zones that its volume asks for."""

_CHOOSING = (
    "kubernetes.io/ingress.global-static-ip-name",
    "kubernetes.io/ingress.regional-static-ip-name",
    "ingress.gcp.kubernetes.io/pre-shared-cert",
    "networking.gke.io/load-balancer-ip-addresses",
)
_MADE_FOR_GATEWAY = (
    "addresses",
    "backend-services",
    "firewalls",
    "forwarding-rules",
    "health-checks",
    "ssl-certificates",
    "target-http-proxies",
    "target-https-proxies",
    "target-proxies",
    "url-maps",
)
_RANDOM_ID = re.compile(r"[0-9a-f]{16,32}")
_WORD = re.compile(r"[-.:\w]{1,63}", re.ASCII)
_DISK_DRIVER = "pd.csi.storage.gke.io"


class _Settings(Object):
    data: dict[str, str] = Field(default_factory=dict, repr=False)


def digest(text: str) -> str:
    """60 bits of a hash of the whole text."""
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())[:10].decode()


def of_balancer(exposed: Exposed) -> Iterator[str]:
    title, addresses = f"{exposed.namespace}/{exposed.name}", list(filter(_WORD.fullmatch, exposed.addresses))
    in_spec = [exposed.spec.load_balancer_ip, *(each.value for each in exposed.spec.addresses)]
    chosen = ",".join([*in_spec, *(exposed.annotations.get(key, "") for key in _CHOOSING)])
    yield from (mark(CHOSEN, name) for name in _names_in(chosen))
    if exposed.type is SERVICES:
        yield mark(SERVICE, balancer_name(exposed), title, *addresses)
    elif exposed.type is GATEWAYS and addresses and GATEWAY_FINALIZER in exposed.finalizers:
        listed = ",".join(exposed.annotations.get(f"networking.gke.io/{key}", "") for key in _MADE_FOR_GATEWAY)
        if made := sorted({digest(name) for name in _names_in(listed) if name.startswith("gkegw")}):
            yield mark(GATEWAY, title, ",".join(addresses), *made)


def of_cluster(workload: Api, unchecked: list[str]) -> Iterator[str]:
    for read, what in (
        (_ids, "what the load balancers share, such as the nodes' health check"),
        (_standalone, "which endpoint groups a Service asks for"),
        (_nodes, "the Nodes' routes"),
        (_disks, "disks whose volumes give no zone"),
    ):
        try:
            yield from read(workload, unchecked)
        except ForbiddenError as error:
            unchecked.append(f"in Google Cloud, {what}: {error}")


def _names_in(listed: str) -> Iterator[str]:
    return filter(_WORD.fullmatch, (paths.name(each.strip()) for each in listed.split(",")))


def _ids(workload: Api, unchecked: list[str]) -> Iterator[str]:
    """It lists, since the released role may not `get` a ConfigMap."""
    found = workload.list(replace(CONFIG_MAPS, model=_Settings), "kube-system", fields="metadata.name=ingress-uid")
    ids = {each.data.get(key, "") for each in found if isinstance(each, _Settings) for key in ("uid", "provider-uid")}
    yield from (mark(CLUSTER_ID, id) for id in ids if _RANDOM_ID.fullmatch(id))
    if found and not all(map(_RANDOM_ID.fullmatch, ids - {""} or {""})):
        unchecked.append(
            "in Google Cloud, what is named after the ID in the ConfigMap kube-system/ingress-uid: "
            "that ID is not a random one, so another cluster may have it too"
        )


def _standalone(workload: Api, _: list[str]) -> Iterator[str]:
    def asks(service: Exposed) -> bool:
        try:
            return bool(json.loads(service.annotations["cloud.google.com/neg"])["exposed_ports"])
        except (KeyError, TypeError, ValueError):
            return False

    services = workload.snapshot(SERVICES, where=asks)[0]
    return (mark(STANDALONE, digest(f"{each.namespace}/{each.name}")) for each in services)


def _nodes(workload: Api, _: list[str]) -> Iterator[str]:
    for node in workload.list(NODES):
        for instance in paths.of_instances([node.spec.provider_id]):
            yield mark(NODE, digest(node.uid), digest(instance))


def _disks(workload: Api, _: list[str]) -> Iterator[str]:
    for volume in workload.snapshot(VOLUMES, where=_is_a_disks)[0]:
        if (handle := paths.read_handle(volume.disk)) and not handle.place:
            zones = (zone for each in volume.places for zone in each.split("__"))
            yield mark(ZONES, digest(handle.name), *sorted(filter(names.ZONE_OR_REGION.fullmatch, zones)))


def _is_a_disks(volume: Volume) -> bool:
    return volume.spec.csi.driver == _DISK_DRIVER if volume.spec.csi else volume.spec.in_tree is not None


class Noted:
    """The marks of one record."""

    def __init__(self, evidence: Evidence):
        marks = evidence.marks
        self.ids = {id for id, *_ in labelled(marks, CLUSTER_ID) if _RANDOM_ID.fullmatch(id)}
        self.chosen = {name for name, *_ in labelled(marks, CHOSEN)}
        self.gateways = [(title, set(ips.split(",")), set(made)) for title, ips, *made in labelled(marks, GATEWAY)]
        self.services: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        """By a load balancer's name: its Service and addresses, each time that they were seen to differ."""
        for name, title, *addresses in labelled(marks, SERVICE):
            self.services[name].append((title, addresses))
        self._standalone = {each for each, *_ in labelled(marks, STANDALONE)}
        self._zones = {name: set(zones) for name, *zones in labelled(marks, ZONES)}
        self._nodes = {uid for uid, *_ in labelled(marks, NODE)}
        self._instances = {instance for _, instance, *_ in labelled(marks, NODE)}
        self.has_cluster = bool(evidence.cluster_uid and (self.ids or self._nodes))
        """Whether a run read the cluster's own marks. It does so only while the Nodes stand."""
        self.knows_all_nodes = bool(self._nodes) and not evidence.more_marks
        named = evidence.nodes | evidence.all_nodes | evidence.machines | evidence.control_plane
        self._named = paths.of_instances(named | evidence.ending_with_control_plane)

    def has_node(self, uid: str) -> bool:
        return digest(uid) in self._nodes

    def has_instance(self, id: str) -> bool:
        return id in self._named or digest(id) in self._instances

    def has_own_endpoint_groups(self, service: str) -> bool:
        return digest(service) in self._standalone

    def zones_of(self, disk_name: str) -> set[str] | None:
        """None if no volume without a zone in its handle was seen to name such a disk."""
        return self._zones.get(digest(disk_name))
