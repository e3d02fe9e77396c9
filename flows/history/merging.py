"""From runs to teardowns."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from kube_teardown.flows.runtime.entry import Entry
from kube_teardown.report import Account, Item, Via

_BYSTANDERS = ("lease-held", "not-found", "refused", "bad-input")
"""The causes of runs that say nothing of where a teardown stands."""


class PastTeardown(BaseModel):
    """One line of `history -o json`."""

    target: str
    uid: str
    started_at: datetime
    ended_at: datetime | None
    actor: str
    via: Via
    reason: str
    outcome: str
    cause: str
    message: str
    has_account: bool
    """False if no run says what went and what stayed: it never began, or the first release ran it."""
    gone: dict[str, int]
    went: list[Item]
    kept: list[Item]
    more_kept: int
    left_over: int | None
    not_checked: list[str]
    runs: list[Entry]

    @property
    def word(self) -> str:
        return _deciding(self.runs).word

    def as_json(self) -> object:
        return self.model_dump(mode="json", exclude={"runs": {"__all__": {"teardown", "uids", "not_checked"}}})


def teardowns(entries: Iterable[Entry]) -> list[PastTeardown]:
    """The one with the latest run comes first."""
    by_target: dict[str, list[list[Entry]]] = defaultdict(list)
    for entry in sorted(entries, key=lambda each: each.started_at):
        groups = by_target[entry.target]
        same = (runs for runs in groups if entry.record and any(each.record == entry.record for each in runs))
        if runs := next(same, None) or (groups[-1] if groups and _goes_on(groups[-1], entry) else None):
            runs.append(entry)
        else:
            groups.append([entry])
    merged = (_merged(runs) for groups in by_target.values() for runs in groups)
    return sorted(merged, key=lambda each: each.runs[-1].started_at, reverse=True)


def _goes_on(runs: list[Entry], entry: Entry) -> bool:
    """Whether the run belongs to these, its target's latest. A later cluster may have the same name."""
    if entry.cause == "not-found":
        return True
    if any(each.has_deleted for each in runs) or all(each.cause == "not-found" for each in runs):
        return False
    if entry.record and any(each.record for each in runs):
        return False
    known = {uid for each in runs for uid in (*each.uids, each.record) if uid}
    own = {*entry.uids, entry.record} - {""}
    outlived_record = bool(entry.teardown and not entry.record)
    return outlived_record or not (known and own) or not known.isdisjoint(own)


def _deciding(runs: list[Entry]) -> Entry:
    return max(reversed(runs), key=lambda each: (each.has_deleted, each.cause not in _BYSTANDERS))


def _merged(runs: list[Entry]) -> PastTeardown:
    last = _deciding(runs)
    told = [each for each in sorted(runs, key=lambda each: each.ended_at or each.started_at) if each.teardown]
    accounts = [each.teardown for each in told if each.teardown]
    # A record's latest account includes its earlier ones. A run without a record knows only its own part.
    parts = list({account.uid or number: account for number, account in enumerate(accounts)}.values())
    first = accounts[0] if accounts else Account(actor=runs[0].actor, via=runs[0].via)
    went: dict[str, Item] = {}
    for item in (item for account in accounts for item in account.went):
        went.setdefault(str(item), item)  # The run that saw it go knew its disk or address.
    kept, more_kept = _kept(accounts, parts, set(went))
    counted = next((each for each in reversed(told) if each.left_over is not None and each.outcome != "refused"), last)
    return PastTeardown(
        target=last.target,
        uid=first.uid or min(last.uids, default=""),
        started_at=first.started_at or runs[0].started_at,
        ended_at=last.ended_at,
        actor=first.actor,
        via=first.via,
        reason=first.reason or next((each.reason for each in told or runs if each.reason), ""),
        outcome=last.outcome,
        cause=last.cause,
        message=last.message,
        has_account=bool(accounts),
        gone=sum((Counter(part.gone) for part in parts), Counter()),
        went=list(went.values()),
        kept=kept,
        more_kept=more_kept,
        left_over=counted.left_over,
        not_checked=counted.not_checked,
        runs=runs,
    )


def _kept(accounts: list[Account], parts: list[Account], went: set[str]) -> tuple[list[Item], int]:
    """What stays, and how much more has no name. Earlier runs may name what the record could only count."""
    kept = {str(item): item for part in parts for item in part.kept}
    named, unnamed = len(kept), parts[-1].more_kept if parts else 0
    if unnamed:
        kept |= {str(item): item for account in accounts for item in account.kept}
    return [item for title, item in kept.items() if title not in went], max(0, unnamed - (len(kept) - named))
