"""Whether Prefect's server works. `serve` says so once when it fails, and once when it is back."""

import logging
import threading
import time
from collections.abc import Callable

import httpx
from prefect.utilities.services import retry_after_seconds

from kube_teardown import durations
from kube_teardown.flows.runtime import runs

BLIP_SECONDS = 3
"""A failure that is over by then is not mentioned. A busy SQLite database causes many."""
LONGEST_PAUSE_SECONDS = 60
_REPEATERS = ("prefect.events.clients", "prefect.FlowRunCancellingObserver")
"""Prefect's loggers that would tell of an outage again, at each attempt."""


class Outage:
    def __init__(self, say: Callable[[str], None]):
        self._say, self._server = say, runs.server_name()
        self._since: dict[str, float] = {}
        """When each kind of request that fails began to."""
        self._said: float | None = None
        """The beginning of the outage that has been mentioned."""
        self._lock = threading.Lock()
        for name in _REPEATERS:
            logging.getLogger(name).addFilter(lambda _: False)

    def is_failing(self, request: str) -> bool:
        return request in self._since

    def failed(self, request: str, error: Exception) -> float:
        """Returns how long to pause before the next attempt."""
        with self._lock:
            now = time.monotonic()
            since = self._since.setdefault(request, now)
            if self._said is None and now - since >= BLIP_SECONDS:
                self._said = since
                self._say(f"{self._server} {_how(error)}; serve keeps trying")
        return min(retry_after_seconds(error) or min(5, 1 + (now - since) / 10), LONGEST_PAUSE_SECONDS)

    def worked(self, request: str) -> None:
        with self._lock:
            self._since.pop(request, None)
            if self._said is not None and not self._since:
                self._say(f"{self._server} is back after {durations.show(time.monotonic() - self._said)}")
                self._said = None


def _how(error: Exception) -> str:
    """Never the error's own text, which may hold the URL's password."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"answers {error.response.status_code} {error.response.reason_phrase}"
    return f"does not answer ({type(error).__name__})"
