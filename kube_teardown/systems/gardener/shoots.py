"""Gardener's Shoot, and which one a teardown is pinned to."""

from datetime import timedelta

from pydantic import Field

from kube_teardown import durations
from kube_teardown.errors import RefusedError
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import CHECKED_KEEPS, SHOOT_UID

GROUP = "core.gardener.cloud"
FINALIZER = "gardener"
NO_SHOOT = "none"
"""Pinned in place of a UID, so that a Shoot which takes the name later is not taken for ours."""
_API_SERVERS = ("external", "internal", "wildcard-tls-seed-bound", "unmanaged")


class _Hibernation(Model):
    enabled: bool | None = None


class _Provider(Model):
    type: str = ""


class _Spec(Model):
    hibernation: _Hibernation = Field(default_factory=_Hibernation)
    provider: _Provider = Field(default_factory=_Provider)


class Operation(Model):
    type: str = ""
    state: str = ""
    progress: int = 0
    description: str = ""


class _Error(Model):
    description: str = ""
    codes: tuple[str, ...] = ()


class _Address(Model):
    name: str = ""
    url: str = ""


class _Status(Model):
    hibernated: bool = False
    technical_id: str = Field("", alias="technicalID")
    advertised_addresses: tuple[_Address, ...] = ()
    last_operation: Operation = Field(default_factory=Operation)
    last_errors: tuple[_Error, ...] = ()


class Shoot(Object):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def addresses(self) -> list[str]:
        """The URLs of its API server."""
        return [each.url.rstrip("/") for each in self.status.advertised_addresses if each.name in _API_SERVERS]

    @property
    def checked_keeps(self) -> frozenset[str]:
        """The choices to keep that a run checked just before it deleted this. A live one may have new claims since."""
        return CHECKED_KEEPS.read(self.annotations) if self.terminating else frozenset()


SHOOTS = Kind("Shoot", GROUP, "shoots", Shoot, ("v1beta1",), bulky=True, aggregated=True)


def address(cluster: Cluster) -> tuple[str, str]:
    """The name and the namespace of the record's Shoot."""
    plane = cluster.spec.control_plane
    assert plane
    assert plane.namespace
    return plane.name or cluster.target.name, plane.namespace


def read(cluster: Cluster) -> Shoot | None:
    return ours(cluster, cluster.management.get(SHOOTS, *address(cluster)))


def ours(cluster: Cluster, found: Shoot | None) -> Shoot | None:
    """None if it is another of the same name. What a run sees first is pinned, even if that is no Shoot."""
    record = cluster.stored
    assert record
    if isinstance(record.obj, Shoot):
        return found if found and found.uid == record.obj.uid else None
    if not record.noted(SHOOT_UID):
        if found:
            _refuse_a_later_one(cluster, record.obj, found)
        record.remember({SHOOT_UID: [found.uid if found else NO_SHOOT]})
    return found if found and found.uid in record.noted(SHOOT_UID) else None


def _refuse_a_later_one(cluster: Cluster, record: Object, found: Shoot) -> None:
    """A record stays due when its Shoot is deleted by hand, and must not take the next one of that name."""
    made, born, ttl = record.metadata.creation_timestamp, found.metadata.creation_timestamp, cluster.spec.ttl
    expiry = made + timedelta(seconds=durations.parse(ttl)) if made and ttl else None
    for due, event in ((record.metadata.deletion_timestamp, "was deleted"), (expiry, "had outlived its ttl")):
        if due and born and born > due:
            raise RefusedError(
                f"{found} was created after {record} {event}, so it may be another of the same name, and is left "
                f"alone; `teardown release {cluster.target}` lets the old record go"
            )
