import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
import yaml

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.sandbox import identities
from kube_teardown.sandbox.planes.servers import kubeconfig_text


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


def test_kubeconfigs_that_are_loaded_at_once_all_keep_their_authority(tmp_path, monkeypatch):
    identities.write_certificates(tmp_path)
    text = kubeconfig_text({"it": ("https://127.0.0.1:1", tmp_path / "ca.crt", "token")})

    def slow_folder():
        time.sleep(0.05)
        return tempfile.TemporaryDirectory()

    monkeypatch.setattr(kubeconfig, "_key_folder", cache(slow_folder))
    with ThreadPoolExecutor(8) as pool:
        loaded = list(pool.map(lambda _: kubeconfig.from_text(lambda: text, "a Secret"), range(8)))

    assert {each.server.authority for each in loaded} == {(tmp_path / "ca.crt").read_bytes().strip()}
