"""When a step that waits asks why, tries again and gives up. The clock is a fake, and there is no server."""

from itertools import pairwise
from types import SimpleNamespace

import pytest

from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BlockedError, StoppedError, TeardownError, TransientError
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step, Steps
from kube_teardown.gate.wait_loop import WaitLoop
from kube_teardown.kube.view import View
from kube_teardown.options import Options
from kube_teardown.report import Report, StepReport
from kube_teardown.run_context import RunContext, Waits
from kube_teardown.targets.notes import KEPT_STEPS
from kube_teardown.targets.record import Record
from tests.support.clock import FakeClock


class Waiting:
    """A step whose findings are `find(now)`, with the times at which it was diagnosed and at which it spoke."""

    def __init__(self, monkeypatch, find, timeout, **waits):
        self.clock, self.diagnosed, self.said = FakeClock(), [], []
        self.ctx = RunContext(timeout, self._hear, waits=Waits(**waits), clock=self.clock)
        cluster = SimpleNamespace(record=Record("a record"), ctx=self.ctx, options=Options())
        self.step = Step("things", Steps(cluster, Report(target="a/b", steps=[StepReport(name="things")])))
        self.step.find = lambda view: find(self.clock.time)
        self._explain = blockers.explain
        monkeypatch.setattr(blockers, "explain", self._diagnose)
        monkeypatch.setattr(View, "wait", lambda view, seconds: self.ctx.sleep(seconds))

    def run(self):
        WaitLoop(self.step).run()

    def run_into_the_time_out(self):
        with pytest.raises(BlockedError) as error:
            self.run()
        return str(error.value)

    def _hear(self, step, line):
        self.said.append((self.clock.time, line))

    def _diagnose(self, *args, **options):
        self.diagnosed.append(self.clock.time)
        return self._explain(*args, **options)


def thing(name="a", **fields):
    return Finding("Thing", name, "delete" if "act" in fields else "wait", **fields)


@pytest.mark.parametrize(
    ("waits", "times"),
    [({}, [2, 6, 14, 30, 60, 90, 100]), ({"before_diagnosis": 10}, [10, 30, 60, 90, 100])],
    ids=["default", "chosen"],
)
def test_diagnoses_come_ever_more_rarely_and_once_more_at_the_time_out(monkeypatch, waits, times):
    waiting = Waiting(monkeypatch, lambda now: [thing()], timeout=100, **waits)

    message = waiting.run_into_the_time_out()

    assert (waiting.diagnosed, waiting.clock.time) == (times, 100)
    assert message == "things is blocked by Thing a: it is not gone yet"


def test_a_blocker_is_said_once_and_then_only_that_the_wait_goes_on(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing()], timeout=70)

    waiting.run_into_the_time_out()

    assert waiting.said[0] == (2, "waiting (2s so far) for Thing a: it is not gone yet")
    assert [(now, line.startswith("still waiting")) for now, line in waiting.said[1:]] == [(32.5, True), (63, True)]


def test_progress_starts_the_schedule_again(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing("a")] + [thing("b")] * (now < 10), timeout=20)

    assert "Thing b" not in waiting.run_into_the_time_out()

    assert waiting.diagnosed == [2, 6, 12, 16, 20]


def test_a_step_that_keeps_making_progress_is_never_diagnosed(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing(str(n)) for n in range(1, 10) if now < n], timeout=100)

    waiting.run()

    assert (waiting.diagnosed, waiting.clock.time) == ([], 9)


def test_a_problem_that_the_step_knows_of_is_shown_at_once(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing(problem="it is locked")] * (now < 1), timeout=100)

    waiting.run()

    assert [(now, line.endswith("Thing a: it is locked")) for now, line in waiting.said] == [(0, True)]
    assert not waiting.step.report.blockers


def test_a_problem_that_comes_later_does_not_wait_for_the_next_diagnosis(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing(problem="it is locked" * (now >= 15))], timeout=25)

    waiting.run_into_the_time_out()

    assert waiting.diagnosed == [2, 6, 14, 15, 19, 25]


def test_nor_does_one_that_comes_while_another_is_shown(monkeypatch):
    def find(now):
        return [thing("a", problem="it is locked"), thing("b", problem="it is in use" * (now >= 35))]

    waiting = Waiting(monkeypatch, find, timeout=100)

    waiting.run_into_the_time_out()

    assert [now for now, line in waiting.said if line.endswith("Thing b: it is in use")] == [35]


def test_problems_that_keep_coming_are_not_each_given_a_diagnosis(monkeypatch):
    def find(now):
        return [thing(str(number), problem="it is locked" * (now >= number / 2)) for number in range(20)]

    waiting = Waiting(monkeypatch, find, timeout=10)

    waiting.run_into_the_time_out()

    assert waiting.diagnosed == [0, 2, 4, 6, 8, 10]


def test_a_time_out_before_the_first_diagnosis_still_names_every_blocker(monkeypatch):
    waiting = Waiting(monkeypatch, lambda now: [thing("a"), thing("b")], timeout=0.75)

    assert waiting.run_into_the_time_out().endswith("(and 1 more)")

    assert (waiting.diagnosed, list(map(str, waiting.step.report.blockers))) == ([0.75], ["Thing a", "Thing b"])


@pytest.mark.parametrize(("error", "first", "longest"), [(TeardownError, 2, 30), (TransientError, 0.5, 10)])
def test_a_delete_that_fails_is_tried_ever_more_rarely(monkeypatch, error, first, longest):
    tried = []

    def act():
        tried.append(waiting.clock.time)
        raise error("no")

    waiting = Waiting(monkeypatch, lambda now: [thing(act=act)], timeout=150)

    assert "could not delete: no" in waiting.run_into_the_time_out()

    assert len(tried) > 6
    for number, (earlier, later) in enumerate(pairwise(tried)):
        pause = min(longest, first * 2**number)
        assert 0.7 * pause <= later - earlier <= pause + 0.5


def test_nothing_is_deleted_after_the_time_out(monkeypatch):
    tried = []
    waiting = Waiting(monkeypatch, lambda now: [thing(act=lambda: tried.append(now)) if now >= 5 else thing()], 5)

    waiting.run_into_the_time_out()

    assert not tried


def test_a_stop_ends_the_wait_at_once(monkeypatch):
    def find(now):
        if now >= 3:
            waiting.ctx.stop("enough")
        return [thing()]

    waiting = Waiting(monkeypatch, find, timeout=100)

    with pytest.raises(StoppedError, match="enough"):
        waiting.run()

    assert waiting.clock.time == 3


def test_a_choice_to_keep_that_comes_in_with_a_write_after_the_look_stops_the_delete(monkeypatch):
    deleted = []

    def find(now):
        if record.keeps("volumes"):
            return []
        record.remember({KEPT_STEPS: ["volumes"]})
        return [thing(act=lambda: deleted.append("a"))]

    waiting = Waiting(monkeypatch, find, timeout=100)
    record = waiting.step.record
    waiting.run()

    assert not deleted
