"""How a cloud describes its resources to the keep policy and the order of deletion, which all clouds share."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from enum import Enum, auto


class Role(Enum):
    """What a kind of resource is for. The keep policy goes by this, and never by a kind's name."""

    LOAD_BALANCER = auto()
    BALANCER_PART = auto()
    """Made for a load balancer, such as its pool of backends."""
    ADDRESS = auto()
    INSTANCE = auto()
    DISK = auto()
    SNAPSHOT = auto()
    RULE = auto()
    """An entry in another resource. It has no marks, and is revoked just before what it uses or serves is deleted."""
    OTHER = auto()

    @property
    def is_balancing(self) -> bool:
        return self in (Role.LOAD_BALANCER, Role.BALANCER_PART)


@dataclass(frozen=True, slots=True)
class CloudResource:
    """A resource in any cloud, cut down to what decides whether and when it is deleted."""

    kind: str
    id: str
    role: Role = Role.OTHER
    _: KW_ONLY
    name: str = ""
    """For a load balancer or an address, what a Service shows as its address."""
    about: str = ""
    """What helps a person to recognise it, such as its description."""
    tags: Mapping[str, str] = field(default_factory=dict)
    clusters: frozenset[str] = frozenset()
    """The names of the clusters that it is marked for."""
    made_for: frozenset[str] = frozenset()
    """The Service, Ingress, group of Ingresses or Gateway that a controller made it for, in lower case."""
    by_controller: bool = False
    """A load balancer's controller made it, and deletes it with the load balancer."""
    by_karpenter: bool = False
    shared_with: str = ""
    """Another cluster that is served through this load balancer."""
    made_at: datetime | None = None
    """Set only for what a node makes first and attaches later."""
    attached_to: tuple[str, ...] = ()
    """The ids of what must go before it can."""
    uses: tuple[str, ...] = ()
    """The ids of what cannot go before it does."""
    takes: tuple[str, ...] = ()
    """The ids of the disks that the cloud deletes together with this instance."""
    serves: tuple[str, ...] = ()
    """The ids of the load balancers that this rule was made for."""
    parent: str = ""
    """The id of what this rule is in."""
    going: bool = False
    """The cloud is deleting it."""
    may_only_stop: bool = False
    """This instance looks the same while it is being stopped, so `going` does not show that it is lost."""
    blocks_when_borrowed: bool = False
    """Whether it is a blocker while something that is not the cluster's uses it. If not, it is kept."""
    ignores_protection: bool = False
    """What runs this instance ends it whatever its deletion protection."""

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"

    @property
    def is_past_saving(self) -> bool:
        return self.going and not self.may_only_stop


@dataclass(frozen=True, slots=True, kw_only=True)
class Ownership:
    """What a cloud has established about whose a resource is. Each text is a reason for the report, or empty."""

    foreign: str = ""
    """Why it is someone else's."""
    is_anothers: bool = False
    """It is foreign because it is a neighbour's or shared, or because the system that made the cluster deletes it."""
    shared: str = ""
    """How another cluster has a share in this disk, which --delete-retained must then spare."""
    is_lent: bool = False
    """It is attached to something that is not known as one of the cluster's instances."""
    is_linked: bool = False
    """No mark on it names the cluster, but what it was made for leads there."""
    unproven: str = ""
    """Why its marks do not prove that it is the cluster's."""
    ambiguous: str = ""
    """Why it could belong to another cluster with the same name."""
    needs_machine: bool = False
    """Its mark is proof only if one of the cluster's machines names it."""
    is_held: bool = False
    """The cloud still uses it for a control plane that has gone, and is about to let go."""
    has_manager: bool = False
    """Something outside the cluster manages it."""
    by_local_controller: bool = False
    """A load balancer controller in the cluster's network made it, under whatever cluster name."""
