"""Where one cluster lives, the IDs from which its controllers make names, and the parts that they make."""

import json
import secrets
import uuid
from dataclasses import dataclass, field

from kube_teardown.sandbox.objects import Object

REGION = "europe-west1"
ZONE = f"{REGION}-b"
HEALTH_CHECKERS = ("130.211.0.0/22", "35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22")
"""The ranges from which Google's load balancers probe."""


@dataclass
class Part:
    id: str
    fields: Object
    shared: bool = False
    """Whether the cluster's other load balancers may use it too. It goes with the last of them."""
    members: list[Object] = field(default_factory=list)


@dataclass
class Home:
    name: str
    project: str
    network_project: str
    uid: str = field(default_factory=lambda: secrets.token_hex(8))
    """The key `uid` of the ConfigMap `ingress-uid`."""
    provider_uid: str = ""
    """Its key `provider-uid`, which is the same but in a federation."""
    kube_system_uid: str = field(default_factory=lambda: str(uuid.uuid4()))

    def __post_init__(self) -> None:
        self.provider_uid = self.provider_uid or self.uid

    @property
    def network(self) -> str:
        return f"projects/{self.network_project}/global/networks/default"

    @property
    def subnetwork(self) -> str:
        return f"projects/{self.network_project}/regions/{REGION}/subnetworks/default"

    @property
    def tag(self) -> str:
        """The network tag of its instances."""
        return f"kubernetes-cluster-{self.name}"

    def in_project(self, collection: str, name: str) -> str:
        return f"projects/{self.project}/global/{collection}/{name}"

    def in_region(self, collection: str, name: str) -> str:
        return f"projects/{self.project}/regions/{REGION}/{collection}/{name}"

    def in_zone(self, collection: str, name: str, zone: str = ZONE) -> str:
        return f"projects/{self.project}/zones/{zone}/{collection}/{name}"

    def in_network(self, collection: str, name: str) -> str:
        """Firewalls and routes are in the network's project."""
        return f"projects/{self.network_project}/global/{collection}/{name}"

    def firewall(
        self, name: str, ports: list[str], protocol: str = "tcp", shared: bool = False, **more: object
    ) -> Part:
        fields = {
            "network": self.network,
            "sourceRanges": list(HEALTH_CHECKERS),
            "targetTags": [self.tag],
            "allowed": [{"IPProtocol": protocol, "ports": ports}],
        }
        return Part(self.in_network("firewalls", name), fields | more, shared)


def described(values: dict[str, str], prefix: str = "kubernetes.io/", comma: str = ",") -> str:
    """A description as the controllers write it."""
    return json.dumps({prefix + key: value for key, value in values.items()}, separators=(comma, ":"))


def with_uid(manifest: Object) -> Object:
    """An object as a cluster that does not run here would hold it."""
    return manifest | {"metadata": manifest["metadata"] | {"uid": str(uuid.uuid4())}}
