import base64
import itertools
import json
import os
import pty
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kube_teardown.errors import BadInputError, StoppedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.run_context import RunContext
from tests.support.certificates import PEM, certificate
from tests.support.clock import FakeClock
from tests.support.waiting import eventually

VERSION = "client.authentication.k8s.io/v1"


class Plugin:
    """A shell script that notes what it was told, and then does as the test says."""

    def __init__(self, folder, stub):
        self.folder, self.stub = folder, stub
        self.ctx = RunContext(7200, clock=FakeClock())
        self.gives(token="one")

    def does(self, script):
        (self.folder / "script").write_text(f'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >>"$HERE/runs"\n{script}\n')

    def gives(self, first="", version=VERSION, **status):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (self.folder / "answer").write_text(json.dumps(answer))
        self.does(f'{first}\ncat "$HERE/answer"')

    @property
    def runs(self):
        file = self.folder / "runs"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def connect(self, cluster=(), user=(), **settings):
        env = [{"name": "HERE", "value": str(self.folder)}]
        entry = {"apiVersion": VERSION, "command": "sh", "args": [str(self.folder / "script")], "env": env} | settings
        (self.folder / "config").write_text(self.stub.kubeconfig({"exec": entry, **dict(user)}, **dict(cluster)))
        self.transport = kubeconfig.from_files(str(self.folder / "config"), ctx=self.ctx)
        return self

    def ask(self, ctx=None):
        """The token that the server got."""
        self.transport.request("GET", "/", ctx=ctx or self.ctx)
        return self.stub.tokens[-1]


@pytest.fixture
def plugin(tmp_path, stub):
    return Plugin(tmp_path, stub)


@pytest.fixture(params=["a terminal", "a pipe"])
def stdin(request):
    ends, ours = pty.openpty()[::-1] if request.param == "a terminal" else os.pipe(), os.dup(0)
    os.dup2(ends[0], 0)
    yield request.param
    os.dup2(ours, 0)
    for each in (*ends, ours):
        os.close(each)


def in_an_hour():
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


def test_a_token_is_used_until_it_expires(plugin):
    plugin.gives(token="one", expirationTimestamp=in_an_hour())
    plugin.connect().gives(token="two")

    plugin.ctx.clock.time = 3000
    assert plugin.ask() == "Bearer one"
    plugin.ctx.clock.time = 3600
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: plugin.ask(), range(8))) == {"Bearer two"}
    assert len(plugin.runs) == 2


def test_a_token_that_is_rejected_is_renewed_once(plugin, stub):
    plugin.connect().gives(token="two")
    stub.answer = lambda exchange: exchange.reply(200 if stub.tokens[-1] == "Bearer two" else 401)
    assert plugin.ask() == "Bearer two"

    stub.answer = lambda exchange: exchange.reply(401)
    with pytest.raises(UnreachableError, match="rejects our credentials"):
        plugin.ask()
    assert len(plugin.runs) == 3


def test_a_client_certificate_is_presented_and_renewed(plugin, stub, tmp_path):
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()

    def issue(name):
        return certificate(name, key, authority, x509.BasicConstraints(False, None)).decode()

    (tmp_path / "server").write_text(issue("api") + private)
    tls, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(tmp_path / "server")
    root = certificate("kubernetes", authority, authority, x509.BasicConstraints(True, None))
    tls.load_verify_locations(cadata=root.decode())
    tls.verify_mode, accept = ssl.CERT_REQUIRED, stub.get_request

    def accept_with_tls():
        plain, address = accept()
        connection = tls.wrap_socket(plain, server_side=True)
        names.append(connection.getpeercert()["subject"][0][0][1])
        return connection, address

    stub.get_request = accept_with_tls
    plugin.gives(clientCertificateData=issue("one"), clientKeyData=private, expirationTimestamp=in_an_hour())
    plugin.connect({"server": stub.url.replace("http", "https"), "insecure-skip-tls-verify": True}).ask()
    plugin.gives(clientCertificateData=issue("two"), clientKeyData=private)
    plugin.ctx.clock.time = 3600

    assert plugin.ask() is None
    assert names == ["one", "two"]


def test_its_prompt_shows_and_its_token_does_not(plugin, capfd):
    plugin.gives("echo Enter the code ABCD >&2", token="hunter2")
    plugin.connect()
    assert capfd.readouterr() == ("", "Enter the code ABCD\n")


@pytest.mark.parametrize("mode", ["Never", "IfAvailable", None, "Always"])
def test_it_gets_standard_input_only_if_that_is_a_terminal_and_its_mode_allows(plugin, stdin, mode, capfd):
    plugin.gives("[ -t 0 ] && echo a terminal >&2; [ -p /dev/stdin ] && echo a pipe >&2", token="one")
    is_interactive = stdin == "a terminal" and mode != "Never"
    runs = plugin.connect(interactiveMode=mode).runs
    assert runs == [{"apiVersion": VERSION, "kind": "ExecCredential", "spec": {"interactive": is_interactive}}]
    assert capfd.readouterr().err == ("a terminal\n" if is_interactive else "")


def test_it_is_told_of_the_cluster_if_it_asks(plugin, stub, tmp_path):
    (tmp_path / "ca").write_text("PEM")
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}, {"name": "other"}]
    plugin.connect({"certificate-authority": "ca", "extensions": extensions}, provideClusterInfo=True)
    expected = {"server": stub.url, "certificate-authority-data": "UEVN", "config": {"audience": "a"}}
    assert plugin.runs[0]["spec"]["cluster"] == expected


def test_a_token_in_the_kubeconfig_is_used_in_its_place(plugin):
    assert plugin.connect(user={"token": "fixed"}).ask() == "Bearer fixed"
    assert not plugin.runs


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"first": "echo hunter2; exit 7"}, "exit code 7"),
        ({"first": "echo hunter2"}, "not an ExecCredential"),
        ({"token": "hunter2", "expirationTimestamp": "hunter2"}, "not an ExecCredential"),
        ({"token": "hunter2", "version": "hunter2"}, "not of the version"),
        ({"clientKeyData": "hunter2"}, "not both"),
        ({}, "neither a token nor a certificate"),
    ],
)
def test_one_that_fails_is_named_and_not_quoted(plugin, answer, words):
    plugin.gives(**answer)
    with pytest.raises(UnreachableError, match=f"the exec plugin `sh` of kubeconfig .*{words}") as error:
        plugin.connect()
    assert "hunter2" not in str(error.value)
    assert not error.value.host


def test_one_that_is_missing_or_malformed_says_so(plugin):
    with pytest.raises(UnreachableError, match=r"`/no/such/plugin` .* could not be started .* Get it here"):
        plugin.connect(command="/no/such/plugin", installHint="Get it\nhere")
    with pytest.raises(BadInputError, match="malformed exec plugin"):
        plugin.connect(args="one")


@pytest.mark.parametrize("error", [UnreachableError, StoppedError])
def test_one_that_hangs_is_named_and_killed(plugin, tmp_path, error):
    plugin.does('echo $$ >"$HERE/new"; mv "$HERE/new" "$HERE/pid"; exec sleep 60')
    with ThreadPoolExecutor() as pool:
        connecting = pool.submit(plugin.connect)
        eventually((tmp_path / "pid").exists)
        if error is StoppedError:
            plugin.ctx.stop("cancelled")
        plugin.ctx.clock.time = 8000
        with pytest.raises(error, match="for the exec plugin `sh`"):
            connecting.result()

    def is_gone():
        try:
            os.kill(int((tmp_path / "pid").read_text()), 0)
        except ProcessLookupError:
            return True

    eventually(is_gone)


def test_a_request_waits_for_anothers_renewal_only_until_its_own_deadline(plugin):
    plugin.gives(token="one", expirationTimestamp=in_an_hour())
    plugin.connect().does("exec sleep 60")
    plugin.ctx.clock.time = 3600
    with ThreadPoolExecutor() as pool:
        pool.submit(plugin.ask)
        eventually(lambda: len(plugin.runs) == 2)
        ticking = FakeClock()
        ticking.now = itertools.count(3600).__next__
        hurried = RunContext(5, clock=ticking)
        try:
            with pytest.raises(UnreachableError, match="the wait for the exec plugin `sh`"):
                plugin.ask(hurried)
            assert len(plugin.runs) == 2
        finally:
            plugin.ctx.clock.time = 8000


def test_an_auth_provider_that_hangs_is_named(stub, tmp_path):
    expired = base64.urlsafe_b64encode(b'{"exp": 1}').decode().rstrip("=")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = {"id-token": f"a.{expired}.b", "idp-issuer-url": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        (tmp_path / "config").write_text(stub.kubeconfig({"auth-provider": {"name": "oidc", "config": config}}))
        ctx = RunContext(60, clock=FakeClock())
        with ThreadPoolExecutor() as pool:
            loading = pool.submit(kubeconfig.from_files, str(tmp_path / "config"), None, ctx)
            silent.settimeout(20)
            with silent.accept()[0]:
                ctx.clock.time = 100
                with pytest.raises(UnreachableError, match="the wait for the auth provider of kubeconfig"):
                    loading.result()
