"""The one policy for repeating a call that failed: exponential back-off that ends at the run's deadline."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn, TypeVar

import tenacity

from kube_teardown.errors import NoAnswerError
from kube_teardown.run_context import RunContext

R = TypeVar("R")


@dataclass(frozen=True)
class Retry:
    when: Callable[[BaseException], bool]
    """Whether an error is worth another attempt."""
    attempts: int = 10
    seconds: float = 30
    """No attempt begins later than this after the first."""
    first_pause: float = 0.05
    longest_pause: float = 1
    asked_pause: Callable[[BaseException], float] = lambda _: 0
    """How long the party that gave an error asked to be left alone, as with `Retry-After`."""

    def call(self, ctx: RunContext, party: str, function: Callable[[], R]) -> R:
        """Raises the last attempt's error when the attempts or the time run out."""
        give_up = ctx.now() + self.seconds
        try:
            return function()
        except Exception as error:  # Most calls work at once, and tenacity would add a tenth to their cost.
            first = error
        return self._repeat(ctx, party, function, first, give_up)

    def _repeat(self, ctx: RunContext, party: str, function: Callable[[], R], first: Exception, give_up: float) -> R:
        errors: list[BaseException] = []

        def attempt() -> R:
            if not errors:
                raise first
            return function()

        def is_repeated(error: BaseException) -> bool:
            errors[:] = [error]
            return not isinstance(error, NoAnswerError) and self.when(error)

        def sleep(seconds: float) -> None:
            try:
                ctx.back_off(party, seconds)
            except NoAnswerError:
                raise errors[0] from None

        def fail(_: tenacity.RetryCallState) -> NoReturn:
            if asked := self.asked_pause(errors[0]):  # Our caller must not come back sooner either.
                sleep(asked)
            raise errors[0]

        back_off = tenacity.wait_exponential(self.first_pause, self.longest_pause)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_repeated),
            wait=lambda state: max(self.asked_pause(errors[0]), back_off(state) * random.uniform(0.5, 1)),
            stop=lambda state: state.attempt_number >= self.attempts or ctx.now() + state.upcoming_sleep > give_up,
            sleep=sleep,
            retry_error_callback=fail,
        )(attempt)
