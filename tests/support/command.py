"""Running `teardown` as a user would, in a process of its own, and reading what it printed."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import eventually

SCRIPT = Path(sys.executable).with_name("teardown")
_REPORTING = {"plan", "delete", "status", "sweep", "delete-machine"}
_RUNNING_FLOWS = {"delete", "sweep", "delete-machine", "serve"}
_READ_AGAIN = ("PREFECT_API_URL", "PREFECT_HOME", "PREFECT_SERVER_")
"""The settings that a forked process can change. Prefect may act on any other as it is imported."""


@dataclass(repr=False)
class Result:
    exit_code: int
    """Negative if a signal ended the process."""
    stdout: str
    stderr: str

    def __repr__(self):
        return f"exit {self.exit_code}\n{self.output}"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def reports(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def report(self):
        assert len(self.reports) == 1, self
        return self.reports[0]

    def step(self, name):
        return {step["name"]: step for step in self.report["steps"]}[name]

    @property
    def blockers(self):
        return [
            f"{blocker['kind']} {'/'.join(filter(None, (blocker['namespace'], blocker['name'])))}".strip()
            for report in self.reports
            for step in report["steps"]
            for blocker in step["blockers"]
        ]


class Run:
    def __init__(self, pid, folder):
        self.pid, self._folder = pid, folder

    @property
    def output(self):
        return self._read("stdout") + self._read("stderr")

    @property
    def running(self):
        return not (self._folder / "exit").exists()

    def kill(self, number=signal.SIGKILL):
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout=180):
        deadline = time.monotonic() + timeout
        while self.running:
            assert time.monotonic() < deadline, f"still running after {timeout}s:\n{self.output}"
            time.sleep(0.01)
        result = Result(int(self._read("exit")), self._read("stdout"), self._read("stderr"))
        print(result)  # Shown if the test fails.
        assert "Traceback" not in result.output, result
        return result

    def time_out_at(self, *words):
        """The result, with the time-out brought forward to when blockers with these words show. Not if `installed`."""

        def have_shown():
            blockers = "\n".join(line for line in self.output.splitlines() if ": waiting" in line)
            return all(each in blockers for each in words)

        eventually(lambda: have_shown() or not self.running, 90)
        assert self.running, self.wait()
        self.kill(signal.SIGUSR1)
        return self.wait()

    def end(self):
        """Also ends what it started, such as Prefect's temporary server."""
        self.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        while self.running:
            time.sleep(0.01)

    def _read(self, name):
        return (self._folder / name).read_text(errors="replace")


@contextlib.contextmanager
def fork_server(env):
    """Gives its address at once. A request waits until it has imported everything."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/forks")
        listener.listen()
        with subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # Or a child's `sys.stdout` would be set up for a terminal.
            pass_fds=[listener.fileno()],
            env=env,
            start_new_session=True,
        ):
            listener.close()  # Or a request to a server that has died would wait for ever.
            yield address


@dataclass
class Forks:
    address: str
    env: dict
    """Its Prefect settings are the server's, but for those that a forked process can change."""

    def fork(self, **request):
        with socket.socket(socket.AF_UNIX) as line, line.makefile() as answer:
            line.connect(self.address)
            line.sendall(f"{json.dumps(request)}\n".encode())
            return int(answer.readline())


class Teardown:
    """In `env`, None unsets a variable."""

    def __init__(self, forks, sandbox, prefect, folder):
        self._forks, self._sandbox, self._prefect, self._folder = forks, sandbox, prefect, folder
        self._runs = []

    def __call__(self, *args, **options):
        return self.start(*args, **options).wait()

    def installed(self, *args, program=SCRIPT, **options):
        return self(*args, program=program, **options)

    def start(self, *args, stdin=None, env=None, json=True, program=None):
        args = arguments(args, json)
        merged = os.environ | self._sandbox.env() | _prefect_settings(self._forks.env) | (env or {})
        merged = {name: str(value) for name, value in merged.items() if value is not None}
        if _RUNNING_FLOWS & set(args) and merged.get("PREFECT_API_URL") == self._prefect.api_url:
            self._prefect.wait_until_ready()
        changed = {name for name, _ in _prefect_settings(merged).items() ^ _prefect_settings(self._forks.env).items()}
        # A temporary server starts while Prefect is imported, which a forked process would not show.
        starts_temporary_server = "PREFECT_API_URL" not in merged and "serve" not in args
        if starts_temporary_server or not all(name.startswith(_READ_AGAIN) for name in changed):
            program = program or SCRIPT
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self._folder))
        (folder / "stdin").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin or b"")
        (folder / "stdout").touch()
        (folder / "stderr").touch()
        pid = self._forks.fork(
            args=args,
            env=merged,
            folder=str(folder),
            cwd=str(self._folder),
            program=program and str(program),
        )
        self._runs.append(run := Run(pid, folder))
        return run

    def end_all(self):
        for run in self._runs:
            run.end()


def arguments(args, json):
    args = [str(arg) for arg in args]
    if json and _REPORTING & set(args) and not {"-o", "--output", "--help"} & set(args):
        args += ["-o", "json"]
    return args


def _prefect_settings(env):
    return {name: value for name, value in env.items() if name.startswith("PREFECT_")}
