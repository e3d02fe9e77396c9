"""A real API server behind small proxies. Where the server has a name, only the proxy knows it."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from kube_teardown.kube import addresses, kubeconfig
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.planes import binaries
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from tests.support.clock import FakeClock
from tests.support.proxies import proxy

SCHEMES = ["http", "https", "socks5", "socks5h"]
LOGIN, ENCODED = "me@corp:hunter2 /é", "me%40corp:hunter2%20%2F%C3%A9"


@pytest.fixture
def plane(running_sandbox):
    return running_sandbox.management


@pytest.fixture
def config(plane):
    def text(**cluster):
        document = yaml.safe_load(kubeconfig_text({"it": (plane.url, plane.endpoint.ca, plane.token_for("teardown"))}))
        document["clusters"][0]["cluster"] |= cluster
        return yaml.safe_dump(document)

    return text


def before(plane, scheme, login=LOGIN):
    return proxy(scheme, plane.url, login, Path(plane.endpoint.ca).parent)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_proxy_url_wins_over_the_environment_and_carries_a_watch_that_can_be_closed(plane, config, scheme, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    with before(plane, scheme) as way, ThreadPoolExecutor() as pool:
        transport = kubeconfig.from_text(lambda: config(**{"proxy-url": f"{scheme}://{ENCODED}@{way.address}"}), "it")
        query = {"watch": "1", "resourceVersion": "0", "fieldSelector": "metadata.name=kube-system"}
        lines = iter(watch := transport.stream("/api/v1/namespaces", query, read_seconds=60))
        assert b'"ADDED"' in next(lines)
        rest = pool.submit(list, lines)
        watch.close()
        assert isinstance(rest.exception(30), UnreachableError)
    assert way.asked == [urlsplit(plane.url).netloc]


@pytest.mark.parametrize("scheme", [*SCHEMES, ""])
def test_the_environments_proxy_is_used_as_kubectl_uses_it(plane, config, scheme, monkeypatch, tmp_path):
    text = config(**{"server": "https://api.corp.invalid", "tls-server-name": "127.0.0.1"})
    (tmp_path / "config").write_text(text)
    with before(plane, scheme) as way:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://{ENCODED}@{way.address}".removeprefix("://"))
        monkeypatch.setenv("https_proxy", "ftp://unused.invalid")
        kubectl = [binaries.folder() / "kubectl", f"--kubeconfig={tmp_path / 'config'}", "get", "--raw=/version"]
        theirs = subprocess.run(kubectl, capture_output=True, check=True).stdout
        assert kubeconfig.from_text(lambda: text, "it").request("GET", "/version") == theirs
    assert way.asked == ["api.corp.invalid:443"] * 2


@pytest.mark.parametrize("scheme", SCHEMES)
def test_whatever_goes_wrong_at_a_proxy_names_it_and_is_no_lost_cluster(plane, config, scheme, closed_port):
    with before(plane, scheme, "me:other") as picky, proxy(scheme, closed_port, "", plane.endpoint.ca.parent) as lost:
        dead = urlsplit(closed_port).netloc
        for address, words in {dead: "Connection refused", picky.address: "another user", lost.address: ""}.items():
            text = config(**{"proxy-url": f"{scheme}://me:hunter2@{address}"})
            with pytest.raises(UnreachableError, match=f"through the proxy {address}: .*{words}") as error:
                kubeconfig.from_text(lambda text=text: text, "it").request(
                    "GET", "/", ctx=RunContext(clock=FakeClock())
                )
            assert error.type is UnreachableError
            assert "hunter2" not in str(error.value)


def test_a_proxy_that_hangs_is_named(config):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        transport = kubeconfig.from_text(lambda: config(**{"proxy-url": f"socks5://{address}"}), "it")
        with pytest.raises(UnreachableError, match=f"time-out ended the wait for .* through the proxy {address}"):
            transport.request("GET", "/", ctx=RunContext(0.1))


@pytest.mark.parametrize(
    ("host", "exempting", "not_exempting"),
    [
        (
            "API.corp.invalid:6443",
            "*|x, *|corp.invalid|.corp.invalid|*.corp.invalid| x , API.CORP.invalid |corp.invalid:6443",
            "|.api.corp.invalid|*.api.corp.invalid|orp.invalid|*corp.invalid|corp.invalid:443|:6443|x corp.invalid",
        ),
        ("192.0.2.7", "192.0.2.0/24|192.0.2.9/24|192.0.2.7|192.0.2.7:443", "192.0.3.0/24|192.0.2.7:1|2.7|::/0"),
        ("[2001:db8::7]", "2001:db8::/32|2001:db8:0::7|[2001:db8::7]:443", "[2001:db8::7]|[2001:db8::7]:1"),
        *((loopback, "", None) for loopback in ("localhost", "127.0.0.2", "[::1]")),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(host, exempting, not_exempting, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    server = addresses.Address.parse(f"https://{host}", "it")

    def is_exempt(entries):
        monkeypatch.setenv("NO_PROXY", entries)
        return addresses.proxy_in_environment(server) is None

    assert [each for each in exempting.split("|") if not is_exempt(each)] == []
    assert [each for each in (not_exempting.split("|") if not_exempting else ()) if is_exempt(each)] == []
