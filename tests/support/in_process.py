"""The `teardown` command on a thread of the test's process, with the steps called directly and not through Prefect.

It parses, prints and exits as the real command does. It takes no signal and has no terminal.
"""

import contextvars
import io
import os
import sys
from concurrent import futures
from contextlib import ExitStack, chdir, nullcontext
from functools import partial
from unittest.mock import Mock, patch

from kube_teardown.call_threads import in_background
from kube_teardown.cli import main
from kube_teardown.run_context import RunContext
from tests.support import direct
from tests.support.command import Result, arguments
from tests.support.waiting import eventually

_COMMAND = main.teardown
_current = contextvars.ContextVar("the command that this thread works for", default=None)


class InProcess:
    """Used like `command.Teardown`. The environment is the process's, so commands must end in reverse order."""

    def __init__(self, sandbox, folder):
        self._sandbox, self._folder, self._commands = sandbox, folder, []

    def __call__(self, *args, **options):
        return self.start(*args, **options).wait()

    def start(self, *args, stdin="", env=None, json=True):
        command = Command(arguments(args, json), stdin)
        self._commands.append(command)
        command.begin(self._sandbox.env() | (env or {}), self._folder)
        return command

    def end_all(self):
        for command in reversed(self._commands):
            command.end()


class Command:
    def __init__(self, args, stdin):
        self.args, self.runs = args, []
        self.streams = {"stdin": io.TextIOWrapper(io.BytesIO(stdin.encode())), "stdout": _Text(), "stderr": _Text()}
        self._undo, self._exit_code = ExitStack(), None

    def begin(self, env, folder):
        for change in (
            patch.dict(os.environ, env),
            chdir(folder),
            *(patch.object(sys, name, _Stream(name)) for name in self.streams),
            patch.object(main, "teardown", lambda: _COMMAND(_current.get().args, "teardown")),
            patch("kube_teardown.cli.deletion.Backend", _NoServer),
            patch("kube_teardown.cli.deletion.reporting", lambda *_: nullcontext()),
            patch("kube_teardown.cli.signals.signal", Mock()),  # Only the main thread may set a handler.
            patch("kube_teardown.cli.signals.RunContext", partial(RunContext, clock=direct.ShortBackOff())),
            patch("kube_teardown.flows.calling.fleet.Fleet._one", _run_one),
        ):
            self._undo.enter_context(change)
        self._exit_code = in_background(self._main, "teardown")

    @property
    def output(self):
        return self.streams["stdout"].getvalue() + self.streams["stderr"].getvalue()

    def wait(self, timeout=180):
        exit_code = self._exit_code.result(timeout)
        self._undo.close()
        result = Result(exit_code, self.streams["stdout"].getvalue(), self.streams["stderr"].getvalue())
        print(result)  # Shown if the test fails.
        return result

    def time_out_at(self, *words):
        """The result, with the time-out brought forward to when blockers with all these words have shown."""
        eventually(lambda: self.runs or self._exit_code.done(), 60)
        assert self.runs, self.wait()
        self.runs[0].time_out_at(*words)
        return self.wait()

    def end(self):
        with self._undo:
            while self._exit_code and not self._exit_code.done():
                for run in self.runs:
                    run.ctx.stop("the test has ended")
                futures.wait([self._exit_code], 0.1)

    def _main(self):
        _current.set(self)
        try:
            main.main()
        except SystemExit as end:
            return end.code or 0
        return 0


def _run_one(fleet, target, options):
    context = contextvars.copy_context()
    run = direct.new_run(target, options, lambda step, line: context.copy().run(fleet.said, target, step, line))
    run.ctx.unattended = fleet._unattended.by if fleet._unattended else ""
    fleet.started(run)
    with direct.in_background(run) as started:
        _current.get().runs.append(started)
        return started.wait()


class _NoServer(nullcontext):
    """Stands for the Backend of a user who has a Prefect server."""

    is_temporary = False

    def __enter__(self):
        return self

    def load(self, *_):
        pass


class _Text(io.StringIO):
    encoding = "utf-8"


class _Stream:
    """One of the standard streams: the command's own on its threads, and the test's on all others."""

    def __init__(self, name):
        self._name, self._tests = name, getattr(sys, name)

    def __getattr__(self, attribute):
        command = _current.get()
        return getattr(command.streams[self._name] if command else self._tests, attribute)
