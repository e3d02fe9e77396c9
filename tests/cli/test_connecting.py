"""Whole commands, with a kubeconfig from a pipe, behind proxies, and with Prefect's settings broken."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from kube_teardown.flows.runtime import settings
from kube_teardown.kube.kubeconfig import flag, kubectl_with
from tests.support.command import SCRIPT
from tests.support.prefect_api import PrefectApi, soon
from tests.support.proxies import proxy
from tests.support.seen import writes
from tests.support.setups import paste
from tests.support.terminal import terminal


def test_a_piped_kubeconfig_behind_a_bastion_serves_a_whole_teardown(sandbox, prefect_server, tmp_path, closed_port):
    cluster = sandbox.cluster(record="context")
    cluster.add_machines(1)
    cluster.add_claim("shop/data")
    cluster.add_node("spare")
    cluster.set_node_ready(cluster.workload.get("Pod", "shop/data")["spec"]["nodeName"], False)
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    (entry,) = (each["cluster"] for each in config["clusters"] if each["name"] == "workload")
    entry |= {"server": "https://me:hunter2@api.corp.invalid", "tls-server-name": "127.0.0.1"}
    (tmp_path / "config").write_text(json.dumps(config, indent="\t"))
    command = shlex.join([str(SCRIPT), "delete", cluster.target, "--kubeconfig", "/dev/stdin"])

    with proxy("socks5", cluster.workload.url, "me:hunter2") as bastion:
        env = sandbox.env() | {"PREFECT_API_URL": prefect_server.api_url, "KUBECONFIG": str(tmp_path / "absent")}
        env |= {"HTTPS_PROXY": f"socks5://me:hunter2@{bastion.address}", "NO_PROXY": "fd00::/8", "no_proxy": "[::1]:1"}
        env["HTTP_PROXY"] = closed_port.replace("https://", "me:hunter2@")
        with terminal(["bash", "-c", f"exec {command} < <(cat {tmp_path / 'config'})"], env) as screen:
            screen.showing("to go on")
            screen.type("workload\n")
            shown = screen.showing("really off: ", "--force")
            assert "SAVED_KUBECONFIG: parameter" in paste(sandbox, shown, "really off: ", check=False)
            saved = f"really off: SAVED_KUBECONFIG={sandbox.kubeconfig}; "
            paste(sandbox, shown.replace("really off: ", saved), "really off: ")
            assert screen.wait() == 0

    assert not cluster.workload.list("PersistentVolumeClaim")
    prefect = PrefectApi(prefect_server.api_url)
    run = prefect.runs(cluster.target)[0]
    events = soon(lambda: prefect.events("cluster.deleted", cluster.target))
    told = screen.text() + prefect.log(run) + json.dumps([prefect.of_run("artifacts", run), events])
    assert "/dev/stdin" not in told.replace("kubeconfig /dev/stdin", "")
    for secret in ("hunter2", *(user["user"]["token"] for user in config["users"])):
        assert secret not in told + json.dumps(run)


def test_a_mistake_in_prefects_settings_is_one_line_and_changes_nothing(cluster, teardown, tmp_path):
    result = teardown("delete", cluster.target, "--yes", env={"PREFECT_LOGGING_LEVEL": "hunter2"})
    assert (result.exit_code, result.report["cause"], result.stderr.count("\n")) == (2, "bad-input", 1)
    assert "PREFECT_LOGGING_LEVEL is not valid" in result.report["message"]
    assert "hunter2" not in result.output

    (tmp_path / ".env").write_bytes(b"OWNER=caf\xe9\n")
    result = teardown.installed("serve")
    assert (result.exit_code, result.stderr.count("\n"), writes(cluster.sandbox)) == (2, 1, [])
    assert f"{tmp_path / '.env'}, but it is not UTF-8" in result.stderr
    result = teardown.installed("sweep", "--yes")
    assert (result.exit_code, result.stderr.count("but it is not UTF-8")) == (0, 1)


def test_a_corrupt_local_database_is_named(cluster, teardown, tmp_path):
    (database := tmp_path / "prefect.db").write_text("no database" * 1000)
    result = teardown("delete", cluster.target, "--yes", env={"PREFECT_API_URL": None, "PREFECT_HOME": tmp_path})
    assert (result.exit_code, writes(cluster.sandbox)) == (1, [])
    assert f"{database} cannot be used: file is not a database. Move that file away" in result.report["message"]


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("prefect.toml", "api.request_timeout = 'hunter2'", "api.request_timeout in {}/prefect.toml is not valid"),
        ("home/profiles.toml", "[hunter2", "{}/home/profiles.toml, but it is not valid TOML"),
    ],
)
def test_a_broken_file_of_settings_is_named_and_not_quoted(tmp_path, file, content, words):
    (tmp_path / "home").mkdir()
    (tmp_path / file).write_text(content)
    program = (
        "import sys; from kube_teardown.flows.runtime import settings\n"
        "try: settings.read()\n"
        "except settings.BadInputError as error: sys.exit(str(error))"
    )
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home")}
    said = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True).stderr
    assert (said.count("\n"), words.format(tmp_path) in said, "hunter2" in said) == (1, True, False), said


def test_what_prefect_needs_of_no_proxy_does_not_change_what_it_means_to_us(monkeypatch):
    monkeypatch.setattr(os, "environ", {"https_proxy": "proxy.invalid:3128", "no_proxy": "fd00::/8,.corp.invalid"})
    for _ in range(2):
        settings.share_proxies()
        assert os.environ == {
            "https_proxy": "http://proxy.invalid:3128",
            "no_proxy": ".corp.invalid,127.0.0.1,localhost,::1",
            "NO_PROXY": "fd00::/8,.corp.invalid",
        }


@pytest.mark.parametrize("fetch", ["false", f"echo {flag('/dev/stdin')[0]}"])
def test_a_remedy_that_gets_no_kubeconfig_goes_to_no_other_cluster(sandbox, fetch):
    command = ["bash", "-c", f"{kubectl_with(fetch)} config view"]
    result = subprocess.run(command, env=os.environ | sandbox.env(), capture_output=True, text=True)
    assert (result.returncode, "error loading config file" in result.stderr) == (1, True)
