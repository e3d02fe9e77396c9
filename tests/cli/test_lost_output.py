import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.command import SCRIPT
from tests.support.seen import left, writes
from tests.support.terminal import terminal

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


def shell(line, env=None, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    arguments = ["bash", "-c", f'"$0" {line}', SCRIPT]
    return subprocess.run(arguments, env=os.environ | (env or {}), text=True, check=False, **streams)


@pytest.fixture
def pipe_with_no_reader():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_result_that_is_lost_is_a_failure_unless_its_reader_left(pipe_with_no_reader):
    full, closed, left_early = shell("--help >/dev/full"), shell("-h >&-"), shell("-h", stdout=pipe_with_no_reader)

    said = "error: could not write the result to standard output:"
    assert (full.returncode, full.stderr) == (1, f"{said} No space left on device\n")
    assert (closed.returncode, closed.stderr) == (1, f"{said} it is closed\n")
    assert (left_early.returncode, left_early.stderr) == (0, "")
    assert [shell(f"delete {tail}").returncode for tail in ("2>/dev/full", "2>&-", ">&- 2>&- <&-")] == [2, 2, 2]


def test_a_teardown_goes_on_to_its_end_without_its_output(cluster, prefect_server, pipe_with_no_reader):
    cluster.add_load_balancer("shop/web")
    env = cluster.sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url}

    done = shell(f"delete {cluster.target} --yes", env, stdout=pipe_with_no_reader)

    assert (done.returncode, left(cluster), cluster.record()) == (0, [], None)
    assert done.stderr == "warning: standard output is lost (Broken pipe); the command goes on without it\n"


def test_what_cannot_be_encoded_is_escaped_and_json_stays_json():
    done = shell("plan '\N{CHECK MARK}\N{ROCKET}' -o json", {"PYTHONIOENCODING": "cp1252"})

    assert (done.returncode, json.loads(done.stdout)["target"]) == (2, "\N{CHECK MARK}\N{ROCKET}")
    assert r"\u2713" in done.stderr


def test_a_plan_that_could_not_be_shown_is_not_confirmed(cluster, prefect_server):
    env = cluster.sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url}
    with terminal(["bash", "-c", f'"$0" delete {cluster.target} >/dev/full', SCRIPT], env) as screen:
        screen.type("a1b2\n")
        assert (screen.wait(), writes(cluster.sandbox)) == (4, [])
        assert "you cannot see what you would confirm" in screen.text()
