"""What the live view prints once and leaves standing: blockers with their remedies, and the notes beside them."""

import re
import shlex
from collections.abc import Hashable, Iterator

from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.report_lines import blocker_lines, word_in
from kube_teardown.gate.run import Run
from kube_teardown.gate.teardown import Teardown
from kube_teardown.kube import kubeconfig
from kube_teardown.report import Blocker, StepReport

_AMOUNTS = re.compile(r"(\d+[dhms]?)+")


class Bulletin:
    def __init__(self, most: int):
        """`most` is how many of a step's blockers it explains at a time."""
        self._most = most
        self._told: set[Hashable] = set()

    def news(self, run: Run) -> Iterator[Text]:
        """Nothing until a step is blocked. What has been told is not told again."""
        if not any(step.blockers for step in run.report.steps):
            return
        target = text.line(run.target)
        for step in run.report.steps:
            for note in list(step.notes):
                if self._is_new(run.target, note):
                    yield Text(f"note: {target} {step.name}: {text.line(note)}", "yellow")
        for step in run.report.steps:
            blockers = list(step.blockers)
            if new := [each for each in blockers[: self._most] if self._is_new(run.target, *_gist(step, each))]:
                yield Text.assemble(word_in("blocked", 9), (f"{target} {step.name}", "bold"))
                yield from blocker_lines(new)
                if more := len(blockers[self._most :]):
                    yield Text(f"    ... and {more} more", "dim")
                if isinstance(run, Teardown) and self._is_new(run.target):
                    yield Text(f"    To see all that blocks it now:  {text.line(_status_command(run))}")

    def _is_new(self, *key: str) -> bool:
        is_new = key not in self._told
        self._told.add(key)
        return is_new


def _gist(step: StepReport, blocker: Blocker) -> tuple[str, ...]:
    """A reason that only counts up, such as `NotReady for 2m`, is no news."""
    return step.name, str(blocker), _AMOUNTS.sub("", blocker.reason), blocker.remedy


def _status_command(run: Run) -> str:
    options = run.options
    given = [("context", options.context), *(("allow-exec", command) for command in options.allow_exec)]
    flags = [shlex.quote(f"--{name}={value}") for name, value in given if value]
    flags += ["--keep-control-plane"] if options.keep_control_plane else []
    return " ".join(["teardown status", shlex.quote(run.target), *kubeconfig.flag(options.kubeconfig), *flags])
