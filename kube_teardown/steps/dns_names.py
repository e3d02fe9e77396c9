"""What must be noted for DNS before the load balancers go: their names and addresses, and external-dns's settings."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from kube_teardown.clouds.dns import external_dns
from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.records import plain
from kube_teardown.findings import Finding
from kube_teardown.kube.core import Exposed, Route
from kube_teardown.kube.deployments import DEPLOYMENTS
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes
from kube_teardown.targets.record import Record

PREFIXES = ("external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/")
NAMING = ("hostname", "internal-hostname")
ANNOTATIONS = tuple(prefix + key for prefix in PREFIXES for key in NAMING)

# How the note's members begin. It takes them in sorted order, so the names are the first not to fit.
SETTINGS, BALANCER, NAME = "e:", "l:", "n:"
ASKED = "-"
"""In place of an address's digest: the cloud was asked for its load balancers before any was deleted."""


@dataclass(frozen=True)
class Noted:
    instances: frozenset[Settings]
    digests: frozenset[str]
    """Of the addresses that were seen in the cloud, on what the teardown set out to delete."""
    names: frozenset[str]
    is_whole: bool

    @classmethod
    def of(cls, record: Record) -> Self:
        members = record.noted(notes.DNS)

        def with_start(start: str) -> frozenset[str]:
            return frozenset(each.removeprefix(start) for each in members if each.startswith(start))

        instances = frozenset(map(_parsed, with_start(SETTINGS)))
        # One run may have been denied the list of Deployments that another has read.
        instances = frozenset(each for each in instances if each.at) or instances
        return cls(instances, with_start(BALANCER), with_start(NAME), notes.OVERFLOW not in members)


def _parsed(text: str) -> Settings:
    try:
        return Settings.model_validate_json(text)
    except ValidationError:
        return Settings(unknown="the record's note of it cannot be read")


def settings(cluster: Cluster) -> Notes:
    """Reads them from the Deployments of external-dns."""
    try:
        deployments, _ = cluster.workload.snapshot(DEPLOYMENTS, where=external_dns.runs_it)
        found = [each for deployment in deployments for each in external_dns.settings_in(deployment)]
    except ForbiddenError:
        found = [Settings(unknown=f"we are not allowed to list {DEPLOYMENTS.resource}")]
    return {notes.DNS: [SETTINGS + each.model_dump_json(exclude_defaults=True) for each in found]}


def seen_in_the_cloud(addresses: Iterable[str], is_first: bool = False) -> Notes:
    """`is_first` says that no load balancer has been deleted yet."""
    return {notes.DNS: [BALANCER + each for each in (*map(notes.digest, addresses), *[ASKED] * is_first)]}


def to_note(cluster: Cluster, found: list[Finding]) -> Notes:
    """`found` is one look of `load-balancers`. Where a cloud is named, its step says which names it did not check."""
    prefixes = {each.annotations for each in Noted.of(cluster.record).instances if each.annotations}
    keys = {*ANNOTATIONS, *(prefix + key for prefix in prefixes for key in NAMING)}
    going = (f.obj for f in found if isinstance(f.obj, Exposed | Route) and f.listed and f.action != "keep")
    names = {name for exposed in going for name in _host_names(exposed, keys)}
    if cluster.spec.cloud:
        return {notes.DNS: [NAME + plain(name) for name in names]}
    return {notes.NOT_CHECKED: unchecked(names)}


def unchecked(names: Iterable[str]) -> list[str]:
    return [f"DNS records for {name}" for name in sorted(names)]


def _host_names(exposed: Exposed | Route, keys: Collection[str]) -> list[str]:
    annotated = ",".join(exposed.annotations.get(key, "") for key in keys)
    return [*exposed.hosts, *filter(None, map(str.strip, annotated.split(",")))]
