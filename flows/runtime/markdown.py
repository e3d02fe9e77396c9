"""A plan or a report as Markdown, for Prefect's artifacts."""

from collections.abc import Iterator, Sequence

from kube_teardown import durations
from kube_teardown.report import Report, StepReport
from kube_teardown.text import code_block, markdown

MOST_ROWS = 100
MOST_BLOCKERS = 10


def of_plan(report: Report, caveat: str = "") -> str:
    resources = [(s.name, r.action, str(r), r.reason, r.cost) for s in report.steps for r in s.resources]
    # What stays matters most, so it is the last to be cut.
    resources.sort(key=lambda row: row[1] != "keep")
    table = _table(("Step", "Action", "Resource", "Why", "A month"), resources) or "Nothing was found."
    parts = [f"## Plan for {markdown(report.target)}", caveat, table, markdown(report.what_it_costs)]
    return "\n\n".join(filter(None, [*parts, *_blockers(report), *_not_checked(report)]))


def of_run(report: Report) -> str:
    steps = [(s.name, s.word, durations.of_step(s.seconds), *_counts(s), "; ".join(s.notes)) for s in report.steps]
    kept = [
        (str(r), r.reason, r.external_id, "yes" * r.left_over, r.cost)
        for s in report.steps
        for r in s.resources
        if r.action == "keep"
    ]
    parts = [
        f"## {markdown(report.target)}: {report.word}",
        markdown(report.message),
        *_blockers(report),
        _table(("Step", "State", "Time", "Gone", "Left", "Notes"), steps),
        *(("### Kept", _table(("Resource", "Why", "Id", "Left over", "A month"), kept)) if kept else ()),
        markdown(report.what_it_costs),
        *_not_checked(report),
        f"In all: {report.what_is_left}.",
    ]
    return "\n\n".join(filter(None, parts))


def _counts(step: StepReport) -> tuple[str, str]:
    return str(step.gone or ""), str(step.remaining or "")


def _blockers(report: Report) -> Iterator[str]:
    for step in (step for step in report.steps if step.blockers):
        yield f"### What blocks {step.name}"
        for blocker in step.blockers[:MOST_BLOCKERS]:
            yield f"**Blocker:** {markdown(blocker.sentence)}"
            yield code_block(blocker.remedy) if blocker.remedy else ""
        yield _more(len(step.blockers) - MOST_BLOCKERS)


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
