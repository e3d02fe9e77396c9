"""What is known of whose one resource is."""

from dataclasses import dataclass, field

from kube_teardown.clouds.resources import Ownership


@dataclass(frozen=True)
class Proof:
    """Something links the resource to the cluster. Unless `ownership` says why not, it is proved to be its own."""

    made_for: frozenset[str] = frozenset()
    """The Services, Ingresses and Gateways, as `namespace/name`. Empty for what they all share."""
    ownership: Ownership = field(default_factory=Ownership)

    @property
    def holds(self) -> bool:
        return not (self.ownership.foreign or self.ownership.unproven)


def tie(reason: str) -> Proof:
    """For what is named in the report, and never deleted."""
    return Proof(ownership=Ownership(unproven=reason))


def anothers(reason: str) -> Proof:
    return Proof(ownership=Ownership(foreign=reason, is_anothers=True))
