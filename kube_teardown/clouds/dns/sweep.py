"""Lists the zones that may hold the cluster's records, turns the rule's verdicts into findings, and deletes."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.marks import Marks
from kube_teardown.clouds.dns.records import Dns, RecordSet, Zone, is_within
from kube_teardown.clouds.dns.rule import Rule, Ruling, Verdict, leading_to_ours
from kube_teardown.clouds.dns.targets import Targets
from kube_teardown.clouds.dns.zones import Zones
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.errors import BlockedError, TeardownError
from kube_teardown.findings import Finding
from kube_teardown.run_context import RunContext

KIND = "DnsRecord"
TRUST_SECONDS = 10
"""How old a zone's list may be when records in it are deleted."""


class Sweep:
    """One run's work on DNS. A zone is listed at the first look, around a change to it, and at the end."""

    def __init__(self, dns: Dns, instances: Collection[Settings], names: Collection[str], ctx: RunContext):
        self.dns, self._names, self._ctx = dns, names, ctx
        self._instances = sorted(instances, key=str)
        self._obstacles = {each: why for each in self._instances if (why := self._why_not_here(each))}
        self._writers = [each for each in self._instances if each not in self._obstacles]
        self._zones = Zones(dns, self._writers, names, ctx)
        self._rows: dict[str, RecordSet] = {}
        self._denied: set[str] = set()
        self._taken: set[str] = set()
        """The names whose records this run has set out to delete."""
        self._has_waited = False

    def find(self, targets: Targets, others_are_done: bool) -> list[Finding]:
        """Also takes the act off each of `targets.reserved` whose records must go first."""
        began, zones = self._ctx.now(), self._zones
        denial = f"{self.dns.change_permission} is not allowed"
        rule = Rule(targets, self._names, self._no_owner(), self._denied, denial)
        rulings = self._rulings(rule)
        is_over = others_are_done and not any(_is_outstanding(ruling) for ruling in rulings.values())
        if is_over and self._has_waited:  # external-dns, or a person, may have written since.
            zones.forget_older(began, rulings)
        zones.forget_older(began - TRUST_SECONDS, [zone for zone, ruling in rulings.items() if ruling.changes])
        if not zones.has_all(rulings):
            rulings = self._rulings(rule)
        self._has_waited = not is_over
        whole = Ruling({record: verdict for each in rulings.values() for record, verdict in each.verdicts.items()})
        records = [record for listed in zones.records().values() for record in listed]
        verdicts = whole.verdicts | leading_to_ours(records, whole, {*self._names, *self._taken})
        _hold_back(targets.reserved, verdicts)
        found = {record: self._finding(record, verdict) for record, verdict in verdicts.items()}
        for zone, ruling in rulings.items():
            for batch in self._batches(zone, ruling.changes):
                for number, change in enumerate(batch.changes):
                    for record in change:
                        found[record].act = partial(batch.send, number)
        return list(found.values())

    def take_over(self, earlier: "Sweep") -> None:
        """Answers for the findings of a sweep whose credentials have been replaced."""
        self._rows, self._taken = earlier._rows, earlier._taken

    def existing(self, identities: Collection[str]) -> dict[str, bool]:
        """Answers for those of the identities that are its own findings'."""
        rows = {identity: self._rows[identity] for identity in identities if identity in self._rows}
        there: set[str] = set()
        for zone in {record.zone for record in rows.values()}:
            with suppress(GoneError):
                there |= {record.id for record in self.dns.records(zone)}
        return {identity: record.id in there for identity, record in rows.items()}

    def not_checked(self) -> Iterator[str]:
        title, zones = self.dns.title, self._zones
        yield from zones.not_checked
        yield from (f"DNS records of {each}: {why}" for each, why in self._obstacles.items())
        for each in (each for each in self._writers if each.profiles):
            yield f"DNS records that {each} writes into other accounts with its profiles {', '.join(each.profiles)}"
        if self._denied:
            yield f"deleting DNS records, which are listed as kept: not allowed to {self.dns.change_permission}"
        for name in sorted(self._names):
            if zones.was_cut_short or any(is_within(name, zone.name) for zone in zones.unread):
                yield f"DNS records for {name}"
            elif not any(is_within(name, zone.name) for zone in zones.records()):
                yield f"DNS records for {name}: no zone of this account in {title} holds that name"
            elif away := zones.delegated(name):
                yield f"DNS records for {name}: {away} is delegated to a zone that is not in this account"

    def describe(self) -> str:
        count = len(self._zones.records())
        return f"Looked for DNS records in {count} zone{'' if count == 1 else 's'} of {self.dns.title}."

    def _why_not_here(self, each: Settings) -> str:
        if each.unknown:
            return f"its owner id is not known, since {each.unknown}"
        if each.provider != self.dns.provider:
            return f"its provider is {each.provider}"
        if each.role and not self.dns.is_own_account(each.role):
            return f"it writes them into another account, as {each.role}"
        return "" if each.registry == "txt" else f"its registry is {each.registry}, so it writes no owner marks"

    def _no_owner(self) -> str:
        if self._writers:
            return ""
        if self._instances:
            return f"no owner mark of {self._instances[0]} is known in {self.dns.title}"
        return "no external-dns was seen in the cluster, so no owner mark is known to be its own"

    def _rulings(self, rule: Rule) -> dict[Zone, Ruling]:
        zones = self._zones
        return {zone: rule.apply(each, Marks(each, zones.writers(zone))) for zone, each in zones.records().items()}

    def _finding(self, record: RecordSet, verdict: Verdict) -> Finding:
        finding = Finding(KIND, str(record), verdict.action, record.zone.id, verdict.reason, external_id=record.id)
        finding.left_over = verdict.dangles
        self._rows[finding.identity] = record
        if verdict.action == "delete" and record.targets:
            self._taken.add(record.name)
        return finding

    def _batches(self, zone: Zone, changes: list[list[RecordSet]]) -> list["_Batch"]:
        batches: list[_Batch] = []
        for change in changes:
            if not batches or not self.dns.fit_one_change([*batches[-1].records, *change]):
                batches.append(_Batch(self.dns, zone, self._zones, self._denied))
            batches[-1].changes.append(change)
        return batches


def _is_outstanding(ruling: Ruling) -> bool:
    return any(verdict.action != "keep" for verdict in ruling.verdicts.values())


def _hold_back(reserved: Mapping[str, Finding], verdicts: Mapping[RecordSet, Verdict]) -> None:
    """Whoever gets a released address next would get the names that still point at it."""
    for record in (record for record, verdict in verdicts.items() if verdict.action != "keep"):
        for finding in filter(None, map(reserved.get, record.targets)):
            if finding.act:
                finding.act, finding.reason = None, f"it waits for the DNS record {record}"


class _Batch:
    """Changes that are sent together, since DNS services allow few calls. If that fails, each is sent alone."""

    def __init__(self, dns: Dns, zone: Zone, zones: Zones, denied: set[str]):
        self._dns, self._zone, self._zones, self._denied = dns, zone, zones, denied
        self.changes: list[list[RecordSet]] = []
        self._is_tried = False
        self._outcomes: dict[int, TeardownError | None] = {}
        self._lock = threading.Lock()

    @property
    def records(self) -> list[RecordSet]:
        return [record for change in self.changes for record in change]

    def send(self, number: int) -> None:
        """Every record of a change has this act. The change is sent once, and they share its outcome."""
        with self._lock:
            self._zones.forget(self._zone)
            if not self._is_tried and len(self.changes) > 1:
                self._is_tried = True
                if not self._attempt(self.records):
                    self._outcomes = dict.fromkeys(range(len(self.changes)))
            if number not in self._outcomes:
                self._outcomes[number] = self._attempt(self.changes[number])
            error = self._outcomes[number]
        if isinstance(error, DeniedError):
            self._denied.update(record.id for record in self.changes[number])
        elif error:
            raise error

    def _attempt(self, records: Sequence[RecordSet]) -> TeardownError | None:
        try:
            self._dns.delete(self._zone, records)
        except (BlockedError, GoneError) as error:
            return error
        return None
