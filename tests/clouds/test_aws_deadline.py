"""Whatever part of AWS hangs, the call ends with the run and names that part."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kube_teardown.clouds import aws
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import NoAnswerError, StoppedError
from kube_teardown.run_context import Clock, RunContext, Waits
from kube_teardown.spec import AwsSpec
from tests.support.waiting import eventually


class SetClock(Clock):
    """Moves only when the test says, so that a slow machine cannot end a call that AWS does answer."""

    time = 0

    def now(self):
        return self.time


@pytest.fixture
def ctx():
    return RunContext(60, waits=Waits(late_call=0.1, late_calls=0.2, stopped_call=0), clock=SetClock())


@pytest.fixture(params=["deadline", "stop"])
def ends_naming(request, ctx):
    """Runs `call` until `hangs` returns, then ends the run, and expects the error to name `party`."""

    def ends_naming(party, call, hangs):
        before = set(threading.enumerate())
        with ThreadPoolExecutor(1) as background:
            result = background.submit(call)
            hangs()
            if request.param == "stop":
                ctx.stop("it got SIGTERM")
            else:
                ctx.clock.time = 61
            error = result.exception()
        assert type(error) is (StoppedError if request.param == "stop" else NoAnswerError)
        assert party in str(error)
        assert [thread for thread in set(threading.enumerate()) - before if not thread.daemon] == []

    return ends_naming


@pytest.fixture
def silence(account, monkeypatch):
    """Points a service at a port that never answers. Returns a function that waits for that many connections."""
    accepted = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)

        def silence(service, connections=1):
            monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", f"http://127.0.0.1:{server.getsockname()[1]}")
            return lambda: accepted.extend(server.accept()[0] for _ in range(connections))

        yield silence
    for connection in accepted:
        connection.close()


def test_lists_that_hang_side_by_side(connect, ctx, silence, ends_naming):
    """The load balancers are listed first, and six kinds in EC2 beside them."""
    cloud, hangs = connect(ctx=ctx), silence("ELASTIC_LOAD_BALANCING", connections=7)
    silence("EC2")
    ends_naming("AWS (elb in eu-central-1)", lambda: cloud.find(Evidence()), hangs)


def test_a_role_that_is_never_granted(ours, connect, ctx, silence, ends_naming):
    cloud = connect(ctx=ctx, role_arn=f"arn:aws:iam::{ours.account_id}:role/teardown")
    ends_naming("AWS (sts in eu-central-1)", lambda: cloud.find(Evidence()), silence("STS"))


def test_a_credential_process_that_hangs(aws_profile, ctx, ends_naming, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    aws_profile(f"credential_process = cat {pipe}")
    cloud, held = aws.connect(AwsSpec(region="eu-central-1", cluster_name="ci-1"), None, ctx), []
    try:
        ends_naming("credential_process", lambda: cloud.find(Evidence()), lambda: held.append(pipe.open("w")))
    finally:
        held[0].close()  # Ends `cat`.


def test_throttling_that_does_not_end(account, connect, ctx, ends_naming):
    account.faults.throttle_rate = 1
    account.calls.clear()
    cloud = connect(ctx=ctx)
    ends_naming("AWS (sts in", lambda: cloud.find(Evidence()), lambda: eventually(lambda: len(account.calls) > 2))


def test_a_delete_is_held_back_while_the_lease_is_in_doubt(account, ours, connect, ctx):
    node = ours.create("instance", "node")
    ctx.writes_until = -1
    (finding,) = connect(ctx=ctx).find(Evidence())
    ctx.clock.time = 60.15

    with pytest.raises(NoAnswerError, match="Lease"):
        finding.act()

    assert node in account.ids()
