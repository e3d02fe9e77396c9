"""The zones that are worth listing, and their records as last listed. What cannot be read is named and passed over."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.records import Dns, RecordSet, Zone, is_within
from kube_teardown.clouds.errors import DeniedError, GoneError, ThrottledError
from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.run_context import RunContext

T = TypeVar("T")
FEW = 25
"""An account with no more zones than this has them all listed."""
PATIENCE_SECONDS = 30
"""How long a service that fails or does not answer is waited for. A runner may have no way to it at all."""


class Zones:
    def __init__(self, dns: Dns, writers: Sequence[Settings], names: Collection[str], ctx: RunContext):
        self._dns, self._writers, self._names, self._ctx = dns, writers, names, ctx
        self._chosen: list[Zone] | None = None
        self._tags: Mapping[Zone, Mapping[str, str]] = {}
        self._listed: dict[Zone, tuple[float, list[RecordSet]]] = {}
        self._failing_since: float | None = None
        self.not_checked: list[str] = []
        self.unread: set[Zone] = set()
        self.was_cut_short = False
        """Whether not even the zones could be listed."""

    def records(self) -> dict[Zone, list[RecordSet]]:
        """Lists only the zones that it has not listed yet, or has forgotten."""
        if self._chosen is None:
            self._chosen = self._choose()
        for zone in self._chosen:
            if zone not in self._listed and zone not in self.unread:
                listed = self._read(f"DNS records in {zone}", partial(self._records, zone))
                if listed is None:
                    self.unread.add(zone)
                else:
                    self._listed[zone] = self._ctx.now(), listed
        return {zone: self._listed[zone][1] for zone in self._chosen if zone in self._listed}

    def writers(self, zone: Zone) -> list[Settings]:
        """The instances of external-dns whose filters admit the zone."""
        return [each for each in self._writers if each.takes_zone(zone) and each.takes_tags(self._tags.get(zone, {}))]

    def delegated(self, name: str) -> str | None:
        """The domain around this name that a listed zone hands to one that is not listed, if there is one."""
        listed = self.records()
        cuts = (each.name for records in listed.values() for each in records if each.type == "NS")
        return next((cut for cut in cuts if is_within(name, cut) and all(zone.name != cut for zone in listed)), None)

    def has_all(self, zones: Iterable[Zone]) -> bool:
        return all(zone in self._listed for zone in zones)

    def forget(self, zone: Zone) -> None:
        self._listed.pop(zone, None)

    def forget_older(self, moment: float, zones: Iterable[Zone]) -> None:
        for zone in zones:
            if zone in self._listed and self._listed[zone][0] < moment:
                self.forget(zone)

    def _choose(self) -> list[Zone]:
        zones = self._read(f"DNS records in {self._dns.title}", self._dns.zones)
        if zones is None:
            self.was_cut_short = True
            return []
        if tagged := [zone for zone in zones if any(w.zone_tags and w.takes_zone(zone) for w in self._writers)]:
            self._tags = self._read("which zones external-dns chooses by tag", partial(self._dns.tags, tagged)) or {}
        if len(zones) <= FEW:
            return zones
        chosen = [zone for zone in zones if self.writers(zone) or any(is_within(n, zone.name) for n in self._names)]
        if others := len(zones) - len(chosen):
            why = "which the cluster's external-dns does not write to, and which hold none of its names"
            self.not_checked.append(f"DNS records in {others} of the zones in {self._dns.title}, {why}")
        return chosen

    def _records(self, zone: Zone) -> list[RecordSet]:
        try:
            return self._dns.records(zone)
        except GoneError:
            return []

    def _read(self, what: str, call: Callable[[], T]) -> T | None:
        """Waits out a failure only where there may be something to delete."""
        try:
            answer = call()
        except DeniedError as error:
            self.not_checked.append(f"{what}: {self._dns.denial(error)}")
        except (BlockedError, TransientError) as error:
            # A remedy is for the credentials or the time-out, which are not about DNS.
            if isinstance(error, ThrottledError) or (isinstance(error, BlockedError) and error.remedy):
                raise
            now = self._ctx.now()
            self._failing_since = now if self._failing_since is None else self._failing_since
            if self._writers and now - self._failing_since < PATIENCE_SECONDS:
                raise
            self.not_checked.append(f"{what}: {error}")
        else:
            self._failing_since = None
            return answer
        return None
