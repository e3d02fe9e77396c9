import contextvars
import threading

import pytest

from kube_teardown.errors import NoAnswerError, StoppedError
from kube_teardown.run_context import RunContext
from tests.support.clock import FakeClock


@pytest.fixture
def ctx():
    return RunContext(60, clock=FakeClock())


@pytest.fixture
def hang(ctx):
    """A call that never ends, while the clock moves to that time."""
    over = threading.Event()

    def until(time, first=lambda: None):
        def function():
            first()
            ctx.clock.time = time
            over.wait()

        return function

    yield until
    over.set()


def test_a_call_gives_its_result_or_its_error_and_sees_the_callers_variables(ctx):
    variable = contextvars.ContextVar("variable")
    variable.set("ours")
    assert ctx.call("it", variable.get) == "ours"
    with pytest.raises(ZeroDivisionError):
        ctx.call("it", lambda: 1 / 0)


def test_calls_one_after_another_share_a_thread(ctx):
    threads = {ctx.call("it", threading.current_thread) for _ in range(50)}
    assert len(threads) < 10
    assert threading.current_thread() not in threads


@pytest.mark.parametrize("is_write", [False, True])
def test_a_party_that_hangs_is_named_and_not_asked_again_but_others_are(ctx, hang, is_write):
    with pytest.raises(NoAnswerError, match="the wait for AWS"):
        ctx.call("AWS", hang(60 + ctx.waits.late_call), is_write)

    assert ctx.has_abandoned_write == is_write
    with pytest.raises(NoAnswerError):
        ctx.call("AWS", pytest.fail)
    assert ctx.call("kind", lambda: "fine") == "fine"


def test_no_call_begins_long_after_the_deadline(ctx):
    ctx.clock.time = 60 + ctx.waits.late_calls
    with pytest.raises(NoAnswerError):
        ctx.call("it", pytest.fail)


def test_a_stop_ends_a_call_and_names_its_party(ctx, hang):
    with pytest.raises(StoppedError, match=r"cancelled \(it was waiting for AWS\)"):
        ctx.call("AWS", hang(ctx.waits.stopped_call, first=lambda: ctx.stop("cancelled")))
    with pytest.raises(StoppedError):
        ctx.call("kind", pytest.fail)


def test_a_stop_interrupts_only_what_is_under_way(ctx):
    interrupted = []
    with ctx.on_stop(lambda: interrupted.append("over")):
        pass
    with ctx.on_stop(lambda: interrupted.append("under way")):
        ctx.stop("cancelled")
    with ctx.on_stop(lambda: interrupted.append("late")):
        assert interrupted == ["under way", "late"]


def test_a_pause_that_would_outlast_the_deadline_ends_at_it(ctx):
    with pytest.raises(NoAnswerError):
        ctx.back_off("it", 120)
    assert ctx.now() == 60


def test_writes_wait_for_a_lease_that_is_in_doubt_and_reads_do_not(ctx):
    ctx.writes_until = -1
    assert ctx.call("it", lambda: "read") == "read"
    with pytest.raises(NoAnswerError, match="Lease"):
        ctx.call("it", pytest.fail, is_write=True)
    assert 60 <= ctx.now() <= 60 + ctx.waits.late_call


def test_a_call_that_has_long_been_hanging_is_mentioned_once_and_ends_at_the_deadline(ctx, hang):
    said = []
    ctx.say = lambda *line: said.append(line)
    with pytest.raises(NoAnswerError):
        ctx.call("AWS", hang(60))
    assert said == [("", "waiting for AWS")]
