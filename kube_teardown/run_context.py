"""A run's deadline, stop signal, clock and output, in one object that every part of the run is given.

Every wait and every call to another program goes through it, so nothing outlasts `--timeout` or a signal for long.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from kube_teardown.call_threads import Call
from kube_teardown.errors import NoAnswerError, StoppedError

R = TypeVar("R")
Output = Callable[[str, str], None]
"""Takes a step's name and one line for the user. The name is empty for a line about the whole run."""

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Waits:
    """How long a run waits for things that give no signal, in seconds."""

    before_diagnosis: float = 2
    """A step that makes no progress for this long asks why."""
    without_fence: float = 2
    """How long a deleted object must stay away when no fence stops it from being made again."""
    before_forcing: float = 30
    """How long a controller gets before --remove-finalizer applies, unless a third of the time-out is less."""
    known_block: float = 60
    """How long a sweep's run waits for what is known to be blocked."""
    lease: float = 12
    """How long a Lease lasts without being renewed."""
    late_call: float = 3
    """The least time that a call gets, even after the deadline. Naming the blockers takes calls too."""
    late_calls: float = 7
    """How long after the deadline the last call must have ended."""
    slow_call: float = 10
    """After this long, the run says whom it is waiting for."""
    stopped_call: float = 1
    """How long a call that is under way may go on after the run is stopped."""


class Clock:
    def now(self) -> float:
        return time.monotonic()

    def wait(self, event: threading.Event, seconds: float) -> bool:
        return event.wait(seconds)


class RunContext:
    def __init__(
        self,
        timeout: float = math.inf,
        output: Output = lambda *_: None,
        name: str = "a run",
        waits: Waits = Waits(),
        clock: Clock = Clock(),  # noqa: B008
    ):
        """`name` is how the run's Lease names its holder."""
        self.say, self.name, self.waits, self.clock = output, name, waits, clock
        self._timeout, self.deadline = timeout, clock.now() + timeout
        self.unattended = ""
        """What started a run that no person attends: `sweep` or `event`. Such a run makes way for a person's."""
        self.writes_until = math.inf
        """Writes are held back after this moment. The Lease moves it on each time it is renewed."""
        self.lease_party = "the API server that holds the run's Lease"
        """Whom a write that is held back waits for."""
        self.silent: set[str] = set()
        """The parties that we stopped waiting for. They are not called again."""
        self.has_abandoned_write = False
        """Whether a write that we stopped waiting for may still arrive."""
        self.read: Callable[[Hashable, Callable[[], bytes]], bytes] = lambda _, send: send()
        """Every read from an API server goes through this, with what identifies it."""
        self._mentioned: dict[str, float] = {}
        self._stopped = threading.Event()
        self._stopped_at, self._reason, self._awaited = math.inf, "", ""
        self._cause = StoppedError.cause
        self._on_stop: dict[object, Callable[[], None]] = {}

    def now(self) -> float:
        return self.clock.now()

    @property
    def seconds_left(self) -> float:
        return max(0, self.deadline - self.now())

    @property
    def is_late(self) -> bool:
        return self.now() >= self.deadline

    def restart(self) -> None:
        """Counts the time-out from now: for the next of several targets, or after a prompt."""
        self.deadline = self.now() + self._timeout

    def stop(self, reason: str, cause: str = StoppedError.cause) -> None:
        """Makes every wait and call of the run raise StoppedError. Safe in a signal handler."""
        if not self._reason:
            self._reason, self._cause, self._stopped_at = reason, cause, self.now()
            self._stopped.set()
            for interrupt in self._on_stop.copy().values():
                interrupt()

    @contextmanager
    def on_stop(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Calls `interrupt` if the run is stopped before the block ends. It must not block, and may be called twice."""
        self._on_stop[key := object()] = interrupt
        try:
            if self.is_stopped:
                interrupt()
            yield
        finally:
            del self._on_stop[key]

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def check(self) -> None:
        if self.is_stopped:
            raise self.why_stopped

    @property
    def why_stopped(self) -> StoppedError:
        """The reason for the stop, with the party that any part of the run was waiting for."""
        awaited = f" (it was waiting for {self._awaited})" if self._awaited else ""
        return StoppedError(self._reason + awaited).because(self._cause)

    def sleep(self, seconds: float) -> None:
        self.clock.wait(self._stopped, seconds)
        self.check()

    def before_write(self) -> None:
        """Holds a write back while the Lease is in doubt."""
        self.check()
        while self.now() > self.writes_until:
            self.back_off(self.lease_party, _POLL_SECONDS)

    def back_off(self, party: str, seconds: float) -> None:
        """Sleeps before another call to `party`. Raises NoAnswerError if the deadline leaves no time for that call."""
        until, limit = self.now() + seconds, self.deadline + self.waits.late_call
        try:
            self.sleep(seconds if until <= limit else self.seconds_left)
        except StoppedError:
            raise self._stopped_waiting(party) from None
        if until > limit:
            raise NoAnswerError(party)

    def call(self, party: str, function: Callable[[], R], is_write: bool = False) -> R:
        """Returns what `function` does, unless the run is stopped or its deadline passes first.

        `function` is one exchange with another program, which `party` names for the user. It runs on a thread of
        its own, since a name look-up or an answer that trickles in cannot be interrupted.
        """
        self.before_write() if is_write else self.check()
        limit = min(max(self.deadline, self.now() + self.waits.late_call), self.deadline + self.waits.late_calls)
        if party in self.silent or self.now() >= limit:
            raise NoAnswerError(party)
        slow_at = self.now() + self.waits.slow_call
        call = Call(function)
        while not call.wait(_POLL_SECONDS):
            now = self.now()
            if now >= slow_at:
                self._mention(party)
            if now >= min(limit, self._stopped_at + self.waits.stopped_call):
                self.has_abandoned_write |= is_write
                self.silent.add(party)
                raise self._stopped_waiting(party) if self.is_stopped else NoAnswerError(party)
        return call.result()

    def _mention(self, party: str) -> None:
        """Says whom the run waits for, at most once a minute however many calls do."""
        if self.now() - self._mentioned.get(party, -math.inf) >= 60:
            self._mentioned[party] = self.now()
            self.say("", f"waiting for {party}")

    def _stopped_waiting(self, party: str) -> StoppedError:
        self._awaited = party
        return self.why_stopped
