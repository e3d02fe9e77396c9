"""Servers that hang, trickle or throttle."""

import json

import pytest

from kube_teardown.errors import StoppedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CLAIMS, EVENTS, PODS, SERVICES, VOLUMES
from kube_teardown.kube.errors import AbsentError, CutOffError, UnavailableError, UnreachableError, redacted
from kube_teardown.kube.view import View
from kube_teardown.run_context import RunContext
from tests.support.clock import FakeClock
from tests.support.waiting import eventually


@pytest.fixture
def ctx():
    return RunContext(60, clock=FakeClock())


@pytest.fixture
def api(stub, ctx):
    return Api(kubeconfig.from_text(stub.kubeconfig, "the Secret"), ctx)


def hang(stub, ctx, before=lambda _: None):
    def answer(exchange):
        before(exchange)
        ctx.clock.time = 64
        stub.over.wait()

    stub.answer = answer


@pytest.mark.parametrize("sent", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"])
def test_a_server_that_hangs_is_named_and_is_not_taken_for_absent(stub, api, ctx, sent):
    hang(stub, ctx, lambda exchange: exchange.wfile.write(sent))
    with pytest.raises(UnreachableError, match=f"time-out ended the wait for the API server at {stub.url}") as error:
        api.request("GET", "/")
    assert (error.type, error.value.host, len(stub.tokens)) == (CutOffError, stub.url, 1)


def test_a_watch_that_is_refused_with_a_body_that_hangs_ends_too(stub, api, ctx):
    hang(stub, ctx, lambda exchange: exchange.wfile.write(b"HTTP/1.1 500 No\r\nContent-Length: 100\r\n\r\n{"))
    with pytest.raises(UnreachableError, match="time-out ended"):
        api.watch(PODS, "1")


def test_a_stop_names_the_server_that_hangs(stub, api, ctx):
    hang(stub, ctx, lambda _: ctx.stop("cancelled"))
    with pytest.raises(StoppedError, match=f"waiting for the API server at {stub.url}"):
        api.request("GET", "/")


@pytest.mark.parametrize(
    ("method", "path", "params", "is_write"),
    [
        ("DELETE", "/a", {"dryRun": None}, True),
        ("DELETE", "/a", {"dryRun": "All"}, False),
        ("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", None, False),
        ("GET", "/a", None, False),
    ],
)
def test_only_a_real_write_that_hangs_may_still_arrive(stub, api, ctx, method, path, params, is_write):
    hang(stub, ctx)
    with pytest.raises(UnreachableError):
        api.request(method, path, params)
    assert ctx.has_abandoned_write == is_write


def test_a_long_retry_after_ends_at_the_deadline_and_says_who_asked(stub, api, ctx):
    stub.answer = lambda exchange: exchange.reply(429, {"Retry-After": "3600"}, "hunter2")
    said = f"the API server at {stub.url} answered 429 and asked us to wait 3600s"
    with pytest.raises(UnavailableError, match=said) as error:
        api.request("GET", "/")

    assert (ctx.now(), len(stub.tokens)) == (60, 1)
    shown = str(redacted(error.value, "a Secret"))
    assert said in shown
    assert "hunter2" not in shown


def test_a_server_that_keeps_failing_is_named(stub, api):
    stub.answer = lambda exchange: exchange.reply(503, message="etcd is down")
    with pytest.raises(UnavailableError, match=f"the API server at {stub.url} answered 503: etcd is down"):
        api.request("GET", "/")
    assert len(stub.tokens) == 10


def test_a_port_that_refuses_is_absent(stub, ctx, closed_port):
    transport = kubeconfig.from_text(lambda: stub.kubeconfig(server=closed_port), "the Secret")
    with pytest.raises(AbsentError, match="Connection refused") as error:
        transport.request("GET", "/", ctx=ctx)
    assert error.value.host == closed_port


@pytest.mark.parametrize("kind", [SERVICES, PODS, CLAIMS, VOLUMES, EVENTS], ids=lambda kind: kind.name)
def test_a_watch_goes_on_from_a_bookmark(stub, api, kind):
    """A real server sends one only once a minute."""
    paths = []

    def answer(exchange):
        paths.append(exchange.path)
        position = {"metadata": {"resourceVersion": "9" if "watch=" in exchange.path else "1"}}
        body = (
            {"type": "BOOKMARK", "object": {"kind": kind.name, **position}} if "watch=" in exchange.path else position
        )
        exchange.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(body).encode() + b"\n")

    stub.answer = answer
    with View() as view:
        view.list(api, kind)
        view.follow()
        eventually(lambda: len(paths) >= 3)
        assert view.list(api, kind) == []
    assert "resourceVersion=9&" in paths[2]
