"""A resource of any kind, cut down to what ownership and order depend on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

NLB_RULE = "kubernetes.io/rule/nlb/"
"""How Kubernetes' cloud provider describes a rule for a network load balancer: client=NAME, health=NAME or mtu."""


class Kind(StrEnum):
    LOAD_BALANCER = "LoadBalancer"
    TARGET_GROUP = "TargetGroup"
    INSTANCE = "Instance"
    VOLUME = "Volume"
    SNAPSHOT = "Snapshot"
    INTERFACE = "NetworkInterface"
    ADDRESS = "Address"
    GROUP = "SecurityGroup"
    RULE = "SecurityGroupRule"


@dataclass(frozen=True, slots=True)
class Resource:
    kind: Kind
    id: str
    tags: Mapping[str, str] = field(default_factory=dict)
    vpc: str | None = None
    """For a disk or an address, that of what it is attached to."""
    name: str = ""
    """A group's name, a load balancer's DNS name, an address's IP, a rule's description."""
    attached_to: tuple[str, ...] = ()
    """What must go before it can."""
    uses: tuple[str, ...] = ()
    """The security groups that cannot go before it does."""
    takes: Mapping[str, str] = field(default_factory=dict)
    """The disks that AWS deletes together with this instance, each with its device's name."""
    going: bool = False
    gone: bool = False
    """AWS still lists it."""
    managed: bool = False
    """An AWS service runs it."""
    parent: str = ""
    """The group that a rule is in."""
    egress: bool = False
    shared_with: str = ""
    """Another cluster that is served through this load balancer."""

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


def ids_in(handles: Iterable[str], prefix: str) -> frozenset[str]:
    """`i-0a1` out of `aws:///eu-central-1a/i-0a1`. Another provider's handles are left out."""
    last_parts = (handle.rpartition("/")[2] for handle in handles)
    return frozenset(part for part in last_parts if re.fullmatch(rf"{prefix}-[0-9a-f]+", part))
