"""The few threads on which all stand-ins work. Latency is a timer here, so it never occupies one."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable

from kube_teardown.errors import StoppedError

Job = Callable[[], None]
"""Equal jobs are merged while they wait, and never run side by side."""

_WORKERS = 8


class WorkQueue:
    def __init__(self) -> None:
        self.crashes: list[Exception] = []
        self._changed = threading.Condition()
        self._heap: list[tuple[float, int, Job]] = []
        self._due: dict[Job, float] = {}
        self._running: dict[Job, float | None] = {}
        """For each running job, when it was asked to run again."""
        self._serial = itertools.count()
        self._closed = False
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, name="stand-in", daemon=True).start()

    def add(self, job: Job, delay: float = 0) -> None:
        """Queues the job. If it is queued twice the earlier time wins, so a job that runs early must ask again."""
        due = time.monotonic() + delay
        with self._changed:
            if job in self._running:
                self._running[job] = min(due, self._running[job] or due)
            else:
                self._schedule(job, due)

    def drain(self) -> None:
        """Drops what waits, and lets what runs finish."""
        while True:
            with self._changed:
                self._heap.clear()
                self._due.clear()
                if not self._running:
                    return
            time.sleep(0.005)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _schedule(self, job: Job, due: float) -> None:
        if job not in self._due or due < self._due[job]:
            self._due[job] = due
            heapq.heappush(self._heap, (due, next(self._serial), job))
            self._changed.notify()

    def _next(self) -> Job | None:
        with self._changed:
            while not self._closed:
                wait = self._heap[0][0] - time.monotonic() if self._heap else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, _, job = heapq.heappop(self._heap)
                if self._due.get(job) == due:
                    del self._due[job]
                    self._running[job] = None
                    # Another worker takes over the watch on the next timer.
                    self._changed.notify()
                    return job
            return None

    def _work(self) -> None:
        while job := self._next():
            try:
                job()
            except StoppedError:
                pass
            except Exception as error:
                if not self._closed:
                    logging.getLogger(__name__).exception("a stand-in crashed")
                    self.crashes.append(error)
            with self._changed:
                if again := self._running.pop(job):
                    self._schedule(job, again)
