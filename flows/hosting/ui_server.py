"""The Prefect server that `serve` starts when none is configured: the whole one, with its scheduler and UI.

It has a session of its own, so that Ctrl-C leaves it up until the runs have reported. Run as a module, this is
`prefect server start` that ends when its parent does.
"""

import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kube_teardown import heap
from kube_teardown.errors import BadInputError, TeardownError
from kube_teardown.flows.hosting.local_server import why_not

LOOPBACK = "127.0.0.1"
USUAL_PORT = 4200
START_SECONDS = 300
STOP_SECONDS = 5


@contextmanager
def running(port: int | None, home: Path) -> Iterator[str]:
    """Yields the API's URL. Prefect keeps its database in `home`, where the log goes too."""
    port = _free(port)
    url, log = f"http://{LOOPBACK}:{port}/api", home / "kube-teardown-server.log"
    defaults = {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # The default is in site-packages.
    }
    home.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        subprocess.Popen(  # Leaving it closes the pipe, and waits.
            [sys.executable, "-P", "-m", __name__, "server", "start", "--host", LOOPBACK, "--port", str(port)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=defaults | dict(os.environ) | {"PREFECT_API_URL": url},
            start_new_session=True,
        ) as process,
    ):
        until = time.monotonic() + START_SECONDS
        while not _listens(port):
            if process.poll() is not None or time.monotonic() > until:
                raise TeardownError(f"the Prefect server did not start: {why_not(log.read_bytes())}. Its log is {log}")
            time.sleep(0.2)
        yield url


def _free(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise BadInputError(f"cannot listen on port {wanted}; choose another, or set PREFECT_API_URL to the server there")


def _listens(port: int) -> bool:
    """Whether the port accepts connections. Uvicorn listens only once the application has started."""
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    heap.collect_rarely()
    threading.Thread(target=_end_with_parent, args=[sys.stdin.fileno()], daemon=True).start()
    runpy.run_module("prefect", run_name="__main__")
