"""A plan or a report as Markdown, for Prefect's artifacts."""

from collections.abc import Iterator, Sequence

from kube_teardown import durations
from kube_teardown.flows.runtime import form
from kube_teardown.report import Account, Item, Report, Resource, StepReport
from kube_teardown.text import code_block, markdown

MOST_ROWS = 100
MOST_BLOCKERS = 10


def of_plan(report: Report, caveat: str = "") -> str:
    resources = [(s.name, r.action, str(r), _id(r), r.reason, r.cost) for s in report.steps for r in s.resources]
    # What stays matters most, so it is the last to be cut.
    resources.sort(key=lambda row: row[1] != "keep")
    table = _table(("Step", "Action", "Resource", "Id", "Why", "A month"), resources) or "Nothing was found."
    parts = [f"## Plan for {markdown(report.target)}", caveat, table, markdown(report.what_it_costs)]
    return "\n\n".join(filter(None, [*parts, *_blockers(report), *_not_checked(report)]))


def of_run(report: Report) -> str:
    steps = [(s.name, s.word, durations.of_step(s.seconds), *_counts(s), "; ".join(s.notes)) for s in report.steps]
    parts = [
        f"## {markdown(report.target)}: {report.word}",
        report.message and f"**Why{report.cause and f' ({report.cause})'}:** {markdown(report.message)}",
        *_blockers(report),
        *_who(report),
        _table(("Step", "State", "Time", "Gone", "Left", "Notes"), steps),
        *_kept(report),
        markdown(report.what_it_costs),
        *_gone(report),
        *_not_checked(report),
        f"In all: {report.what_is_left}.",
    ]
    return "\n\n".join(filter(None, parts))


def _id(thing: Resource | Item) -> str:
    return "" if thing.external_id == thing.name else thing.external_id


def _counts(step: StepReport) -> tuple[str, str]:
    return str(step.gone + step.gone_earlier or ""), str(step.remaining or "")


def _who(report: Report) -> Iterator[str]:
    if report.teardown:
        yield f"The teardown was asked for {markdown(report.teardown.origin)}"
    if report.started_at and (report.is_resumed or not report.teardown):
        this = Account(started_at=report.started_at, actor=report.actor, via=report.via, reason=report.reason)
        if report.teardown and report.via in ("sweep", "event"):
            this.actor = ""  # It is the first asker's.
        if report.teardown and report.reason == report.teardown.reason:
            this.reason = ""
        yield f"This run was started {markdown(this.origin)}"
    if report.ran_as not in ("", report.actor):
        yield f"It ran as {markdown(report.ran_as)}."


def _kept(report: Report) -> Iterator[str]:
    seen = (each for step in report.steps for each in step.resources if each.action == "keep")
    rows = [(str(each), each.reason, _id(each), "yes" * each.left_over, each.cost) for each in seen]
    for item in report.kept_unlisted:
        why = item.reason + " (seen by an earlier run)" * item.earlier
        rows.append((str(item), why, _id(item), "yes" * item.left_over, ""))
    unnamed = report.teardown.more_kept if report.teardown and len(rows) <= MOST_ROWS else 0
    if rows or unnamed:
        yield "### Kept"
        yield _table(("Resource", "Why", "Id", "Left over", "A month"), rows)
        yield _more(unnamed)


def _gone(report: Report) -> Iterator[str]:
    if (account := report.teardown) and account.gone:
        yield "### Gone"
        yield f"In all its runs: {markdown(account.what_went)}."
        yield _table(("Step", "Resource", "Id"), [(each.step, str(each), _id(each)) for each in account.went])


def _blockers(report: Report) -> Iterator[str]:
    for step in (step for step in report.steps if step.blockers):
        yield f"### What blocks {step.name}"
        for blocker in step.blockers[:MOST_BLOCKERS]:
            yield f"**Blocker:** {markdown(blocker.sentence)}"
            yield code_block(blocker.remedy) if blocker.remedy else ""
        yield _more(len(step.blockers) - MOST_BLOCKERS)
    if report.via not in ("direct", ""):
        remedies = (blocker.remedy for step in report.steps for blocker in step.blockers[:MOST_BLOCKERS])
        yield markdown(form.fields_in(report.message, *remedies))


def _not_checked(report: Report) -> Iterator[str]:
    if report.not_checked:
        yield "### Not checked"
        yield "\n".join(f"- {markdown(item)}" for item in report.not_checked[:MOST_ROWS])
        yield _more(len(report.not_checked) - MOST_ROWS)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *([*map(markdown, row)] for row in rows[:MOST_ROWS])]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n{_more(len(rows) - MOST_ROWS)}".strip() if rows else ""


def _more(count: int) -> str:
    return f"And {count} more." if count > 0 else ""
