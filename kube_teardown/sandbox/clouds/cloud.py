"""The cloud as the stand-in controllers see it. Whatever is left in its inventory would bill."""

import itertools
import threading
from typing import Literal, Protocol

from kube_teardown.sandbox.dialect import AWS, Dialect
from kube_teardown.sandbox.objects import Object, dig
from kube_teardown.sandbox.planes.plane import Plane

Kind = Literal["load-balancer", "disk", "instance", "bucket", "user"]
_PREFIXES = {"load-balancer": "lb", "disk": "vol", "instance": "i", "bucket": "bucket", "user": "user"}


class Cloud(Protocol):
    @property
    def region(self) -> str: ...

    @property
    def dialect(self) -> Dialect: ...

    def create(self, kind: Kind, name: str, owner: Object | None = None) -> str:
        """Returns the id. A disk's id is its CSI handle.

        `owner` is a load balancer's Service, Ingress or Gateway, whose key is `name`, or a provisioned disk's claim.
        """

    def delete(self, kind: Kind, id: str) -> None:
        """Does nothing if it is gone already."""

    def inventory(self) -> list[tuple[str, str]]:
        """The (kind, id) of all that `create` made and that is alive, whoever may have deleted the rest."""

    def address(self, id: str) -> str:
        """A load balancer's host name or IP address."""

    def annotations(self, id: str) -> dict[str, str]:
        """What a load balancer's controller writes on its object."""

    def provider_id(self, instance: str) -> str: ...

    def node_joined(self, instance: str, node: Object) -> None:
        """Does what the cloud's controller does for a new Node, such as making its route."""

    def in_tree_source(self, disk: str) -> Object:
        """The part of a volume's spec that names the disk without a CSI driver."""

    def disk_of(self, volume: Object) -> str:
        """The id of a volume's disk, in either spelling. Empty if it names none."""


class HasIds(Protocol):
    def ids(self) -> set[str]:
        """Of everything that exists."""


class Planted(dict[str, str]):
    """Ids, each under a name that says what it is."""

    def __init__(self, server: HasIds, ids: dict[str, str]):
        super().__init__(ids)
        self._server = server

    def alive(self) -> dict[str, str]:
        existing = self._server.ids()
        return {name: id for name, id in self.items() if id in existing}


class Account(Cloud, Protocol):
    """One cluster's part of a stand-in cloud that the product can call."""

    @property
    def sandbox(self) -> HasIds: ...

    def install(self, plane: Plane) -> None:
        """Called before any stand-in runs. Writes what the cloud's controllers keep in a cluster."""

    def settings(self) -> Object:
        """What a record has under `spec.cloud.PROVIDER`."""

    def secret_data(self) -> dict[str, str]:
        """The credentials, under Kubermatic's keys."""

    def credentials_env(self) -> dict[str, str]:
        """The same credentials, as a user without a Secret would set them."""

    def kubermatic_settings(self, of_2020: bool) -> Object:
        """What a Kubermatic Cluster has under `spec.cloud.PROVIDER`, but for `credentialsReference`."""

    def clean_up_as_kubermatic(self) -> None:
        """Deletes what Kubermatic's own finalizers stand for."""

    def parts(self, id: str) -> set[str]:
        """The ids, as `ids` has them, of all that `create` made for this id alone, alive or not."""

    def leave_leftovers(self) -> Planted:
        """What no controller will remove, and a teardown can prove ours and must delete. Call it on a full cluster."""

    def plant_decoys(self) -> Planted:
        """What looks like ours, and a teardown must spare."""


class CloudSandbox(HasIds, Protocol):
    """A stand-in for a cloud's API."""

    def cloud(self, cluster_name: str, beside: Account | None = None) -> Account:
        """A new cluster's part, with credentials of its own. With `beside`, in that one's network or group."""

    def env(self) -> dict[str, str]:
        """What points the product here. It has no credentials."""

    def reset(self) -> None: ...


class SpeaksAws:
    """How a cluster on AWS names its machines and disks."""

    region: str
    dialect = AWS

    def annotations(self, id: str) -> dict[str, str]:
        return {}

    def provider_id(self, instance: str) -> str:
        return f"aws:///{self.region}a/{instance}"

    def node_joined(self, instance: str, node: Object) -> None:
        """Pods get addresses of the VPC, so a Node needs no route."""

    def in_tree_source(self, disk: str) -> Object:
        return {"awsElasticBlockStore": {"volumeID": f"aws://{self.region}a/{disk}"}}

    def disk_of(self, volume: Object) -> str:
        in_tree = dig(volume, "spec", "awsElasticBlockStore", "volumeID")
        return str(in_tree.rpartition("/")[2] if in_tree else dig(volume, "spec", "csi", "volumeHandle") or "")


class MemoryCloud(SpeaksAws):
    region = "eu-central-1"
    _serials = itertools.count(1)

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._alive: set[tuple[str, str]] = set()

    def create(self, kind: Kind, name: str, owner: Object | None = None) -> str:
        with self._lock:
            id = f"{_PREFIXES[kind]}-{next(self._serials):017x}"
            self._alive.add((kind, id))
        return id

    def delete(self, kind: Kind, id: str) -> None:
        with self._lock:
            self._alive.discard((kind, id))

    def inventory(self) -> list[tuple[str, str]]:
        with self._lock:
            return sorted(self._alive)

    def address(self, id: str) -> str:
        return f"{id}.cloud.invalid"
