import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
import yaml

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.kubeconfig_format import MOST_BYTES
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox import identities
from kube_teardown.sandbox.planes import binaries
from kube_teardown.targets import lookup
from tests.support.clock import FakeClock
from tests.support.stub import serving


def config(name, user=None, **cluster):
    return yaml.safe_dump(
        {
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid", **cluster}}],
            "users": [{"name": name, "user": user or {"token": "hunter2"}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
    )


def test_the_first_file_in_kubeconfig_chooses_the_context_as_with_kubectl(tmp_path, monkeypatch):
    for name in ("staging", "production"):
        (tmp_path / name).write_text(config(name))
    (tmp_path / "empty").touch()
    files = ("missing", "empty", "staging", "production")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in files))

    assert kubeconfig.from_files().host == "https://staging.invalid"
    assert kubeconfig.from_files(context="production").host == "https://production.invalid"
    assert kubeconfig.from_files(str(tmp_path / "production")).host == "https://production.invalid"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_users_own_may_name_files_beside_it_and_be_saved_by_windows(tmp_path, stub, encoding):
    (tmp_path / "config").write_text(config("a", {"tokenFile": "token"}, server=stub.url), encoding, newline="\r\n")
    with pytest.raises(BadInputError, match="cannot be used"):
        kubeconfig.from_files(str(tmp_path / "config"))
    (tmp_path / "token").write_text("hunter2\n")
    kubeconfig.from_files(str(tmp_path / "config")).request("GET", "/")
    assert stub.tokens == ["Bearer hunter2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (config("a", {"auth-provider": {"name": "oidc"}}), "auth provider"),
        (config("a", {"tokenFile": "/etc/token"}), "local file in tokenFile"),
        (config("a", {"client-key": "key.pem", "token": "hunter2"}), "local file in client-key"),
        (config("a", **{"certificate-authority": "ca.pem"}), "local file in certificate-authority"),
        (config("a", {"exec": {"command": "./aws"}}), "--allow-exec"),
        (config("a", {"exec": {"command": "aws", "env": [{"name": "PATH", "value": "."}]}}), "with PATH set"),
    ],
)
def test_one_from_a_secret_is_only_data(text, words):
    with pytest.raises(RefusedError, match=words):
        kubeconfig.from_text(lambda: text, "the Secret", allow_exec=["aws"])


@pytest.mark.parametrize(
    "text",
    [
        "hunter2",
        "users: [hunter2]",
        "users: [{name: a, user: {token: hunter2}",
        config("a").replace("server:", "address:"),
        *(config("a").replace("hunter2", slip) for slip in ("*hunter2", '"hunter2', "[hunter2]", "!!bool hunter2")),
        config("a").replace("current-context: a", "current-context: {token: hunter2}"),
        config("a", {"client-key": "", "client-key-data": "hunter2é"}),
        config("a", {"exec": ["hunter2"]}),
        config("a", **{"tls-server-name": ["hunter2"]}),
        *(config("a", server=f"https://me:{word}@a.invalid") for word in ("hunter2/x", "1/hunter2", "a@b#hunter2")),
        *(config("a", **{"proxy-url": url}) for url in ("ftp://me:hunter2@a.invalid", "http://me:hunter2")),
        config("a", {"client-key-data": "hunter2", "client-certificate-data": "hunter2"}),
    ],
)
def test_a_broken_one_is_bad_input_and_is_not_quoted(text):
    with pytest.raises(BadInputError) as error:
        kubeconfig.from_text(lambda: text, "the Secret")
    assert "hunter2" not in str(error.value)


def test_a_token_that_is_no_header_is_not_quoted():
    transport = kubeconfig.from_text(lambda: config("a", {"token": "hunter2\nmore"}), "the Secret")
    with pytest.raises(BadInputError) as error:
        transport.request("GET", "/version")
    assert "hunter2" not in str(error.value)


PLAIN = config("a")
READ_BY_KUBECTL = [
    f"{PLAIN}---\n",
    f"# ours\n---\n{PLAIN}---\n{config('b')}",
    f"{PLAIN}---\n[[: {{\n",
    json.dumps(yaml.safe_load(PLAIN), indent="\t"),
    json.dumps(yaml.safe_load(PLAIN)) + json.dumps(yaml.safe_load(config("b"))),
    PLAIN.replace("token: ", "token:\t"),
    PLAIN.replace("users:\n", "preferences: null\nusers:\n- null\n"),
    config("a", {"token": "hunter2", "exec": None, "auth-provider": None}, **{"proxy-url": None}),
    f"{PLAIN}made: 2026-13-45\nby: !vault someone\nsign: =\n",
    PLAIN.replace("name: a", "name: 12:30").replace(": a\n", ": '12:30'\n"),
    PLAIN.replace("server: https", "server: HTTPS"),
    config("b") + PLAIN,
]


def test_what_kubectl_reads_we_read_the_same(tmp_path, running_sandbox):
    kubectl = [binaries.folder() / "kubectl", "config", "view", "--minify", "-o=jsonpath={..server}"]
    for text in READ_BY_KUBECTL:
        (file := tmp_path / "config").write_text(text)
        theirs = subprocess.run([*kubectl, f"--kubeconfig={file}"], capture_output=True, text=True, check=True)
        assert theirs.stdout.lower() == kubeconfig.from_files(str(file)).host == "https://a.invalid", text
        assert kubeconfig.server_in(text, "the Secret").url == "https://a.invalid"


def test_names_that_kubectl_refuses_are_taken_unless_they_leave_a_doubt():
    for name in ("123", "0123", "1.10"):
        text = PLAIN.replace(": a\n", f": {name}\n").replace(f"current-context: {name}", f"current-context: '{name}'")
        assert kubeconfig.server_in(text, "it").url == "https://a.invalid"
    second = "clusters:\n- {name: %s, cluster: {server: 'https://%s.invalid'}}\n"
    assert kubeconfig.server_in(PLAIN.replace("clusters:\n", second % ("a", "a")), "it").url == "https://a.invalid"
    with pytest.raises(BadInputError, match="two different clusters named 'a'"):
        kubeconfig.server_in(PLAIN.replace("clusters:\n", second % ("a", "b")), "it")


def test_a_server_with_no_scheme_gets_no_credentials_and_needs_a_port(stub):
    address = stub.url.removeprefix("http://")
    kubeconfig.from_text(lambda: config("a", server=address), "it").request("GET", "/")
    assert stub.tokens == [None]
    for slip in (config("a", server="a.invalid"), config("a", server=address, **{"insecure-skip-tls-verify": True})):
        with pytest.raises(BadInputError, match="must begin with https://"):
            kubeconfig.server_in(slip, "it")


def test_a_password_in_the_servers_url_is_sent_and_never_shown(stub):
    text = config("a", {"token": ""}, server=stub.url.replace("//", "//me:hunter%32@"))
    transport = kubeconfig.from_text(lambda: text, "it")
    transport.request("GET", "/")
    assert stub.tokens == ["Basic bWU6aHVudGVyMg=="]
    assert transport.host == kubeconfig.server_in(text, "it").url == stub.url


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (MOST_BYTES + 1), "larger than the limit of 16 MiB"),
        ("[" * 100_000, "nested deeper than the limit of 32"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)),
            "limit of 200000 values",
        ),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "16 MiB, aliases written out"),
    ],
    ids=range(4),
)
def test_one_past_a_limit_is_refused(text, words):
    with pytest.raises(BadInputError, match=f"^the Secret .*{words}"):
        kubeconfig.from_text(lambda: text, "the Secret")


def test_what_is_no_kubeconfig_file_is_refused_and_not_quoted(tmp_path, monkeypatch):
    for path, words in (
        ("/dev/zero", "larger than the limit"),
        (os.devnull, "is empty"),
        (tmp_path, "Is a directory"),
        ("~no-one/x", "exist"),
    ):
        with pytest.raises(BadInputError, match=words):
            kubeconfig.from_files(str(path))
    for content in (PLAIN, base64.b64encode(f"apiVersion: v1\n{PLAIN}".encode()).decode()):
        monkeypatch.setenv("KUBECONFIG", content)
        with pytest.raises(BadInputError, match=r"^KUBECONFIG takes a path, not the kubeconfig itself; [^:]*$"):
            kubeconfig.from_files()


def test_a_fifo_is_read_once_and_still_serves_after_a_401_and_for_children(tmp_path, stub, monkeypatch):
    os.mkfifo(fifo := tmp_path / "fifo")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'missing'}{os.pathsep}{fifo}")
    text = config("a", server=stub.url)
    threading.Thread(target=fifo.write_text, args=[text], daemon=True).start()
    stub.answer = lambda exchange: exchange.reply(401 if len(stub.tokens) == 1 else 200)

    assert kubeconfig.current_context() == "a"
    fifo.unlink()
    api = lookup.connect(Options())
    api.request("GET", "/")

    assert stub.tokens == ["Bearer hunter2"] * 2
    assert kubeconfig.hints(None, "a").server == stub.url
    assert api.kubectl == 'kubectl --kubeconfig="${SAVED_KUBECONFIG:?}"'
    if sys.platform == "linux":
        assert subprocess.check_output(["cat", kubeconfig.for_children(None).split(os.pathsep)[1]], text=True) == text


def test_no_key_stays_on_disk(tmp_path, monkeypatch):
    identities.write_certificates(tmp_path)
    ca, crt, key = (
        base64.b64encode((tmp_path / n).read_bytes()).decode() for n in ("ca.crt", "server.crt", "server.key")
    )
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    text = config("a", {"client-certificate-data": crt, "client-key-data": key}, **{"certificate-authority-data": ca})

    assert kubeconfig.from_text(lambda: text, "it").server.authority == (tmp_path / "ca.crt").read_bytes().strip()
    assert not list(scratch.iterdir())


def test_a_pod_with_no_kubeconfig_uses_its_account_and_sees_a_new_token(tmp_path, monkeypatch):
    identities.write_certificates(tmp_path)
    monkeypatch.setattr(kubeconfig, "_POD_ACCOUNT", tmp_path)
    (tmp_path / "token").write_text("first")
    ctx, context = RunContext(clock=FakeClock()), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with serving(context) as server:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
        transport = kubeconfig.from_files(ctx=ctx)
        transport.request("GET", "/", ctx=ctx)
        (tmp_path / "token").write_text("second")
        ctx.clock.time += 60
        transport.request("GET", "/", ctx=ctx)
    assert server.tokens == ["Bearer first", "Bearer second"]


def test_a_user_who_impersonates_another_is_that_one(sandbox):
    document = yaml.safe_load(Path(sandbox.env()["KUBECONFIG"]).read_text())
    for user in document["users"]:
        user["user"] |= {"as": "zoë 🚀", "as-groups": ["a", "b"], "as-user-extra": {"example.com/why": ["test"]}}
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    transport = kubeconfig.from_text(lambda: json.dumps(document), "it")
    answer = transport.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review)
    assert json.loads(answer)["status"]["userInfo"] == {
        "username": "zoë 🚀",
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"example.com/why": ["test"]},
    }
