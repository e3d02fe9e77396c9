"""What a step was blocked by when a run gave up, so that a sweep's run does not wait its whole time-out for the same.

Giving up early loses nothing: the deletes have been sent, and the next sweep looks again.
"""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

from kube_teardown import durations
from kube_teardown.errors import TeardownError
from kube_teardown.gate.step import Step
from kube_teardown.run_context import RunContext
from kube_teardown.targets import notes
from kube_teardown.targets.record import Record

LOOKS_AGAIN = "The next sweep looks again"


def has_waited_enough(ctx: RunContext, since: float) -> bool:
    """Whether this is a sweep's run, and it has given something that is known to be blocked its chance."""
    return ctx.unattended == "sweep" and ctx.now() - since >= ctx.waits.known_block


def steps_noted(record: Record) -> set[str]:
    """The steps in which a run gave up."""
    return {each.partition(":")[0] for each in record.noted(notes.BLOCKED)}


class Standstill:
    def __init__(self, step: Step):
        self._step, self._ctx = step, step.ctx
        self._mark, self._since = "", step.ctx.now()
        """What the step waits for, as its note begins; and since when this run has."""

    def see(self, awaited: Collection[str]) -> None:
        mark = f"{self._step.name}:{notes.digest(' '.join(sorted(awaited)))}:"
        if mark != self._mark:
            self._mark, self._since = mark, self._ctx.now()

    def is_hopeless(self, shows_a_fault: Callable[[], bool]) -> bool:
        """Whether to give up now. With no sign of a fault, all runs together must have waited a whole time-out."""
        if (began := self._noted()) is None or not has_waited_enough(self._ctx, self._since):
            return False
        stood = time.time() - began
        if stood < durations.parse(self._step.cluster.options.timeout) and not shows_a_fault():
            return False
        self._step.remark(
            f"not waiting for the time-out: an earlier run was blocked here, and nothing has moved for "
            f"{durations.show(stood)}. {LOOKS_AGAIN}"
        )
        return True

    def note(self) -> None:
        """A failure is ignored: without the note, the next sweep only waits longer."""
        step, record = self._step, self._step.record
        if self._noted() is not None:
            return
        others = {other.name for other in step.steps if other is not step and other.is_pending}
        outdated = [each for each in record.noted(notes.BLOCKED) if each.partition(":")[0] not in others]
        began = time.time() - (self._ctx.now() - self._since)
        with suppress(TeardownError):
            record.forget({notes.BLOCKED: outdated})
            record.note({notes.BLOCKED: [f"{self._mark}{began:.0f}"]})

    def _noted(self) -> int | None:
        """When an earlier run began to wait for the same, in seconds since 1970."""
        moments = (each.removeprefix(self._mark) for each in self._step.record.noted(notes.BLOCKED))
        return next((int(each) for each in moments if each.isdecimal()), None)
