"""The middle of the gate: find, remove, and watch until all is gone, saying what is awaited."""

import time
from collections import Counter
from collections.abc import Callable

from kube_teardown import durations
from kube_teardown.clusters import fence
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BadInputError, RefusedError, ReportedError, StoppedError, TeardownError
from kube_teardown.findings import Finding, due
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker
from kube_teardown.tasks.attempts import Attempts
from kube_teardown.tasks.forcing import Forcing
from kube_teardown.tasks.step import InClusterStep, Step, check_record

TICK_SECONDS = 0.5
QUIET_SECONDS = 2
"""With no progress for this long, we ask why."""
LONGEST_QUIET_SECONDS = 30
GATHER = 20
"""A step that waits rests this many times as long as its last look took."""
UNFENCED_SECONDS = 2
"""With no fence, how long what we deleted must stay away."""


class Clearing:
    def __init__(self, step: Step, until: float, upkeep: Callable[[], None] = lambda: None):
        """`upkeep` is called before each look."""
        self._upkeep = upkeep
        self._step, self._report, self._until = step, step.report, until
        self._brake = step.cluster.management.brake
        self._attempts = Attempts(until, self._brake)
        self._forcing = Forcing(step)
        self._view = View()
        self._fresh = True
        """Whether the view is a list made after our last write, rather than a watch's word."""
        self._stage: int | None = None
        self._awaited: frozenset[str] | None = None
        self._began = self._progressed = self._spoke = time.monotonic()
        self._quiet: float = QUIET_SECONDS
        self._cost = 0.0

    def run(self) -> None:
        """Returns when all is gone. Raises BlockedError at the time-out."""
        failures = 0
        try:
            while True:
                self._brake.check()
                try:
                    if self._turn():
                        return
                    failures = 0
                except (StoppedError, RefusedError, BadInputError, ReportedError):
                    raise
                except TeardownError as error:
                    check_record(self._step)
                    self._show([blockers.of_error(self._step.cluster, error)])
                    self._give_up_if_late()
                    failures += 1
                    self._brake.sleep(min(0.25 * 2 ** min(failures, 5), max(0, self._until - time.monotonic())))
                    self._renew()
        finally:
            self._view.close()

    def _turn(self) -> bool:
        found = self._find()
        current = due(found)
        ready = self._attempts.ready(current)
        if not self._fresh and (not current or (ready and ready[0].stage != self._stage)):
            # A watch can lag. What went before is believed gone only after another list.
            if not current:
                self._let_settle()
            self._renew()
        elif not current:
            self._step.conclude(found)
            return True
        elif ready and time.monotonic() < self._until:
            self._remove(ready)
        else:
            self._wait(current, found)
        return False

    def _find(self) -> list[Finding]:
        began = time.thread_time()
        record = self._step.record
        if not record.gone:
            seen = self._view.get(record.api, record.obj.type, record.obj.name, record.obj.namespace)
            if not seen or seen.metadata.resource_version != record.obj.metadata.resource_version:
                record.refresh()
        check_record(self._step)
        self._upkeep()
        found = self._step.look(self._view)
        record.note({**self._step.notes(found), **self._step.keeper.notes})
        self._account(found)
        self._cost = time.thread_time() - began
        return found

    def _account(self, found: list[Finding]) -> None:
        self._step.rows.add(found)
        awaited = frozenset(str(finding) for finding in found if finding.outstanding)
        self._report.blockers = [blocker for blocker in self._report.blockers if str(blocker) in awaited]
        if self._awaited is None or self._awaited - awaited:
            self._progressed, self._quiet = time.monotonic(), QUIET_SECONDS
        if awaited and time.monotonic() - self._spoke > LONGEST_QUIET_SECONDS:
            self._say(f"still waiting after {self._elapsed} for {counted(found)}")
        self._awaited = awaited

    def _remove(self, ready: list[Finding]) -> None:
        record = self._step.record
        before = record.obj.annotations
        record.refresh()
        check_record(self._step)
        if record.obj.annotations != before:
            return  # A choice to keep may be among the changes: look again.
        self._stage, self._fresh = ready[0].stage, False
        if first := [finding for finding in ready if not self._attempts.error(finding)]:
            for verb in dict.fromkeys(finding.verb for finding in first):
                self._say(f"{verb}: {counted([finding for finding in first if finding.verb == verb])}")
        self._attempts.run(ready)
        self._view.wait(0)
        if self._step.polls:
            self._renew()

    def _wait(self, current: list[Finding], found: list[Finding]) -> None:
        now = time.monotonic()
        unexplained = not self._report.blockers and any(finding.problem for finding in current)
        if now >= self._until or unexplained or now - self._progressed >= self._quiet:
            self._progressed, self._quiet = now, min(self._quiet * 2, LONGEST_QUIET_SECONDS)
            attempts = self._attempts
            self._show(blockers.explain(self._step.cluster, found, attempts.error, attempts.reborn, may_try=True))
            self._give_up_if_late()
        self._forcing.apply(current)
        self._fresh = False
        tick = min(5, 0.5 + (now - self._began) / 10) if self._step.polls else TICK_SECONDS
        if self._view.wait(min(tick, max(0, self._until - now))):
            # Lets changes gather, so that a large step does not spend its time on counting.
            self._brake.sleep(min(2.0, GATHER * self._cost))

    def _let_settle(self) -> None:
        step = self._step
        if self._attempts and isinstance(step, InClusterStep) and not fence.stands(step.cluster.workload, self._view):
            self._brake.sleep(UNFENCED_SECONDS)

    def _renew(self) -> None:
        self._view.close()
        self._view, self._fresh = View(), True

    def _show(self, found: list[Blocker]) -> None:
        known = {blocker.sentence for blocker in self._report.blockers}
        self._report.blockers = found
        for blocker in [blocker for blocker in found if blocker.sentence not in known][:5]:
            self._say(f"waiting ({self._elapsed} so far) for {blocker.sentence}")

    def _give_up_if_late(self) -> None:
        if time.monotonic() >= self._until:
            first, *others = self._report.blockers
            more = f" (and {len(others)} more)" if others else ""
            raise ReportedError(f"{self._step.name} is blocked by {first.sentence}{more}")

    def _say(self, text: str) -> None:
        self._spoke = time.monotonic()
        self._step.say(text)

    @property
    def _elapsed(self) -> str:
        return durations.show(time.monotonic() - self._began)


def counted(findings: list[Finding]) -> str:
    outstanding = [finding for finding in findings if finding.outstanding]
    if len(outstanding) <= 3:
        return ", ".join(map(str, outstanding))
    return ", ".join(f"{count} {kind}" for kind, count in Counter(f.kind for f in outstanding).items())
