"""Runs another program under a run's deadline and stop signal, and kills it when the run gives up on it."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kube_teardown.run_context import RunContext


def run(
    ctx: RunContext,
    party: str,
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    stdin: int | None = subprocess.DEVNULL,
    capture_stderr: bool = True,
    is_write: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Returns the program's exit code and output, whatever the code. Raises OSError if it cannot be started.

    `party` names the program in NoAnswerError and StoppedError. With `stdin=None` it reads our standard input, and
    without `capture_stderr` it writes to our standard error.
    """
    # A process group lets us kill what the program started too. But only our own group may read from the terminal.
    has_own_group = not _has_terminal()
    starting, given_up = threading.Lock(), threading.Event()
    process: subprocess.Popen[str] | None = None

    def start_and_wait() -> subprocess.CompletedProcess[str]:
        nonlocal process
        with starting:
            if given_up.is_set():
                raise ChildProcessError(f"{party} is no longer wanted")
            process = subprocess.Popen(
                argv,
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if capture_stderr else None,
                errors="replace",
                start_new_session=has_own_group,
            )
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr or "")

    try:
        return ctx.call(party, start_and_wait, is_write)
    except BaseException:
        with starting, suppress(ProcessLookupError, PermissionError):
            given_up.set()
            if process and has_own_group:
                os.killpg(process.pid, signal.SIGKILL)
            elif process:
                process.kill()
        raise


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
