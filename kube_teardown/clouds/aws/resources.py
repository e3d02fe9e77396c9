"""An AWS resource as its kind lists it, and what a teardown covers in AWS."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from enum import StrEnum

from kube_teardown.clouds.scope import Scope


@dataclass(frozen=True, slots=True)
class AwsResource:
    """A resource of any kind, cut down to what ownership and order depend on."""

    kind: str
    id: str
    tags: Mapping[str, str] = field(default_factory=dict)
    vpc: str | None = None
    """For a disk or an address, the VPC of what it is attached to."""
    name: str = ""
    """A group's name, a load balancer's DNS name, an address's IP, a rule's description."""
    attached_to: tuple[str, ...] = ()
    """The ids of what must go before it can."""
    uses: tuple[str, ...] = ()
    """The ids of what cannot go before it does, such as its security groups."""
    takes: Mapping[str, str] = field(default_factory=dict)
    """The disks that AWS deletes together with this instance, each with its device's name."""
    going: bool = False
    """AWS is deleting it."""
    gone: bool = False
    """It is deleted, though AWS still lists it."""
    managed: bool = False
    """An AWS service runs it."""
    parent: str = ""
    """The group that a rule is in."""
    egress: bool = False
    shared_with: str = ""
    """Another cluster that is served through this load balancer."""
    serves: tuple[str, ...] = ()
    """The ids of the load balancers that a rule was made for."""
    spot_request: str = ""
    """The id of the request that started this instance."""
    about: str = ""
    """The description of a group or an interface, or an instance's name."""
    made_by: str = ""
    """The id of the instance whose network plugin has tagged this interface."""
    lent_to: str = ""
    """What a disk is attached to, where that is not an instance."""
    outlived: frozenset[str] | None = None
    """For a rule that was made for network load balancers, none of which exists: their names."""
    is_in_use: bool = False
    """Whether an interface is attached to anything, a service's own machine included."""
    addresses: tuple[str, ...] = ()
    """An interface's private addresses, and blocks of them."""
    members: tuple[str, ...] = ()
    """The instances that are registered with a classic load balancer."""
    eks_cluster: str = ""
    """The EKS cluster whose control plane this interface was made for."""
    created_at: datetime | None = None
    """None where AWS does not say, as for a security group or an address."""
    size_gib: int = 0
    """Of a disk, or of the disk that a snapshot was taken of."""
    variant: str = ""
    """What its price depends on: a disk's or an instance's type, or classic, application, network or gateway."""

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


Inventory = dict[str, AwsResource]
"""Resources by their ids."""


@dataclass(frozen=True)
class AwsScope(Scope):
    vpc: str | None
    _: KW_ONLY
    name_is_reused: bool = False
    """Another VPC in the region has a cluster with the same name."""
    instances: frozenset[str] = frozenset()
    """All instances that are known to be the cluster's, or to have been."""
    live_instances: frozenset[str] = frozenset()
    """The listed instances that have not ended, whoever's they are."""
    ended_elsewhere: frozenset[str] = frozenset()
    """The instances that have ended, and were tagged for another cluster."""
    left_by_eks: frozenset[str] = frozenset()
    """What EKS should have removed with the cluster's control plane, and what pins that."""
    sign_of_life: str = ""
    """What shows that something lives under a dead cluster's name."""
    cloud: str = "AWS"


def ids_in(handles: Iterable[str], prefix: str) -> frozenset[str]:
    """Takes `i-0a1` out of `aws:///eu-central-1a/i-0a1`. Another provider's handles are left out."""
    last_parts = (handle.rpartition("/")[2] for handle in handles)
    return frozenset(part for part in last_parts if re.fullmatch(rf"{prefix}-[0-9a-f]+", part))


class Kind(StrEnum):
    """The kinds' names as version 0.1 offered them to callers of `judge`. A new kind needs no entry here."""

    LOAD_BALANCER = "LoadBalancer"
    TARGET_GROUP = "TargetGroup"
    INSTANCE = "Instance"
    VOLUME = "Volume"
    SNAPSHOT = "Snapshot"
    INTERFACE = "NetworkInterface"
    ADDRESS = "Address"
    GROUP = "SecurityGroup"
    RULE = "SecurityGroupRule"


Resource = AwsResource
"""Its name in version 0.1."""
