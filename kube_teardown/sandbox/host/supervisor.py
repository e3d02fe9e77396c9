"""Runs a command for as long as standard input stays open.

The kernel closes that pipe however the parent ends, SIGKILL included, so no server outlives its sandbox.
This file is run as a script, without site-packages.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading


def supervise(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def end(*_: object) -> None:
        # The servers' state is thrown away, so there is nothing for a graceful stop to save.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def end_with_parent() -> None:
        os.read(0, 1)
        end()

    signal.signal(signal.SIGTERM, end)
    threading.Thread(target=end_with_parent, daemon=True).start()
    code = child.wait()
    end()
    return code


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
