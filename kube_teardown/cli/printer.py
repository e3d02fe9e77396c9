"""Reports as text or JSON. With JSON, standard output holds nothing else."""

import sys
from collections import Counter
from collections.abc import Iterator

import click
from rich.console import Console
from rich.text import Text

from kube_teardown import durations, text
from kube_teardown.report import Blocker, Report, Resource, StepReport
from kube_teardown.tables import order

STYLES = {
    **dict.fromkeys(("done", "deleted", "keep"), "green"),
    **dict.fromkeys(("blocked", "refused", "wait", "left"), "yellow"),
    **dict.fromkeys(("failed", "delete"), "red"),
    **dict.fromkeys(("pending", "skipped"), "dim"),
    **dict.fromkeys(("running", "planned", "in-progress"), "cyan"),
}
MOST_RESOURCES = 20
MOST_BLOCKERS = 10


class Printer:
    def __init__(self, output: str):
        self._json = output == "json"
        self.console = Console(file=sys.stderr if self._json else sys.stdout, soft_wrap=True, highlight=False)

    def line(self, line: str) -> None:
        self.console.print(Text(text.line(line)))

    def report(self, report: Report, finished: bool = False) -> None:
        """`finished` says that it is a run's, where what was deleted is only counted."""
        if self._json:
            click.echo(report.model_dump_json())
            if finished and not report.has_failed:
                self._print(iter([_headline(report, is_counted=True)]))
        elif any(step.resources or step.blockers or step.state == "done" for step in report.steps):
            self._print(lines(report, finished))
            return
        elif not report.has_failed:
            self._print(iter([_headline(report)]))
        if report.has_failed:
            word = "error" if report.outcome == "failed" else report.outcome
            prefix = "" if report.target in report.message else f"{report.target}: "
            click.echo(text.line(f"{word}: {prefix}{report.message}"), err=True)

    def plan_to_confirm(self, report: Report) -> None:
        self._print(lines(report, finished=False))

    def overview(self, reports: list[Report]) -> None:
        if not reports:
            self.line("there are no records")
        width = max((len(report.target) for report in reports), default=0)
        for report in reports:
            if self._json:
                self.report(report)
                continue
            word = "idle" if report.outcome == "planned" else report.outcome
            pending = (s.name for s in report.steps if s.state != "skipped" and s.name in order.with_finalizer())
            detail = report.message or (f"at {next(pending, order.names()[-1])}" if word == "in-progress" else "")
            self.console.print(Text.assemble(f"{report.target:<{width}}  ", word_in(word, 12), text.line(detail)))

    def _print(self, rows: Iterator[Text]) -> None:
        self.console.print(Text("\n").join(rows))


def word_in(word: str, width: int = 0) -> tuple[str, str]:
    return f"{word:<{width}}", STYLES.get(word, "")


def lines(report: Report, finished: bool) -> Iterator[Text]:
    yield Text()
    for step in report.steps:
        yield step_line(step, step.state, step.seconds if finished else 0, finished)
        yield from _resources([r for r in step.resources if r.action == "keep" or not finished])
        yield from (Text(f"    note: {text.line(note)}", "yellow") for note in step.notes)
        yield from blocker_lines(step.blockers)
    if report.not_checked:
        yield Text("\nNot checked:")
        yield from (Text(f"  - {text.line(item)}") for item in report.not_checked[:MOST_RESOURCES])
        yield from _more(len(report.not_checked) - MOST_RESOURCES)
    yield Text()
    if report.what_it_costs:
        yield Text(report.what_it_costs)
    yield _headline(report, is_counted=finished and report.outcome != "refused")


def _headline(report: Report, is_counted: bool = False) -> Text:
    message = f": {text.line(report.message)}" if report.message else ""
    message += f" ({report.what_is_left})" if is_counted and report.steps else ""
    return Text.assemble((text.line(report.target), "bold"), " ", word_in(report.outcome), message)


def step_line(step: StepReport, state: str, seconds: float, finished: bool) -> Text:
    counts = Counter(resource.action for resource in step.resources)
    if finished:
        parts = {"gone": step.gone, "left": step.remaining, "kept": counts["keep"]}
    else:
        parts = {"to delete": counts["delete"], "to wait for": counts["wait"], "to keep": counts["keep"]}
    time = durations.of_step(seconds)
    summary = ", ".join(f"{count} {word}" for word, count in parts.items() if count > 0)
    row = Text.assemble(word_in(state, 9), (f"{step.name:<21}", "bold"), f"{time:>6}  " if finished else "", summary)
    row.rstrip()
    return row


def _resources(resources: list[Resource]) -> Iterator[Text]:
    for action in ("delete", "wait", "keep"):
        chosen = sorted((each for each in resources if each.action == action), key=lambda each: not each.left_over)
        for resource in chosen[:MOST_RESOURCES]:
            reason = f": {text.line(resource.reason)}" if resource.reason else ""
            is_new = resource.external_id not in f"{resource}{resource.reason}"
            title = f"{resource} ({resource.external_id})" if is_new else str(resource)
            word = "left" if resource.left_over else action
            cost = resource.cost and f", {resource.cost} a month"
            yield Text.assemble("    ", word_in(word, 7), text.line(title), cost, (reason, "dim"))
        yield from _more(len(chosen) - MOST_RESOURCES)


def blocker_lines(blockers: list[Blocker], most: int = MOST_BLOCKERS) -> Iterator[Text]:
    for blocker in blockers[:most]:
        yield Text(f"    {text.line(blocker.sentence)}", "yellow")
        yield from (Text(f"      {row}") for row in text.plain(blocker.remedy).splitlines())
    yield from _more(len(blockers) - most)


def _more(count: int) -> Iterator[Text]:
    if count > 0:
        yield Text(f"    ... and {count} more; -o json lists them", "dim")
