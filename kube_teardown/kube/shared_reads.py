"""Lets a plan that is made beside a run use what that run has just read, and so ask the servers nothing twice.

It works one way: a run never gets an answer from here.
"""

import threading
from collections.abc import Callable, Hashable

from kube_teardown.kube.errors import ApiError, ForbiddenError, NotFoundError
from kube_teardown.run_context import RunContext

MOST_BYTES = 4 << 20
"""Past this, the plan asks for itself."""
POLL_SECONDS = 0.05


class SharedReads:
    def __init__(self, run: RunContext, plan: RunContext, is_reading: Callable[[], bool]):
        """While `is_reading`, the run's answers are kept, and the plan waits for the run to ask first."""
        self._plan, self._is_reading = plan, is_reading
        self._answers: dict[Hashable, bytes | ApiError | None] = {}
        self._room, self._has_news = MOST_BYTES, threading.Condition()
        run.read, plan.read = self._keep, self._reuse

    def close(self) -> None:
        self._is_reading, self._answers = lambda: False, {}

    def _keep(self, request: Hashable, send: Callable[[], bytes]) -> bytes:
        try:
            answer = send()
        except (ForbiddenError, NotFoundError) as error:
            self._add(request, error, 0)
            raise
        self._add(request, answer, len(answer))
        return answer

    def _add(self, request: Hashable, answer: bytes | ApiError, size: int) -> None:
        with self._has_news:
            if request not in self._answers and self._is_reading():
                self._room -= size
                self._answers[request] = answer if self._room >= 0 else None
                self._has_news.notify_all()

    def _reuse(self, request: Hashable, send: Callable[[], bytes]) -> bytes:
        with self._has_news:
            while request not in self._answers and self._room >= 0 and self._is_reading():
                self._plan.check()
                self._has_news.wait(POLL_SECONDS)
            answer = self._answers.get(request)
        if isinstance(answer, ApiError):
            raise answer
        return send() if answer is None else answer
