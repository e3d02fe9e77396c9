"""One measured run: the process from start to exit, and what the API servers saw of it."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

TEARDOWN = Path(sys.executable).with_name("teardown")
STEP_OF = {
    "Service": "load-balancers",
    "Ingress": "load-balancers",
    "Pod": "volumes",
    "PersistentVolumeClaim": "volumes",
    "PersistentVolume": "volumes",
    "CredentialsRequest": "credentials-requests",
    "MachineDeployment": "nodes",
    "Machine": "nodes",
    "Node": "nodes",
    "Secret": "credentials",
}
ROWS = (("load-balancers", "volumes"), ("credentials-requests",), ("nodes",), ("credentials",))


@dataclass
class Run:
    began: float
    seconds: float
    cpu_seconds: float = 0
    megabytes: float = 0
    threads: int = 0
    sockets: int = 0
    sandbox_cpu_seconds: float = 0
    requests: int = 0
    deletes: int = 0
    first_write: float = 0
    output: str = ""
    spans: dict = field(default_factory=dict)
    """For each step: when its first object was deleted, and when its last was gone."""

    @property
    def longest_handover(self):
        rows = [spans for row in ROWS if (spans := [self.spans[step] for step in row if step in self.spans])]
        gaps = (min(s[0] for s in later) - max(s[1] for s in sooner) for sooner, later in pairwise(rows))
        return max(gaps, default=0)


def command(arguments, env):
    """Runs it to its end, which must be a good one."""
    run, ended, sandbox_cpu = Run(time.time(), 0), threading.Event(), time.process_time()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            arguments, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        threading.Thread(target=_sample, args=(process.pid, run, ended), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        run.seconds, run.sandbox_cpu_seconds = time.time() - run.began, time.process_time() - sandbox_cpu
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        run.output = output.read().decode()
        assert process.returncode == 0, run.output[-3000:]
    run.cpu_seconds = usage.ru_utime + usage.ru_stime
    return run


def _sample(pid, run, ended):
    # The peak from /proc: wait4's would count the memory of this process, which the child was forked from.
    while not ended.wait(0.2):
        with suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            run.megabytes = int(status["VmHWM"].split()[0]) * 1024 / 1e6
            run.threads = max(run.threads, int(status["Threads"]))
            links = [str(descriptor.readlink()) for descriptor in Path(f"/proc/{pid}/fd").iterdir()]
            run.sockets = max(run.sockets, sum(link.startswith("socket:") for link in links))


def checked(run, *clusters, kept=0):
    """Adds the servers' side, and fails unless just `kept` things are left in the cloud."""
    sandbox = clusters[0].sandbox
    for cluster in clusters:
        left = len(cluster.cloud.inventory()), cluster.record(), cluster.credentials()
        assert left == (kept, None, None), left
    requests = [r for r in sandbox.audit("teardown") if r.received.timestamp() > run.began]
    run.requests, run.deletes = len(requests), sum(r.verb == "delete" and r.resource != "leases" for r in requests)
    run.first_write = next(r.received.timestamp() for r in requests if r.is_write) - run.began
    for change in sandbox.history():
        if change.kind in STEP_OF and change.event in ("deleting", "gone") and change.time > run.began:
            at, step = change.time - run.began, STEP_OF[change.kind]
            first, last = run.spans.get(step, (at, at))
            run.spans[step] = min(first, at), max(last, at)
    return run
