import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.waiting import eventually

HOLD_A_SANDBOX = """
import time
from kube_teardown.sandbox import Sandbox
with Sandbox():
    time.sleep(300)
"""


def processes():
    """Each live process's parent and command line, by pid."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in listing.splitlines())
    return {int(pid): (int(parent), args) for pid, parent, state, args in rows if not state.startswith("Z")}


def descendants(pid, table):
    children = {child: args for child, (parent, args) in table.items() if parent == pid}
    return children | {pid: args for child in children for pid, args in descendants(child, table).items()}


@pytest.mark.server
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_nothing_outlives_a_sandbox_that_is_ended_by(number, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    holder = subprocess.Popen(
        [sys.executable, "-c", HOLD_A_SANDBOX],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def with_both_api_servers():
        started = descendants(holder.pid, processes())
        programs = [Path(args.split()[0]).name for args in started.values()]
        return started if programs.count("kube-apiserver") == 2 else None

    try:
        started = eventually(with_both_api_servers, timeout=120)
        assert list(tmp_path.iterdir())
        holder.send_signal(number)
        holder.wait(30)
    finally:
        holder.kill()

    eventually(lambda: not started.keys() & processes().keys())
    assert not list(tmp_path.iterdir())
