import math

import pytest

from kube_teardown.errors import NoAnswerError, StoppedError
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext
from tests.support.clock import FakeClock


def always(_):
    return True


def fail(retry, timeout=math.inf, error=OSError):
    """The times of the attempts at a call that always fails, and the time when it gave up."""
    ctx, times = RunContext(timeout, clock=FakeClock()), []

    def function():
        times.append(ctx.now())
        raise error(len(times))

    with pytest.raises(error) as raised:
        retry.call(ctx, "it", function)
    assert str(len(times)) in str(raised.value)
    return times, ctx.now()


def test_a_call_is_repeated_until_it_works_with_pauses_that_double_up_to_the_longest():
    ctx, answers = RunContext(clock=FakeClock()), iter([0, 0, 0, 0, 0, 4])
    assert Retry(always, first_pause=1, longest_pause=4).call(ctx, "it", lambda: 8 / next(answers)) == 2
    assert all(most / 2 <= pause <= most for pause, most in zip(ctx.clock.pauses, [1, 2, 4, 4, 4], strict=True))


def test_other_errors_and_a_call_that_the_deadline_ended_are_not_repeated():
    assert fail(Retry(lambda error: isinstance(error, KeyError))) == ([0], 0)
    assert fail(Retry(always), error=NoAnswerError) == ([0], 0)


def test_the_attempts_the_seconds_and_the_deadline_each_end_it_with_the_last_error():
    assert len(fail(Retry(always, attempts=3))[0]) == 3
    assert 9 <= fail(Retry(always, attempts=1000, seconds=10))[1] <= 10
    assert 5 <= fail(Retry(always, attempts=1000), timeout=5)[1] <= 8


def test_a_pause_that_was_asked_for_is_kept_after_the_last_attempt_too_but_not_past_the_deadline():
    assert fail(Retry(always, attempts=2, asked_pause=lambda _: 7)) == ([0, 7], 14)
    assert fail(Retry(always, asked_pause=lambda _: 100)) == ([0], 100)
    assert fail(Retry(always, asked_pause=lambda _: 100), timeout=5) == ([0], 5)


def test_a_stop_ends_the_pause_and_names_the_party():
    ctx = RunContext(clock=FakeClock())
    with pytest.raises(StoppedError, match="waiting for AWS"):
        Retry(always).call(ctx, "AWS", lambda: ctx.stop("cancelled") or 1 / 0)
