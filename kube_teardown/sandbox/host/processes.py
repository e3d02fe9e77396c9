"""A server process that cannot outlive this one, and a port for it that no other sandbox will take."""

import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kube_teardown.errors import TeardownError

LOOPBACK = "127.0.0.1"
# Below the range from which the kernel picks the ports of outgoing connections.
_PORTS = range(20000, 32000)


class Port:
    """Holds the UDP port of the same number, which tells other sandboxes that the TCP port is spoken for."""

    def __init__(self) -> None:
        for number in random.SystemRandom().sample(_PORTS, 200):
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((LOOPBACK, number))
                with socket.socket() as probe:
                    probe.bind((LOOPBACK, number))
            except OSError:
                claim.close()
            else:
                self.number, self._claim = number, claim
                return
        raise TeardownError(f"found no free port on {LOOPBACK}")

    def release(self) -> None:
        self._claim.close()


class Process:
    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None):
        self._log = log
        with log.open("ab") as output:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("supervisor.py"), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                cwd=log.parent,
                # Ctrl-C is for the parent, which may still need its servers while it winds down.
                start_new_session=True,
            )

    def wait_until(self, is_ready: Callable[[], bool], seconds: float = 180) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if self._supervisor.poll() is not None:
                raise self._failure("ended before it was ready")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {seconds:g}s")
            time.sleep(0.1)

    def wait(self) -> int:
        """Returns the exit code of a program that ends by itself."""
        return self._supervisor.wait()

    def stop(self) -> None:
        assert self._supervisor.stdin
        self._supervisor.stdin.close()
        self._supervisor.wait()

    def _failure(self, what: str) -> TeardownError:
        tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-8:])
        return TeardownError(f"the sandbox's {self._log.stem} {what}. Its log ends:\n{tail}")
