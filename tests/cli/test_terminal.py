import os
import subprocess
import sys

import pytest

from kube_teardown.diagnosis.blockers import STOP_FIRST
from tests.support.command import SCRIPT
from tests.support.records import deleted_by_hand
from tests.support.seen import left, writes
from tests.support.setups import paste
from tests.support.terminal import terminal
from tests.support.waiting import eventually


def on_a_terminal(sandbox, prefect_server, *args):
    return terminal([SCRIPT, *args], sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url})


def test_a_remedy_that_is_copied_from_an_80_by_24_screen_ends_the_teardown(cluster, prefect_server):
    sandbox = cluster.sandbox
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    node = cluster.workload.get("Pod", "shop/data")["spec"]["nodeName"]
    cluster.add_node("spare")
    cluster.set_node_ready(node, False)

    with on_a_terminal(sandbox, prefect_server, "delete", cluster.target) as screen:
        screen.showing("delete Service shop/web", "Type a1b2 to go on")
        assert not writes(sandbox)
        screen.type("a1b2\n")
        screen.showing("blocked  load-balancers", "blocked  volumes", "`teardown status`", scrolled=False)
        copied = screen.showing("AccessDenied", "really off: ", "--force", "blocks it now: ")

        assert (copied.count("really off: "), copied.count("steps done"), STOP_FIRST in copied) == (1, 1, True)
        assert len(copied.partition("really off: ")[2].splitlines()[0]) > 80
        assert "AccessDenied" in paste(sandbox, copied, "blocks it now: ")
        paste(sandbox, copied, "really off: ")
        eventually(lambda: not cluster.workload.list("PersistentVolumeClaim"))
        cluster.unstick("shop/web")
        assert (screen.wait(), left(cluster)) == (0, [])
        assert ("managed/a1b2 deleted" in screen.text(), "steps done" in screen.text()) == (True, False)


def test_another_answer_changes_nothing(cluster, prefect_server):
    with on_a_terminal(cluster.sandbox, prefect_server, "delete", cluster.target) as screen:
        screen.type("yes\n")
        assert (screen.wait(), writes(cluster.sandbox)) == (4, [])


def test_a_sweep_that_is_not_confirmed_has_written_nothing(cluster, prefect_server):
    deleted_by_hand(cluster)
    cluster.sandbox.cluster("young", own_identity=True)
    with on_a_terminal(cluster.sandbox, prefect_server, "sweep") as screen:
        screen.type("no\n")
        assert (screen.wait(), writes(cluster.sandbox)) == (4, [])


@pytest.mark.parametrize("command", [["--help"], ["delete", "--help"], ["plan", "managed/a1b2"], ["status"]])
def test_looking_does_not_import_prefect(sandbox, command):
    sandbox.cluster("a1b2")
    arguments = [sys.executable, "-X", "importtime", SCRIPT, *command]
    imports = subprocess.run(
        arguments, env=os.environ | sandbox.env(), capture_output=True, text=True, check=True
    ).stderr
    assert " click\n" in imports
    assert " prefect\n" not in imports
