"""Threads for calls that we may have to stop waiting for.

Every request to an API server takes one, so they are reused: starting a thread costs as much CPU as half a request.
`ThreadPoolExecutor` will not do, since it joins its threads at exit, and a call that hangs would keep us alive.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent import futures
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

R = TypeVar("R")

_idle: list[SimpleQueue["Call[Any]"]] = []
"""The inbox of each thread that has nothing to do."""
_busy: set[object] = set()
os.register_at_fork(after_in_child=_idle.clear)
os.register_at_fork(after_in_child=_busy.clear)


def any_is_busy() -> bool:
    """Whether some function that was started here has not ended."""
    return bool(_busy)


def spawn(function: Callable[[], object], name: str) -> None:
    """Runs `function` on a new thread that does not keep the process alive."""

    def run() -> None:
        try:
            function()
        finally:
            _busy.discard(run)

    _busy.add(run)
    threading.Thread(target=run, name=name, daemon=True).start()


def in_background(function: Callable[[], R], name: str) -> futures.Future[R]:
    """As `spawn`, with the caller's context variables, and with a future for the result."""
    result: futures.Future[R] = futures.Future()
    variables = contextvars.copy_context()

    def run() -> None:
        try:
            result.set_result(variables.run(function))
        except BaseException as error:
            result.set_exception(error)

    spawn(run, name)
    return result


class Call(Generic[R]):
    """Starts `function` on another thread, with the caller's context variables."""

    _value: R

    def __init__(self, function: Callable[[], R]):
        self._function, self._variables = function, contextvars.copy_context()
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=_serve, args=[inbox], name="calls", daemon=True).start()
        _busy.add(self)
        inbox.put(self)

    def wait(self, seconds: float) -> bool:
        """Returns whether the function has ended. Do not call it again once it has."""
        return self._running.acquire(timeout=seconds)

    def result(self) -> R:
        if self._error:
            raise self._error
        return self._value

    def _run(self, inbox: SimpleQueue["Call[Any]"]) -> None:
        try:
            self._value = self._variables.run(self._function)
        except BaseException as error:
            self._error = error
        _busy.discard(self)
        _idle.append(inbox)  # First, so that the caller's next call finds this thread.
        self._running.release()


def _serve(inbox: SimpleQueue[Call[Any]]) -> None:
    while True:
        inbox.get()._run(inbox)
