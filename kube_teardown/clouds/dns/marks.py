"""external-dns's owner marks: the TXT records that it writes beside its records, in each format that it has had."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.records import ADDRESS_TYPES, RecordSet

TEMPLATE = "%{record_type}"
TYPED = re.compile(r"(a|aaaa|cname|ns|mx|ptr|srv|naptr|txt|dname)-")


def owner_in(mark: RecordSet) -> str | None:
    """None if it is no readable mark. external-dns reads only the first value."""
    text = mark.values[0].replace('" "', "").strip('"') if mark.values else ""
    pairs = {key: value for key, _, value in (each.partition("=") for each in text.split(","))}
    return pairs.get("external-dns/owner", "") if pairs.get("heritage") == "external-dns" else None


def mark_name(settings: Settings, name: str, record_type: str) -> str:
    """With no type, the name in the format that was written until v0.18."""
    first, dot, rest = name.partition(".")
    if first == "*" and settings.wildcard:
        first = settings.wildcard
    if record_type and TEMPLATE not in settings.prefix + settings.suffix:
        first = f"{record_type}-{first}"
    return f"{settings.prefix}{first}{settings.suffix}{dot}{rest}".replace(TEMPLATE, record_type).lower()


class Marks:
    """The marks in one zone, as these instances of external-dns would look for them."""

    def __init__(self, records: Sequence[RecordSet], instances: Sequence[Settings]):
        self._instances = instances
        self._texts: dict[str, dict[str, RecordSet]] = defaultdict(dict)
        for text in (each for each in records if each.type == "TXT"):
            self._texts[text.name][text.set_id] = text
        self._marked: dict[RecordSet, set[RecordSet]] = defaultdict(set)
        for record in filter(_can_be_marked, records):
            for mark in self.beside(record):
                self._marked[mark].add(record)

    def marked_by(self, mark: RecordSet) -> set[RecordSet]:
        """Every record that the mark may stand for."""
        return self._marked[mark]

    def beside(self, record: RecordSet) -> set[RecordSet]:
        """Every TXT record that may be the record's mark, whatever it says."""
        types = (record.type, "CNAME", "") if record.is_alias else (record.type, "")
        return {mark for each in self._instances for mark in self._at(each, record, types)}

    def are_ours(self, marks: Iterable[RecordSet]) -> list[RecordSet]:
        owners = {each.owner for each in self._instances}
        return sorted((mark for mark in marks if owner_in(mark) in owners), key=str)

    def under(self, name: str) -> set[RecordSet]:
        """Every TXT record that may be the mark of an address record with this name, which need not exist."""
        names = {mark_name(each, name, type) for each in self._instances for type in (*ADDRESS_TYPES, "")}
        return {mark for each in names for mark in self._texts.get(each, {}).values()}

    def why_not_ours(self, record: RecordSet) -> str:
        """Empty if an instance would take the record for its own."""
        reason = "it has no owner mark of the cluster's external-dns"
        for settings in (each for each in self._instances if each.takes_name(record.name)):
            marks = self._at(settings, record, _proving_types(record))
            owner = owner_in(marks[0]) if marks else None
            if owner == settings.owner:
                return ""
            if owner is not None:
                reason = f"its owner mark says {owner or 'nobody'}, not {settings.owner}"
            elif marks and settings.encrypts:
                reason = "its owner mark is encrypted"
        return reason

    def _at(self, settings: Settings, record: RecordSet, types: Iterable[str]) -> list[RecordSet]:
        found = (self._texts.get(mark_name(settings, record.name, type), {}).get(record.set_id) for type in types)
        return [mark for mark in found if mark]


def _proving_types(record: RecordSet) -> list[str]:
    """The formats that can prove the record ours, newest first. Until v0.22, an alias was marked as a CNAME.

    In the old format, the mark of `a-www` cannot be told from that of the A record `www`.
    """
    has_old_format = (record.is_alias or record.type != "AAAA") and not TYPED.match(record.name)
    return [record.type, *(["CNAME"] if record.is_alias else []), *([""] if has_old_format else [])]


def _can_be_marked(record: RecordSet) -> bool:
    if record.type == "TXT":
        return False
    return record.type not in ("SOA", "NS") or record.name != record.zone.name
