"""How a cloud describes its DNS to the rule that all clouds share. Names are in lower case, with no final dot."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.resources import Role

ADDRESS_TYPES = ("A", "AAAA", "CNAME")


def plain(name: str) -> str:
    return name.strip().rstrip(".").lower()


def is_within(name: str, domain: str) -> bool:
    return name == domain or name.endswith(f".{domain}")


@dataclass(frozen=True)
class Zone:
    id: str
    name: str
    is_private: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"


@dataclass(frozen=True, slots=True)
class RecordSet:
    zone: Zone
    name: str
    type: str
    values: tuple[str, ...]
    """For an address type, its targets, spelled as the cloud spells a load balancer's address."""
    set_id: str = ""
    """Tells apart the weighted, failover and other records of one name and type."""
    is_alias: bool = False
    listed_as: object = field(default=None, compare=False, repr=False)
    """What the cloud needs to delete exactly this version."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, self.type, self.set_id)))

    @property
    def id(self) -> str:
        return "_".join(filter(None, (self.zone.id, self.name, self.type, self.set_id)))

    @property
    def targets(self) -> tuple[str, ...]:
        return self.values if self.type in ADDRESS_TYPES else ()


class Dns(Protocol):
    """One account's DNS. Errors are TeardownErrors: DeniedError for a denial, GoneError for a zone that is gone."""

    title: str
    """The service's name, for reasons."""
    provider: str
    """What external-dns's `--provider` calls it."""
    roles: Mapping[str, Role]
    """The role of each kind in the cloud's findings."""
    change_permission: str

    def zones(self) -> list[Zone]: ...

    def tags(self, zones: Collection[Zone]) -> Mapping[Zone, Mapping[str, str]]: ...

    def records(self, zone: Zone) -> list[RecordSet]: ...

    def fit_one_change(self, records: Sequence[RecordSet]) -> bool: ...

    def delete(self, zone: Zone, records: Iterable[RecordSet]) -> None:
        """Deletes all of them, or none if one is not as it was listed."""

    def denial(self, error: DeniedError) -> str:
        """Names the permission that is lacking, for `not_checked`."""

    def is_own_account(self, role: str) -> bool:
        """Whether a role that external-dns assumes leads to these zones."""

    def is_balancer_name(self, address: str) -> bool:
        """Whether the address has the form that this cloud gives its load balancers."""

    def balancer_addresses(self) -> set[str]:
        """The address of every load balancer that exists now, whoever's it is."""

    def reserved_addresses(self) -> set[str]:
        """Every IP address that the account holds now."""
