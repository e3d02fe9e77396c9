"""Another run's Lease of the same name in the other namespace, as the holder of ours sees it over time."""

import math
from typing import Literal

Verdict = Literal["none", "in doubt", "at work"]
PATIENCE_SHARE = 1 / 2
"""For how much of its duration it may be renewed. A run that only came to look has seen ours and left by then."""


class Rival:
    def __init__(self) -> None:
        self._state: object = None
        self._since = self._changed = 0.0

    def bury(self, state: object) -> None:
        """It was waited out in this state. We cannot remove it, so it counts again only if it changes."""
        self._state, self._changed = state, -math.inf

    def is_buried(self, state: object) -> bool:
        return (self._state, self._changed) == (state, -math.inf)

    def judge(self, state: object, now: float, duration: float) -> Verdict:
        """`state` changes with each renewal. It is None if nobody else holds that Lease."""
        if state is None:
            self._state = None
            return "none"
        is_silent = self._state is None or now - self._changed >= duration
        if state == self._state:
            return "none" if is_silent else "in doubt"
        self._state, self._changed, self._since = state, now, now if is_silent else self._since
        return "at work" if now - self._since >= duration * PATIENCE_SHARE else "in doubt"
