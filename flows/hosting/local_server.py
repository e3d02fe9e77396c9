"""The temporary Prefect server for a user who has set up none. Run as a module, it is that server.

Prefect's own would die of the same Ctrl-C as our run, before it has the run's last state, and would outlive a
SIGKILL. This one has a session of its own, and ends when its parent's end of a pipe closes.
"""

import fcntl
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from kube_teardown import heap
from kube_teardown.errors import TeardownError

_READY = b"ready\n"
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
            last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise TeardownError(
                f"the temporary Prefect server did not start ({last}); set PREFECT_API_URL to use another"
            )

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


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
