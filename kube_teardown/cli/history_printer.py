"""Past teardowns as a table, or one target's in full."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.printer import Printer, json_line
from kube_teardown.cli.report_lines import item_line, word_in
from kube_teardown.cli.table import table
from kube_teardown.errors import BadInputError
from kube_teardown.flows.history.merging import PastTeardown
from kube_teardown.flows.runtime.entry import Entry
from kube_teardown.report import Account, asked_by, moment
from kube_teardown.targets import known, spelling
from kube_teardown.targets.target import Target

HEAD = ("TARGET", "OUTCOME", "BEGAN (UTC)", "RUNS", "GONE", "KEPT", "LEFT", "WHO AND WHY")


def show(
    printer: Printer, found: list[PastTeardown], target: str | None, as_json: bool, others: Iterable[PastTeardown] = ()
) -> None:
    """`others` are those to suggest from, if the target has none."""
    if not found:
        printer.line(f"Prefect knows of no teardown{f' of {target}{guess(target, others)}' if target else ''}")
    elif as_json:
        for each in found:
            json_line(each.as_json())
    elif target:
        printer.console.print(Text("\n\n").join(Text("\n").join(_in_full(each)) for each in found))
    else:
        table(printer, HEAD, [_row(each) for each in found])


def guess(typed: str, others: Iterable[PastTeardown]) -> str:
    targets = set()
    for each in others:
        with suppress(BadInputError):  # A run may have been started with any text.
            targets.add(Target.parse(each.target))
    return spelling.did_you_mean(known.nearest(typed, list(targets)))


def _row(past: PastTeardown) -> list[str]:
    kept = sum(not each.left_over for each in past.kept) + past.more_kept
    # A run stores the account as it begins and as it ends. Until then the counts are not known.
    is_counted = past.has_account and past.left_over is not None
    counts = [sum(past.gone.values()), kept, past.left_over] if is_counted else [None] * 3
    who = asked_by(past.actor, past.via).removeprefix("by ") + (past.reason and f": {past.reason}")
    numbers = ("-" if count is None else str(count) for count in (len(past.runs), *counts))
    return [past.target, past.word, moment(past.started_at)[:16], *numbers, who]


def _in_full(past: PastTeardown) -> Iterator[Text]:
    message = past.message and f": {text.line(past.message)}"
    yield Text.assemble((text.line(past.target), "bold"), " ", word_in(past.word), message)
    account = Account(started_at=past.started_at, actor=past.actor, via=past.via, reason=past.reason, gone=past.gone)
    yield Text(f"  Asked for {text.line(account.origin)}")
    if past.ended_at and past.word == "deleted":
        yield Text(f"  Ended at {moment(past.ended_at)}")
    yield Text("  Runs:")
    yield from (_run_line(run, past) for run in past.runs)
    if not past.has_account and past.outcome != "refused":
        yield Text("  No run has stored what went and what stayed.", "dim")
    if past.gone:
        yield Text(f"  Gone: {text.line(account.what_went)}")
        yield from (Text(f"    {text.line(each.with_id)}") for each in past.went)
        yield from _more(sum(past.gone.values()) - len(past.went))
    if past.kept or past.more_kept:
        yield Text("  Stayed:")
        yield from map(item_line, sorted(past.kept, key=lambda each: not each.left_over))
        yield from _more(past.more_kept)
    if past.not_checked:
        yield Text("  Not checked:")
        yield from (Text(f"    - {text.line(each)}") for each in past.not_checked)


def _run_line(run: Entry, past: PastTeardown) -> Text:
    who = asked_by("" if run.via in ("sweep", "event") else run.actor, run.via)
    cause = f"cause {run.cause}" if run.cause not in ("", run.word) else ""
    reason = run.reason if run.reason != past.reason else ""
    facts = (who, run.step and f"only {run.step}", cause, reason, f"flow run {run.flow_run_id}")
    said = text.line(", ".join(filter(None, facts)))
    return Text.assemble(f"    {moment(run.started_at)}  ", word_in(run.word, 12), said)


def _more(count: int) -> Iterator[Text]:
    if count > 0:
        yield Text(f"    ... and {count} more, whose names were not stored", "dim")
