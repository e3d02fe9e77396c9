"""Imports the slow libraries once, and forks a real process for each run of the command.

Takes one JSON request a connection, on the socket whose descriptor is its argument, and answers with the child's pid.
The exit code goes to a file. It ends when its standard input does.
"""

import contextlib
import gc
import importlib
import json
import math
import os
import select
import signal
import socket
import sys
from pathlib import Path

_PRELOADED = (
    "kubernetes",
    "prefect.flow_engine",
    "prefect.task_engine",
    "prefect.artifacts",
    "prefect.main",
    "prefect.runner",
    "fastapi.encoders",
    "kube_teardown.cli.main",
    "kube_teardown.cli.machine_deletion",
    "kube_teardown.clouds.aws",
    "kube_teardown.flows.delete_machine",
    "kube_teardown.flows.calling.fleet",
)


def serve(listener):
    """Returns in each child, with its request. In the server it returns None, at the end."""
    children = {}

    while 0 not in (ready := select.select([0, listener], [], [], 0.01 if children else None)[0]):
        _reap(children)
        if not ready:
            continue
        # A worker that dies in the middle of a request must not take the other workers' server with it.
        with contextlib.suppress(ConnectionError, ValueError), listener.accept()[0] as line, line.makefile() as text:
            request = json.loads(text.readline())
            if not (pid := os.fork()):
                return request
            children[pid] = Path(request["folder"])
            line.sendall(b"%d\n" % pid)
    for pid in list(children):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    return None


def _reap(children):
    for pid, folder in list(children.items()):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            del children[pid]
            (folder / "exit.part").write_text(str(os.waitstatus_to_exitcode(status)))
            (folder / "exit.part").rename(folder / "exit")


def become(request):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        opened = os.open(Path(request["folder"], name), os.O_WRONLY | os.O_APPEND if descriptor else os.O_RDONLY)
        os.dup2(opened, descriptor)
        os.close(opened)
    os.chdir(request["cwd"])
    if program := request["program"]:
        os.execve(program, [program, *request["args"]], request["env"])
    changed = {name for name, _ in os.environ.items() ^ request["env"].items()}
    os.environ.clear()
    os.environ.update(request["env"])
    if any(name.startswith("PREFECT_") for name in changed):
        importlib.import_module("prefect.context").refresh_global_settings_context()
    signal.signal(signal.SIGUSR1, _time_out)
    sys.argv = ["teardown", *request["args"]]
    importlib.import_module("kube_teardown.cli.main").main()


def _time_out(*_):
    """Brings the deadline of this process's runs forward, so that a test need not wait for it."""
    run_context = sys.modules["kube_teardown.run_context"].RunContext
    for ctx in (each for each in gc.get_objects() if type(each) is run_context and each.deadline < math.inf):
        ctx.deadline = ctx.now()


def build_models(base):
    """Builds the pydantic schemas that are put off until their first use. Every child would build them again."""
    for model in base.__subclasses__():
        if model.__module__.startswith(("kube_teardown", "prefect.client", "prefect.events")):
            model.model_rebuild(raise_errors=False)
        build_models(model)


if __name__ == "__main__":
    gc.disable()
    sys.path.append(str(Path(__file__).parents[2]))
    for module in _PRELOADED:
        # A module that cannot be imported fails again in the child, where the test sees why.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    build_models(importlib.import_module("pydantic").BaseModel)
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        request = serve(listener)
    if request:
        become(request)
