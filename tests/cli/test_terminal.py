import os
import pty
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.support.command import SCRIPT
from tests.support.records import deleted_by_hand
from tests.support.seen import left, writes
from tests.support.waiting import eventually


@contextmanager
def on_a_terminal(sandbox, prefect_server, *args):
    ours, theirs = pty.openpty()
    env = os.environ | sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url, "TERM": "xterm", "COLUMNS": "300"}
    process = subprocess.Popen([SCRIPT, *args], stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    screen = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen.extend(chunk)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, screen, lambda line: os.write(ours, f"{line}\n".encode())
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def test_delete_shows_the_plan_asks_for_the_name_and_shows_what_it_waits_for(cluster, prefect_server):
    cluster.add_load_balancer("shop/web", stuck=True)
    with on_a_terminal(cluster.sandbox, prefect_server, "delete", cluster.target) as (process, screen, type):
        eventually(lambda: b"Type a1b2 to go on" in screen, 90)
        assert b"Service shop/web" in screen
        assert not writes(cluster.sandbox)
        type("a1b2")
        eventually(lambda: b"AccessDenied" in screen, 90)
        cluster.unstick("shop/web")
        assert (process.wait(90), left(cluster)) == (0, [])
        assert b"\x1b[2K" in screen


def test_another_answer_changes_nothing(cluster, prefect_server):
    with on_a_terminal(cluster.sandbox, prefect_server, "delete", cluster.target) as (process, _, type):
        type("yes")
        assert (process.wait(90), writes(cluster.sandbox)) == (4, [])


def test_a_sweep_that_is_not_confirmed_has_written_nothing(cluster, prefect_server):
    deleted_by_hand(cluster)
    cluster.sandbox.cluster("young", own_identity=True)
    with on_a_terminal(cluster.sandbox, prefect_server, "sweep") as (process, _, type):
        type("no")
        assert (process.wait(90), writes(cluster.sandbox)) == (4, [])


@pytest.mark.parametrize("command", [["--help"], ["delete", "--help"], ["plan", "managed/a1b2"], ["status"]])
def test_looking_does_not_import_prefect(sandbox, command):
    sandbox.cluster("a1b2")
    arguments = [sys.executable, "-X", "importtime", SCRIPT, *command]
    imports = subprocess.run(
        arguments, env=os.environ | sandbox.env(), capture_output=True, text=True, check=True
    ).stderr
    assert " click\n" in imports
    assert " prefect\n" not in imports
