"""A report as lines of text. No line is broken: the terminal wraps it, so a command in it can be copied."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rich.text import Text

from kube_teardown import durations, text
from kube_teardown.errors import NoSuchTargetError
from kube_teardown.report import Blocker, Item, Report, Resource, StepReport, ids_in
from kube_teardown.tables import order

STYLES = {
    **dict.fromkeys(("done", "deleted", "keep"), "green"),
    **dict.fromkeys(("blocked", "refused", "cancelled", "yielded", "wait", "left", "not found"), "yellow"),
    **dict.fromkeys(("failed", "delete"), "red"),
    **dict.fromkeys(("pending", "skipped"), "dim"),
    **dict.fromkeys(("running", "planned", "in-progress"), "cyan"),
}
PLANNED = {"delete": "to delete", "wait": "to wait for", "keep": "to keep"}
MOST_BLOCKERS = 10
"""For each step, at the end of a run. `status` shows them all."""


def word_in(word: str, width: int = 0) -> tuple[str, str]:
    """With a width it is a column, which a space ends however long the word is."""
    return f"{word:<{width - 1}} " if width else word, STYLES.get(word, "")


def lines(report: Report, finished: bool) -> Iterator[Text]:
    """`finished` says that it is a run's, where what was deleted is only counted."""
    everything = [resource for step in report.steps for resource in step.resources]
    users, is_plan = _users(everything), report.outcome == "planned"
    yield Text()
    for step in report.steps:
        if is_idle(step) or (is_plan and not (step.resources or step.notes or step.blockers)):
            continue
        yield step_line(step, step.word, step.seconds if finished else 0, finished)
        shown = [each for each in step.resources if each.action == "keep" or not finished]
        shown.sort(key=lambda each: (list(PLANNED).index(each.action), not each.left_over))
        yield from (_resource_line(each, users) for each in shown)
        yield from (Text(f"    note: {text.line(note)}", "yellow") for note in step.notes)
        yield from blocker_lines(step.blockers[: MOST_BLOCKERS if finished else None])
        if finished and (more := len(step.blockers[MOST_BLOCKERS:])):
            yield Text(f"    ... and {more} more; -o json lists them", "dim")
    yield from _account(report) if finished else ()
    if report.not_checked:
        yield Text("\nNot checked:")
        yield from (Text(f"  - {text.line(item)}") for item in report.not_checked)
    yield Text()
    if is_plan:
        yield from _totals(everything)
    if report.what_it_costs:
        yield Text(report.what_it_costs)
    yield headline(report, is_counted=finished and report.outcome != "refused")


def _account(report: Report) -> Iterator[Text]:
    """What this run's steps do not show of the whole teardown."""
    if not (account := report.teardown):
        return
    if report.is_resumed or account.reason or report.kept_unlisted:
        yield Text(f"\nThe teardown was asked for {text.line(account.origin)}")
    if report.is_resumed and account.gone:
        yield Text.assemble("    ", word_in("gone", 7), text.line(account.what_went), (" (in all its runs)", "dim"))
    yield from map(item_line, report.kept_unlisted)
    if more := account.more_kept * any(step.done_earlier for step in report.steps):
        yield Text(f"    ... and {more} more that stay; `teardown history` may name them", "dim")


def item_line(item: Item) -> Text:
    reason = item.reason.replace(f" (disk {item.external_id})", "")
    word = word_in("left" if item.left_over else "keep", 7)
    return Text.assemble("    ", word, text.line(item.with_id), (reason and f": {text.line(reason)}", "dim"))


def is_idle(step: StepReport) -> bool:
    """Whether it is a step that few clusters need, and has nothing to say of this one."""
    has_news = step.resources or step.blockers or step.state == "failed" or (step.notes and step.state != "skipped")
    return step.name in order.rarely_needed() and not has_news


def headline(report: Report, is_counted: bool = False) -> Text:
    message = report.message and f": {text.line(report.message.removeprefix(f'{report.target} does not exist: '))}"
    message += f" ({report.what_is_left})" if is_counted and report.steps else ""
    word = "not found" if report.cause == NoSuchTargetError.cause else report.word
    return Text.assemble((text.line(report.target), "bold"), " ", word_in(word), message)


def step_line(step: StepReport, state: str, seconds: float, finished: bool) -> Text:
    counts = Counter(resource.action for resource in list(step.resources))
    if finished:
        parts = {"gone": step.gone, "left": step.remaining, "kept": counts["keep"]}
    else:
        parts = {PLANNED[action]: counts[action] for action in ("delete", "wait", "keep")}
    time = durations.of_step(seconds)
    summary = ", ".join(f"{count} {word}" for word, count in parts.items() if count > 0)
    if step.gone_earlier:
        summary = ", ".join(
            filter(None, (summary, f"{step.gone_earlier} gone{' earlier' * (step.state != 'skipped')}"))
        )
    if step.word == "done earlier":
        state, time, summary = "done", "", "by an earlier run" + (summary and f": {summary}")
    row = Text.assemble(word_in(state, 9), (f"{step.name:<21}", "bold"), f"{time:>6}  " if finished else "", summary)
    row.rstrip()
    return row


def blocker_lines(blockers: Iterable[Blocker]) -> Iterator[Text]:
    for blocker in blockers:
        yield Text(f"    {text.line(blocker.sentence)}", "yellow")
        yield from (Text(f"      {row}") for row in text.plain(blocker.remedy).splitlines())


def _users(resources: list[Resource]) -> dict[str, list[Resource]]:
    """The Kubernetes objects that stand for each address or disk. A claim speaks for its volume."""
    users = defaultdict(list)
    for resource in resources:
        for id in ids_in(resource.external_id) if resource.uid else ():
            users[id].append(resource)
    return {id: [each for each in found if each.namespace] or found for id, found in users.items()}


def _says_as_much(name: str, id: str) -> bool:
    """Whether the name is the id, or a path that is the id with its middle left out."""
    place, _, rest = name.partition("/")
    return name == id or bool(rest and f"/{place}/" in id.lower() and id.lower().endswith(f"/{rest}"))


def _resource_line(resource: Resource, users: dict[str, list[Resource]]) -> Text:
    title, id = str(resource), resource.external_id
    if id and not _says_as_much(resource.name, id):
        title += f" ({id})"
    if not (resource.uid and resource.namespace):
        found = (user for id in ids_in(resource.external_id) for user in users.get(id, ()))
        others = dict.fromkeys(str(user) for user in found if user.namespace or not resource.uid)
        title += f" of {', '.join(others)}" if others else ""
    cost = resource.cost and f", {resource.cost} a month"
    reason = resource.reason and f": {resource.reason.replace(f' (disk {id})', '')}"
    word = "left" if resource.left_over else resource.action
    return Text.assemble("    ", word_in(word, 7), text.line(title), cost, (text.line(reason), "dim"))


def _totals(resources: list[Resource]) -> Iterator[Text]:
    for action, words in PLANNED.items():
        kinds = Counter(each.kind for each in resources if each.action == action)
        if kinds:
            listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
            yield Text.assemble((f"Total {words}: {kinds.total()}", "bold"), f" ({text.line(listed)})")
        elif action == "delete":
            yield Text("There is nothing to delete. If you expected something, check the target and the context.")
