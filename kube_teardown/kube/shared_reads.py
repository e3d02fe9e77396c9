"""Lets a plan that is made beside a run use what that run has just read, and so ask the servers nothing twice.

It works one way: a run never gets an answer from here.
"""

from collections.abc import Callable, Hashable

from kube_teardown.kube.errors import ApiError, ForbiddenError, NotFoundError
from kube_teardown.run_context import RunContext

MOST_BYTES = 4 << 20
"""Past this, the plan asks for itself."""
POLL_SECONDS = 0.05


class SharedReads:
    def __init__(self, run: RunContext, plan: RunContext, is_reading: Callable[[], bool]):
        """The run's answers are kept while `is_reading`."""
        self._plan, self._is_reading, self._room = plan, is_reading, MOST_BYTES
        self._answers: dict[Hashable, bytes | ApiError] = {}
        run.read, plan.read = self._keep, self._reuse

    def wait(self) -> None:
        """Returns when no more will be kept. Call it before the plan begins, while that holds no lock."""
        while self._is_keeping:
            self._plan.sleep(POLL_SECONDS)

    def close(self) -> None:
        self._room, self._answers = 0, {}

    @property
    def _is_keeping(self) -> bool:
        return self._room > 0 and self._is_reading()

    def _keep(self, request: Hashable, send: Callable[[], bytes]) -> bytes:
        try:
            answer = send()
        except (ForbiddenError, NotFoundError) as error:
            self._add(request, error, 0)
            raise
        self._add(request, answer, len(answer))
        return answer

    def _add(self, request: Hashable, answer: bytes | ApiError, size: int) -> None:
        if self._is_keeping and request not in self._answers:
            self._room -= size
            self._answers[request] = answer

    def _reuse(self, request: Hashable, send: Callable[[], bytes]) -> bytes:
        if isinstance(answer := self._answers.get(request), ApiError):
            raise answer
        return send() if answer is None else answer
