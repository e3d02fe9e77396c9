"""How soon the command ends when another program hangs: after `--timeout`, and after SIGTERM."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measure import TEARDOWN
from kube_teardown.sandbox.hangs import Hangs

TIMEOUT = 10


def seconds_late(sandbox, prefect, name, with_signal):
    """Without a signal, it counts from the start of the process plus the time-out, so the start is part of it."""
    sandbox.reset()
    with (
        tempfile.TemporaryDirectory() as folder,
        getattr(Hangs(sandbox, Path(folder), prefect.api_url), name)() as hang,
    ):
        env = os.environ | sandbox.env() | {"PREFECT_API_URL": prefect.api_url} | hang.env
        command = [TEARDOWN, "delete", hang.target, "--yes", *([] if with_signal else [f"--timeout={TIMEOUT}s"])]
        due = time.monotonic() + TIMEOUT
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            if with_signal:
                while not hang.holds_the_run() and process.poll() is None:
                    time.sleep(0.05)
                process.send_signal(signal.SIGTERM)
                due = time.monotonic()
            output = process.communicate()[0]
        late = time.monotonic() - due
    assert hang.words in output, output
    return late
