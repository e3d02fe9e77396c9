"""The middle of the gate: find, remove, and watch until all is gone, saying what is awaited."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from kube_teardown import durations
from kube_teardown.diagnosis import blockers, faults
from kube_teardown.errors import BadInputError, RefusedError, ReportedError, StoppedError, TeardownError
from kube_teardown.findings import Finding, in_turn
from kube_teardown.gate import left_over
from kube_teardown.gate.attempts import Attempts
from kube_teardown.gate.forcing import Forcing
from kube_teardown.gate.standstill import Standstill
from kube_teardown.gate.step import Step
from kube_teardown.gate.turn import check_record
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker
from kube_teardown.targets import notes

TICK_SECONDS = 0.5
LONGEST_QUIET_SECONDS = 30
"""A step that waits speaks, and asks why, at least this often."""
LASTING_FAILURES = 5
"""So many failed looks in a row show a fault."""
MOST_NAMED = 20
"""How many things a step names in the log at a time."""
GATHER, LULL = 20, 2
"""While changes keep coming, a step rests GATHER times as long as its last look took. LULL times without one end it."""


class WaitLoop:
    def __init__(self, step: Step):
        self._step, self._report, self._ctx = step, step.report, step.ctx
        self._attempts = Attempts(self._ctx)
        self._forcing = Forcing(step)
        self._standstill = Standstill(step)
        self._view = View()
        self._fresh = True
        """Whether the view is a list made after our last write, rather than a watch's word."""
        self._has_caught_up = False
        self._stage: int | None = None
        self._awaited: frozenset[str] | None = None
        self._began = self._progressed = self._spoke = self._ctx.now()
        self._quiet = self._ctx.waits.before_diagnosis
        self._cost = 0.0
        self._troubled: set[str] = set()
        self._advised: set[str] = set()
        self._kept_steps = frozenset[str]()
        """The choices to keep that the last look knew. Any write to the record may bring in a newer one."""

    def run(self) -> None:
        """Returns when all is gone. Raises BlockedError at the time-out."""
        failures = 0
        try:
            while self._step.name not in self._step.record.overtaken_steps():
                self._ctx.check()
                try:
                    if self._turn():
                        return
                    failures = 0
                except (StoppedError, RefusedError, BadInputError, ReportedError):
                    raise
                except TeardownError as error:
                    check_record(self._step)
                    self._show([blockers.of_error(self._step.cluster, error)])
                    self._standstill.see(self._awaited or ())
                    failures += 1
                    self._give_up_if_late(partial(bool, failures >= LASTING_FAILURES))
                    self._ctx.sleep(min(0.25 * 2 ** min(failures, 5), self._ctx.seconds_left))
                    self._renew()
        finally:
            self._view.close()

    def _turn(self) -> bool:
        found = self._find()
        current = in_turn(found)
        ready = self._attempts.ready(current)
        if not self._fresh and (not current or (ready and ready[0].stage != self._stage)):
            # A watch can lag. What went before is believed gone only after another list.
            if self._attempts and not current:
                self._step.settle(self._view)
            self._renew()
        elif not current:
            self._step.conclude(found)
            left_over.note(self._step, found)
            return True
        elif ready and not self._ctx.is_late:
            self._remove(ready)
        else:
            self._wait(current, found)
        return False

    def _find(self) -> list[Finding]:
        began = time.thread_time()
        record = self._step.record
        record.follow(self._view)
        check_record(self._step)
        self._kept_steps = record.noted(notes.KEPT_STEPS)
        self._step.before_look()
        found = self._step.look(self._view)
        self._step.steps.binding.check(self._step.planned(found), self._report)
        record.note(notes.merged([self._step.to_note(found), self._step.keeper.to_note]))
        record.forget(self._step.to_forget(found))
        self._account(found)
        self._cost = time.thread_time() - began
        return found

    def _account(self, found: list[Finding]) -> None:
        self._say_what_stays(found)
        self._step.rows.add(found)
        awaited = frozenset(str(finding) for finding in found if finding.outstanding)
        self._report.blockers = [blocker for blocker in self._report.blockers if str(blocker) in awaited]
        if self._awaited is None or self._awaited - awaited:
            self._progressed, self._quiet = self._ctx.now(), self._ctx.waits.before_diagnosis
        if awaited and self._ctx.now() - self._spoke > LONGEST_QUIET_SECONDS:
            self._say(f"still waiting after {self._elapsed} for {counted(found)}")
        if awaited != self._awaited:
            self._standstill.see(awaited)
        self._awaited = awaited

    def _say_what_stays(self, found: list[Finding]) -> None:
        named = self._step.rows.named
        new = [each for each in found if each.action == "keep" and each.listed and each.identity not in named]
        room = max(0, MOST_NAMED - len(named))
        for finding in new[:room]:
            self._step.say(f"{'left over' if finding.left_over else 'kept'}: {finding}: {finding.reason}")
        if len(named) <= MOST_NAMED < len(named) + len(new):
            self._step.say(f"kept: {len(new[room:])} more, which the report lists")
        named.update(each.identity for each in new)

    def _remove(self, ready: list[Finding]) -> None:
        record = self._step.record
        if self._stage is None:
            self._step.steps.account.write()
        before = record.annotations
        record.refresh()
        check_record(self._step)
        if record.annotations != before or record.noted(notes.KEPT_STEPS) != self._kept_steps:
            return  # A choice to keep may be among the changes: look again.
        self._stage, self._fresh, self._has_caught_up = ready[0].stage, False, False
        if first := [finding for finding in ready if not self._attempts.error(finding)]:
            for verb in dict.fromkeys(finding.verb for finding in first):
                self._say(f"{verb}: {counted([finding for finding in first if finding.verb == verb])}")
        self._attempts.run(ready)
        self._view.wait(0)
        if self._step.polls:
            self._renew()

    def _wait(self, current: list[Finding], found: list[Finding]) -> None:
        now = self._ctx.now()
        troubled = {finding.identity for finding in current if finding.problem}
        if troubled - self._troubled:
            self._quiet = self._ctx.waits.before_diagnosis
        unexplained = troubled and not (self._report.blockers and troubled & self._troubled)
        is_due = unexplained or now - self._progressed >= self._quiet
        if is_due and self._catches_up(current):
            return
        self._troubled = troubled
        if is_due or self._ctx.is_late:
            self._progressed, self._quiet = now, min(self._quiet * 2, LONGEST_QUIET_SECONDS)
            attempts = self._attempts
            self._show(blockers.explain(self._step.cluster, found, attempts.error, attempts.is_recreated, may_try=True))
            self._forcing.remark_on_unmatched(current)
            self._step.steps.account.write()
            fails = any(attempts.error(finding) or attempts.is_recreated(finding) for finding in current)
            if self._ctx.is_late or not any(finding.is_timed for finding in current):  # Or no run would see its end.
                self._give_up_if_late(lambda: fails or faults.shows_a_fault(self._step.cluster, found))
        self._forcing.apply(current)
        self._fresh = False
        tick = min(5, 0.5 + (now - self._began) / 10) if self._step.polls else TICK_SECONDS
        if self._view.wait(min(tick, self._ctx.seconds_left)):
            self._let_changes_gather()

    def _catches_up(self, current: list[Finding]) -> bool:
        """Lists again if the watch has yet to show our delete. What holds an object shows only after that.

        The view does not count as fresh for it, so a step that is now empty still settles before it ends.
        """
        may_lag = not (self._fresh or self._has_caught_up or self._ctx.is_late)
        self._has_caught_up = may_lag and any(map(self._attempts.predates_delete, current))
        if self._has_caught_up:
            self._view = self._view.renewed()
        return self._has_caught_up

    def _let_changes_gather(self) -> None:
        """Or a large step would spend its time on counting."""
        lull, rest = LULL * self._cost, min(2.0, GATHER * self._cost)
        while rest > 0:
            self._ctx.sleep(min(lull, rest))
            rest -= lull
            if not self._view.wait(0):
                return

    def _renew(self) -> None:
        self._view, self._fresh = self._view.renewed(), True

    def _show(self, found: list[Blocker]) -> None:
        known = {blocker.sentence for blocker in self._report.blockers}
        self._report.blockers = found
        for blocker in [blocker for blocker in found if blocker.sentence not in known][:5]:
            self._say(f"waiting ({self._elapsed} so far) for {blocker.sentence}")
            if blocker.remedy not in self._advised:
                self._advised.add(blocker.remedy)
                for line in filter(str.strip, blocker.remedy.splitlines()):
                    self._step.say(f"remedy: {line}")

    def _give_up_if_late(self, shows_a_fault: Callable[[], bool]) -> None:
        if self._ctx.is_late or self._standstill.is_hopeless(shows_a_fault):
            self._standstill.note()
            first, *others = self._report.blockers
            more = f" (and {len(others)} more)" if others else ""
            raise ReportedError(f"{self._step.name} is blocked by {first.sentence}{more}")

    def _say(self, text: str) -> None:
        self._spoke = self._ctx.now()
        self._step.say(text)

    @property
    def _elapsed(self) -> str:
        return durations.show(self._ctx.now() - self._began)


def counted(findings: list[Finding]) -> str:
    outstanding = [finding for finding in findings if finding.outstanding]
    names = ", ".join(map(str, outstanding[:MOST_NAMED]))
    if len(outstanding) <= 3:
        return names
    counts = ", ".join(f"{count} {kind}" for kind, count in Counter(f.kind for f in outstanding).items())
    more = len(outstanding[MOST_NAMED:])
    return f"{counts} ({names}{f' and {more} more' if more else ''})"
