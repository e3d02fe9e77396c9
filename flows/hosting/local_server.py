"""The temporary Prefect server for a user who has set up none. Run as a module, it is that server.

Prefect's own would die of the same Ctrl-C as our run, before it has the run's last state, and would outlive a
SIGKILL. This one has a session of its own, and ends when its parent's end of a pipe closes.
"""

import fcntl
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from kube_teardown import heap
from kube_teardown.errors import TeardownError

_READY = b"ready\n"
_EXCEPTION = re.compile(r"([\w.]+(?:Error|Exception)): (?:\([\w.]+\) )?(.+)")
STOP_SECONDS = 1.5
# We use no blocks. Without the second, a later `prefect server start` would believe them registered.
_NO_BLOCKS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}


class LocalServer:
    def __init__(self) -> None:
        """Starts the server, and returns without waiting for it."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.api_url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=os.environ | _NO_BLOCKS,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )

    def wait(self) -> None:
        assert self._process.stdout
        if _READY not in self._process.stdout:
            self._log.seek(0)
            raise TeardownError(f"the temporary Prefect server did not start: {why_not(self._log.read())}")

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def why_not(log: bytes) -> str:
    """Why a Prefect server on this machine did not start, and what to do, from what it printed."""
    from prefect.settings import get_current_settings

    from kube_teardown.flows.runtime.settings import without_passwords

    lines = log.decode(errors="replace").strip().splitlines() or ["it printed nothing"]
    cause = next(filter(None, map(_EXCEPTION.match, reversed(lines))), None)
    said = without_passwords(cause[2] if cause else lines[-1])[:300]
    url = get_current_settings().server.database.connection_url
    scheme, _, file = (url.get_secret_value() if url else "").partition(":///")
    if cause and re.search("sql|alembic", cause[1]) and scheme.startswith("sqlite"):
        way_out = "Move that file away to begin a new history, or set PREFECT_API_URL to use another server"
        return f"its database {file} cannot be used: {said}. {way_out}"
    return f"{said}; check its PREFECT_SERVER_* settings, or set PREFECT_API_URL to use another server"


def _serve(descriptor: int) -> None:
    server = None

    def watch_parent() -> None:
        sys.stdin.read()
        if not (server and server.started):
            os._exit(0)
        server.should_exit = True

    threading.Thread(target=watch_parent, daemon=True).start()

    from prefect.settings import get_current_settings

    if get_current_settings().api.url:  # From a profile, which our parent had not read yet.
        os._exit(0)

    import uvicorn
    from prefect.server.api.server import create_app

    # Two first runs must not both create the database's tables.
    home = Path(get_current_settings().home)
    home.mkdir(parents=True, exist_ok=True)
    starting = (home / "kube-teardown.lock").open("w")
    fcntl.flock(starting, fcntl.LOCK_EX)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            starting.close()
            if self.started:
                os.write(sys.stdout.fileno(), _READY)

    server = Server(uvicorn.Config(create_app(ephemeral=True), log_level="error", timeout_graceful_shutdown=1))
    server.run([socket.socket(fileno=descriptor)])
    os._exit(0)  # Tearing the interpreter down would cost the user another second.


if __name__ == "__main__":
    heap.collect_rarely()
    _serve(int(sys.argv[1]))
