"""Whoever hangs, the command ends and names it. `python -m benchmarks hangs` measures how soon."""

import signal

import pytest

from kube_teardown.sandbox.hangs import Hangs
from tests.support.seen import left, writes
from tests.support.waiting import eventually

IN_PROCESS = [pytest.param(name, marks=pytest.mark.without_prefect) for name in Hangs.NAMES if "prefect" not in name]


@pytest.fixture
def hang(request, sandbox, tmp_path):
    url = request.getfixturevalue("prefect_server").api_url if "prefect" in request.param else ""
    with getattr(Hangs(sandbox, tmp_path, url), request.param)() as hang:
        yield hang
    assert all(left(cluster, "load-balancer") for cluster in sandbox.clusters)


@pytest.mark.parametrize("hang", [*IN_PROCESS, "prefect_before_the_run", "prefect_during_the_run"], indirect=True)
def test_the_time_out_ends_the_wait(hang, teardown):
    for timeout in ("2s", "8s", "30s"):  # On a busy machine, the first may end before the run has got that far.
        result = teardown("delete", hang.target, "--yes", "--timeout", timeout, env=hang.env)
        if hang.calls():
            break

    assert result.exit_code in (1, 3)
    assert hang.words in result.report["message"] or "warning: " + hang.words in result.stderr


@pytest.mark.parametrize("hang", ["workload", "exec_plugin", "aws", "prefect_before_the_run"], indirect=True)
def test_sigterm_ends_the_wait(hang, teardown):
    run = teardown.start("delete", hang.target, "--yes", env=hang.env)
    eventually(hang.holds_the_run, 90)

    run.kill(signal.SIGTERM)

    result = run.wait(60)
    assert result.exit_code == 1
    assert "interrupted" in result.report["message"]
    assert hang.words in result.report["message"]


@pytest.mark.parametrize("hang", ["kind"], indirect=True)
def test_a_signal_while_one_target_is_opened_stops_the_others_too(cluster, hang, teardown):
    cluster.add_load_balancer("shop/web")
    run = teardown.start("delete", cluster.target, hang.target, "--yes", "--concurrency", "1", env=hang.env)
    eventually(hang.holds_the_run, 90)

    run.kill(signal.SIGINT)

    result = run.wait(60)
    assert [(report["exit_code"], "interrupted" in report["message"]) for report in result.reports] == [(1, True)] * 2
    assert (result.exit_code, writes(cluster.sandbox)) == (1, [])
