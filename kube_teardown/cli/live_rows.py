"""The rows that the live view redraws. They fit the screen, and hold nothing that a user must copy."""

from collections.abc import Iterator

from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.report_lines import is_idle, step_line, word_in
from kube_teardown.gate.run import Run
from kube_teardown.gate.teardown import Teardown
from kube_teardown.report import StepReport


def fitted(runs: list[Run], several: bool, width: int, height: int) -> list[Text]:
    """While something is blocked it takes at most half of the screen. The rest is for the remedies above."""
    blocked = [run for run in runs if _blocked(run)]
    room = max(3, height // 2 if blocked else height - 2)
    footer = [Text(_pointer(blocked[0]), "dim")] if blocked else []
    if several:
        rows = [_cluster_row(run, width) for run in sorted(runs, key=lambda run: run not in blocked)]
    else:
        rows = [row for run in runs for row in _step_rows(run, room)]
    if len(rows) > (fitting := room - len(footer)):
        hidden = len(blocked[fitting - 1 :]) if several else 0
        rows[fitting - 1 :] = [Text(f"... and {len(rows) - fitting + 1} more" + f", {hidden} blocked" * bool(hidden))]
    for row in (rows := rows + footer):
        row.truncate(width - 1, overflow="crop")
    return rows


def _pointer(run: Run) -> str:
    return "Causes and remedies are above" + (", and in `teardown status`." if isinstance(run, Teardown) else ".")


def _blocked(run: Run) -> list[StepReport]:
    return [step for step in run.report.steps if step.blockers]


def _step_rows(run: Run, room: int) -> Iterator[Text]:
    began, steps = dict(run.began), [step for step in run.report.steps if not is_idle(step)]
    title = Text(text.line(run.target), "bold")
    if _blocked(run) or len(steps) >= room:
        title.append(f"  {sum(step.state in ('done', 'skipped') for step in steps)} of {len(steps)} steps done", "dim")
        steps = [step for step in steps if step.blockers or step.name in began]
    yield title
    for step in steps:
        if step.name in began:
            yield step_line(step, "blocked" if step.blockers else "running", run.ctx.now() - began[step.name], True)
        else:
            yield step_line(step, step.state, step.seconds, True)


def _cluster_row(run: Run, width: int) -> Text:
    """A long target gives way to the steps."""
    blocked = [step.name for step in _blocked(run)]
    steps = ", ".join(blocked or [step.name for step in run.report.steps if step.name in run.began])
    target, room = text.line(run.target), max(20, width - len(steps) - 12)
    target = target if len(target) <= room else f"...{target[3 - room :]}"
    return Text.assemble(word_in("blocked" if blocked else "running", 9), (target, "bold"), f"  {steps}")
