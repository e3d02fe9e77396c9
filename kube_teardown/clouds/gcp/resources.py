"""A resource as the API lists it, cut down to what decides whose it is and when it can go."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from kube_teardown.clouds.gcp import kinds, paths
from kube_teardown.clouds.gcp.kinds import Kind

NODE_ROUTE = "k8s-node-route"
_GOING = ("DELETING", "STOPPING", "PENDING_STOP", "DEPROVISIONING")


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    id: str
    kind: Kind
    name: str
    said: Mapping[str, str]
    """The JSON object that a controller wrote into its description."""
    labels: Mapping[str, str]
    fingerprint: str
    """Of its labels."""
    ip: str
    network: str
    subnetwork: str
    uses: tuple[str, ...]
    users: tuple[str, ...]
    """What a disk or an address is attached to."""
    instances: tuple[str, ...]
    """What a pool, a group or a route sends traffic to."""
    size: int
    """How many members a group has. Which they are takes a call of its own."""
    takes: Mapping[str, str]
    """The device name of each disk that goes with this instance, by the disk's id."""
    is_node_route: bool
    is_protected: bool
    going: bool

    def __str__(self) -> str:
        return f"{self.kind.name} {self.id}"

    def is_endpoint_group_of(self, cluster_uid: str) -> bool:
        return self.kind is kinds.ENDPOINT_GROUP and bool(cluster_uid) and self.said.get("cluster-uid") == cluster_uid

    @classmethod
    def read(cls, kind: Kind, item: Mapping[str, Any]) -> Self:
        """Raises KeyError, TypeError, AttributeError or ValueError if the item is not in the API's shape."""
        if not (id := paths.of_link(item["selfLink"])):
            raise ValueError("no selfLink")
        interface = next(iter(item.get("networkInterfaces", ())), item)
        doomed = (disk for disk in item.get("disks", ()) if disk.get("autoDelete") and "source" in disk)
        return cls(
            id=id,
            kind=kind,
            name=paths.name(id),
            said=_said(item.get("description", "")),
            labels=item.get("labels", {}),
            fingerprint=item.get("labelFingerprint", ""),
            ip=(item.get("IPAddress") or item.get("address", "")).partition("/")[0].lower(),
            network=paths.of_link(interface.get("network", "")),
            subnetwork=paths.of_link(interface.get("subnetwork", "")),
            uses=_ids(list(_links(item, kind.links))) if kind.links else (),
            users=_ids(item.get("users", ())),
            instances=_ids([*item.get("instances", ()), item.get("nextHopInstance", "")]),
            size=int(item.get("size", 0)),
            takes={paths.of_link(disk["source"]): disk.get("deviceName", "") for disk in doomed},
            is_node_route=kind is kinds.ROUTE and item.get("description") == NODE_ROUTE,
            is_protected=bool(item.get("deletionProtection")),
            going=item.get("status") in _GOING,
        )


Inventory = dict[str, Resource]


def _said(description: str) -> dict[str, str]:
    try:
        found = json.loads(description) if description.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    return {key: value for key, value in found.items() if isinstance(value, str)}


def _ids(links: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(paths.of_link, links))))


def _links(value: Any, fields: Collection[str], is_wanted: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _links(each, fields, key in fields)
    elif isinstance(value, list):
        for each in value:
            yield from _links(each, fields, is_wanted)
    elif is_wanted and isinstance(value, str):
        yield value
