"""What becomes of each address that a DNS record may point at. It makes no call."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from kube_teardown.findings import Finding


class Fate(Enum):
    GONE = auto()
    """The teardown deleted it."""
    FREE = auto()
    """An IP address that is released as soon as its records have gone."""
    GOING = auto()
    """The step deletes it, or waits for it to go."""
    OPEN = auto()
    """It is not yet known whether it will go."""
    LOST = auto()
    """It was the cluster's and is gone, but nothing proves that the teardown was to delete it."""
    KEPT = auto()
    SHOWN = auto()
    """An object of the cluster showed it, but it is not the teardown's to delete: a proxy, a node, a fixed address."""
    FOREIGN = auto()


@dataclass(frozen=True)
class Targets:
    """Addresses are in lower case."""

    was_ours: Callable[[str], bool]
    """Whether the address was seen in this cloud, on something that the teardown set out to delete."""
    exists: Callable[[str], bool]
    """Whether the cloud has it now."""
    is_unseen: Callable[[str], bool] = lambda _: False
    """Whether it may be a load balancer of this cloud that no run could see before the deletes."""
    balancers: Mapping[str, Finding] = field(default_factory=dict)
    """The step's findings that are not kept, by address."""
    reserved: Mapping[str, Finding] = field(default_factory=dict)
    """The same for IP addresses."""
    doomed: Collection[str] = ()
    """What the deleted Services, Ingresses and Gateways showed."""
    kept: Collection[str] = ()
    may_be_kept: bool = False
    """Not all that is kept could be noted."""
    controllers_at_work: bool = False

    def fate(self, address: str) -> Fate:
        if address in self.kept:
            return Fate.KEPT
        if finding := self.balancers.get(address) or self.reserved.get(address):
            if finding.problem or finding.veto:
                return Fate.OPEN
            return Fate.FREE if finding.act and address in self.reserved else Fate.GOING
        if self.was_ours(address):
            if self.exists(address):
                return Fate.OPEN if self.controllers_at_work else Fate.SHOWN
            return Fate.LOST if self.may_be_kept else Fate.GONE
        if address in self.doomed:
            return Fate.LOST if self.is_unseen(address) and not self.exists(address) else Fate.SHOWN
        return Fate.FOREIGN

    def why_it_holds(self, address: str) -> str:
        """Why a record with this target stays. Empty if the target is no reason."""
        match self.fate(address):
            case Fate.KEPT:
                return f"it points at {address}, which is kept"
            case Fate.SHOWN | Fate.FOREIGN:
                return f"it points at {address}, which this teardown is not known to delete"
            case Fate.LOST if self.was_ours(address):
                return f"it points at {address}, which is gone, but not all that is kept fitted into the record"
            case Fate.LOST:
                return f"it points at {address}, which is gone, but was not seen in the cloud before the deletes"
        return ""
