"""While a step waits, it asks the cloud only about what it waits for. Whole inventories would throttle the account."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from kube_teardown.clouds.errors import StillWorkingError, ThrottledError
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import CloudResource
from kube_teardown.errors import TeardownError
from kube_teardown.findings import Finding

TRUST_SECONDS = 120
"""For how long an inventory is brought up to date by id, and not taken again."""
BLOCKED_TRUST_SECONDS = 30
"""The same while something is blocked, since its remedy may change what is not polled."""


class Look(NamedTuple):
    findings: list[Finding]
    awaited: Collection[str]
    """The ids that the next poll must read."""


def awaited(findings: list[Finding], resources: Mapping[str, CloudResource]) -> set[str]:
    """The ids of what is outstanding, of what holds on to that, and of the disks that go with it."""
    ids = {finding.name for finding in findings if finding.outstanding} & resources.keys()
    ids |= {each.id for each in resources.values() if not ids.isdisjoint(each.uses)}
    new = ids
    while new:
        new = {id for each in new for id in (*resources[each].attached_to, *resources[each].takes)} & resources.keys()
        new -= ids
        ids = ids | new
    return ids


class Polling:
    """Chooses between a poll and a whole inventory. Only a whole one begins a wait, or ends it."""

    def __init__(self) -> None:
        self._evidence: Evidence | None = None
        self._awaited: Collection[str] = ()
        self._taken_at = self._trust = 0.0
        self._sent: set[tuple[str, str]] = set()
        """The acts that the cloud has accepted."""

    def find(
        self,
        evidence: Evidence,
        look: Callable[[Collection[str]], Look],
        stands_alone: Callable[[Finding], bool] = lambda _: False,
    ) -> list[Finding]:
        """`look` reads these ids again, or everything if it gets none.

        A poll leads to a new act only if `stands_alone` says that it has read all that bears on that act.
        """
        if not evidence.may_poll:
            self._evidence = None
            return look(()).findings

        def is_enough(findings: list[Finding]) -> bool:
            new = (each for each in findings if each.act and _key(each) not in self._sent)
            return any(each.outstanding for each in findings) and all(map(stands_alone, new))

        may_poll = self._awaited and evidence == self._evidence and time.monotonic() - self._taken_at < self._trust
        with self._starting_over_on_errors():
            seen = look(self._awaited) if may_poll else None
        if not (seen and is_enough(seen.findings)):
            self._evidence, self._taken_at = None, time.monotonic()
            seen, self._evidence = look(()), evidence
        self._awaited = seen.awaited
        self._trust = BLOCKED_TRUST_SECONDS if any(each.problem for each in seen.findings) else TRUST_SECONDS
        self._sent &= set(map(_key, seen.findings))
        for finding in seen.findings:
            finding.act = finding.act and partial(self._run, _key(finding), finding.act)
        return seen.findings

    def _run(self, key: tuple[str, str], act: Callable[[], object]) -> None:
        self._sent.discard(key)
        try:
            with self._starting_over_on_errors():
                act()
        except StillWorkingError:
            self._sent.add(key)
            raise
        self._sent.add(key)

    @contextmanager
    def _starting_over_on_errors(self) -> Iterator[None]:
        """A refusal may come from a user that only a whole inventory shows."""
        try:
            yield
        except (StillWorkingError, ThrottledError):
            raise
        except TeardownError:
            self._evidence = None
            raise


def _key(finding: Finding) -> tuple[str, str]:
    return finding.name, finding.verb
