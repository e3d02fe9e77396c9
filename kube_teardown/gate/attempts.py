"""Runs findings' acts over a bounded pool, each once, and again with back-off if it fails."""

import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kube_teardown.errors import RefusedError, StoppedError, TeardownError, TransientError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.run_context import RunContext

WORKERS = 16
BATCH = 500
REPEAT_SECONDS = 30
"""An act that worked, on something that is still listed as before, is run again after this long."""
SAFEGUARD_SECONDS = 1
"""The same for a write that makes something safe, which a controller may undo."""
MOST_RECREATIONS = 3


@dataclass(slots=True)
class _Attempt:
    not_before: float = 0.0
    failures: int = 0
    error: TeardownError | None = None


class Attempts:
    def __init__(self, ctx: RunContext, obeys_deadline: bool = True):
        self._ctx, self._obeys_deadline = ctx, obeys_deadline
        self._attempts: dict[tuple[str, str], _Attempt] = {}
        self._lives: dict[str, tuple[str, ...]] = defaultdict(tuple)
        self._outage: UnreachableError | None = None

    def __bool__(self) -> bool:
        return bool(self._attempts)

    def ready(self, findings: list[Finding]) -> list[Finding]:
        now = self._ctx.now()
        waiting = (f for f in findings if f.act and self._of(f).not_before <= now and not self.is_recreated(f))
        return list(waiting)[:BATCH]

    def error(self, finding: Finding) -> TeardownError | None:
        return self._of(finding).error if finding.act else None

    def is_recreated(self, finding: Finding) -> bool:
        """Whether we have deleted enough objects of this name to know that it will come back."""
        lives = self._lives.get(_name(finding), ())
        return len(lives) >= MOST_RECREATIONS and finding.identity not in lives

    def predates_delete(self, finding: Finding) -> bool:
        """Whether the server took our delete of its object, and the finding does not show that yet."""
        is_untouched = finding.obj is not None and not finding.obj.terminating
        return is_untouched and finding.identity in self._lives.get(_name(finding), ())

    def run(self, findings: list[Finding]) -> None:
        self._outage = None
        with ThreadPoolExecutor(min(WORKERS, len(findings)), "delete") as pool:
            for _ in pool.map(self._try, findings):
                pass

    def _of(self, finding: Finding) -> _Attempt:
        return self._attempts.get((finding.identity, finding.verb)) or _Attempt()

    def _try(self, finding: Finding) -> None:
        if not finding.act or (self._obeys_deadline and self._ctx.is_late):
            return
        attempt = self._attempts.setdefault((finding.identity, finding.verb), _Attempt())
        try:
            if self._outage:  # The rest of the batch would each take as long to learn the same.
                raise self._outage.with_traceback(None)
            self._ctx.before_write()  # Not every act is a request to an API server.
            finding.act()
        except (StoppedError, RefusedError):
            raise
        except TeardownError as error:
            self._outage = error if isinstance(error, UnreachableError) else self._outage
            first, longest = (0.5, 10) if isinstance(error, TransientError) else (2, 30)
            pause = min(longest, first * 2 ** min(attempt.failures, 10)) * random.uniform(0.7, 1.0)
            attempt.not_before, attempt.error = self._ctx.now() + pause, error
            attempt.failures += 1
        else:
            pause = SAFEGUARD_SECONDS if finding.stage == MAKE_SAFE else REPEAT_SECONDS
            attempt.not_before, attempt.error = self._ctx.now() + pause, None
            if finding.verb == "delete" and finding.identity not in self._lives[_name(finding)]:
                self._lives[_name(finding)] += (finding.identity,)


def _name(finding: Finding) -> str:
    """Its title with its API group, since two groups may have kinds of one name."""
    return f"{finding.obj.type.group if finding.obj else ''} {finding}"
