"""How a run is stopped from outside: every request and every wait looks at the brake."""

import math
import threading
import time

from kube_teardown.errors import StoppedError


class Brake:
    def __init__(self) -> None:
        self._pulled = threading.Event()
        self._reason = ""
        self.writes_until = math.inf
        """On the monotonic clock. The Lease moves this on each time it is renewed."""

    def pull(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._pulled.set()

    @property
    def is_pulled(self) -> bool:
        return self._pulled.is_set()

    def check(self) -> None:
        if self._pulled.is_set():
            raise StoppedError(self._reason)

    def sleep(self, seconds: float) -> None:
        self._pulled.wait(seconds)
        self.check()

    def before_write(self) -> None:
        """Holds a write back while the Lease is in doubt."""
        self.check()
        while time.monotonic() > self.writes_until:
            self.sleep(0.1)
