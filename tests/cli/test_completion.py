import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from kube_teardown.cli import completion, main
from tests.support.command import SCRIPT
from tests.support.terminal import terminal

ARN = "arn:aws:eks:eu-central-1:123456789012:cluster/ci-1"


def offered(*words):
    return [line.partition("\t")[0] for line in completion.for_kubectl(main.teardown, list(words)).splitlines()]


def kubeconfig(folder, server, *contexts, user=None):
    document = {
        "current-context": contexts[0],
        "clusters": [{"name": "it", "cluster": {"server": server}}],
        "users": [{"name": "it", "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": "it", "user": "it"}} for name in contexts],
    }
    (file := folder / "config").write_text(json.dumps(document))
    return file


def test_commands_options_steps_and_types_need_no_server():
    assert offered("del") == ["delete", "delete-machine", ":4"]
    assert offered("delete", "--keep-v") == ["--keep-volumes", ":4"]
    assert offered("delete", "--step", "cred") == ["credentials-requests", "credentials", ":4"]
    assert offered("delete-machine", "--cluster", "k") == ["kubermatic/", "kind/", ":6"]
    assert offered("register", "") == offered("plan", "--kubeconfig", "") == offered("plan", "--out", "") == [":0"]


def test_kubectl_completes_the_plugins_targets(cluster, tmp_path):
    scripts = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]
    for name, entry in scripts.items():  # As pip writes them. The checkout may be newer than its installation.
        module, function = entry.split(":")
        (tmp_path / name).write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | cluster.sandbox.env()
    env["PATH"] = f"{tmp_path}{os.pathsep}{env['PATH']}"

    answer = subprocess.check_output(["kubectl", "__complete", "teardown", "delete", "managed/"], env=env, text=True)

    assert answer == "managed/a1b2\n:4\n"


def test_bash_completes_an_arn_and_leaves_out_what_it_would_run(tmp_path, closed_port):
    file = kubeconfig(tmp_path, closed_port, ARN, "arn:$(touch hit)", "arn:*", "arn: a\nplain,context/arn:b")
    env = {"PATH": f"{SCRIPT.parent}{os.pathsep}{os.environ['PATH']}", "PS1": "$ ", "INPUTRC": os.devnull}

    with terminal(["bash", "--norc"], env, columns=300) as screen:
        screen.type('eval "$(teardown completion bash)"\n')
        screen.type(f"teardown --kubeconfig={file} delete context/arn:\t--step=vol\t")
        screen.showing(f" delete context/{ARN} --step=volumes")


def test_a_plugin_that_prompts_and_hangs_is_given_up_on_in_silence(tmp_path, closed_port):
    plugin = "echo Password: >&2; echo Password: >/dev/tty; exec sleep 600"
    settings = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", plugin]}
    file = kubeconfig(tmp_path, closed_port, "it", user={"exec": settings | {"interactiveMode": "IfAvailable"}})
    env = {"_TEARDOWN_COMPLETE": "zsh_complete", "COMP_WORDS": "teardown plan managed/", "COMP_CWORD": "2"}

    with terminal([SCRIPT], env | {"KUBECONFIG": str(file)}) as screen:
        assert (screen.wait(), screen.text().strip()) == (0, "")
