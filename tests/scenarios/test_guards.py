import json
import sys

import pytest
import yaml

from kube_teardown.sandbox.objects import is_deleting, new
from tests.support.blocking import blocked
from tests.support.seen import annotate, blocker, machines_untouched, writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


def store_kubeconfig(cluster, text):
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData={"kubeconfig": text}))


def change_kubeconfig(cluster, user=None, **server):
    config = yaml.safe_load(cluster.workload.kubeconfig())
    config["clusters"][0]["cluster"] |= server
    config["users"][0]["user"] = user or config["users"][0]["user"]
    store_kubeconfig(cluster, yaml.safe_dump(config))


def assert_stopped(sandbox, result, code, words):
    assert result.exit_code == code
    (message,) = (line for line in result.stderr.splitlines() if line.startswith(("error", "refused", "blocked")))
    assert words in message
    assert not writes(sandbox)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("a1b2", "is not a target"),
        ("manged/a1b2", "is not a target"),
        ("managed/../secrets", "is not a target"),
        ("managed/nope", "does not exist"),
        ("kubermatic/a1b2", "does not exist"),
        ("context/nope", "has no context 'nope'; it has: management"),
    ],
)
def test_a_wrong_target_is_bad_input(sandbox, teardown, target, words):
    sandbox.cluster("a1b2")
    assert_stopped(sandbox, teardown("delete", target, "--yes"), 2, words)


def test_a_missing_target_can_be_forgiven(sandbox, teardown):
    assert teardown("delete", "managed/nope", "--yes", "--ignore-not-found").exit_code == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--timeout", "soon"], "90s, 10m, 1h30m or 7d"),
        (["--step", "everything"], "--step"),
        (["--context", ""], "empty"),
        (["--aws-region", "eu-central-1"], "--aws-cluster-name is missing"),
        (["--aws-region", "eu-central-1", "--aws-cluster-name", "ci-*"], "--aws-cluster-name is not valid"),
        (["--aws-region", "eu-central-1", "--aws-cluster-name", "ci"], "the record decides"),
        (["--remove-finalizer", "kube-teardown.dev/volumes"], "a step's own finalizer"),
        (["--kubeconfig", "nowhere"], "does not exist"),
    ],
)
def test_a_wrong_option_is_bad_input(sandbox, teardown, flags, words):
    result = teardown("delete", sandbox.cluster().target, "--yes", *flags)
    assert result.exit_code == 2
    assert words in result.stderr
    assert not writes(sandbox)


def test_with_no_terminal_and_no_yes_nothing_is_deleted(cluster, real_teardown):
    assert_stopped(cluster.sandbox, real_teardown("delete", cluster.target, stdin="a1b2\n"), 4, "--yes")


def test_an_unreachable_management_cluster_is_one_message(sandbox, teardown, tmp_path, closed_port):
    (file := tmp_path / "kubeconfig").write_text(
        sandbox.kubeconfig.read_text().replace(sandbox.management.url, closed_port)
    )
    result = teardown("--kubeconfig", file, "delete", "managed/a1b2", "--yes", json=False)
    assert result.output == f"error: managed/a1b2: cannot reach {closed_port}: Connection refused\n"
    assert result.exit_code == 1


def test_an_unreachable_workload_names_the_way_out(cluster, teardown, closed_port):
    change_kubeconfig(cluster, server=closed_port)
    result = teardown("delete", cluster.target, "--yes")
    assert_stopped(cluster.sandbox, result, 3, f"cannot reach {closed_port}")
    assert "--workload-gone" in blocker(result)


def test_a_workload_whose_certificate_is_not_valid_is_not_taken_for_lost(cluster, teardown):
    theirs = yaml.safe_load(cluster.management.kubeconfig())["clusters"][0]["cluster"]
    change_kubeconfig(cluster, **theirs | {"server": cluster.workload.url, "tls-server-name": "other.invalid"})
    result = teardown("delete", cluster.target, "--yes")
    assert_stopped(cluster.sandbox, result, 3, "its certificate is not valid")
    assert "--workload-gone" not in blocker(result)


def test_a_missing_kubeconfig_secret_names_the_way_out(cluster, teardown):
    cluster.management.delete("Secret", cluster.home.kubeconfig_key)
    result = teardown("delete", cluster.target, "--yes")
    assert_stopped(cluster.sandbox, result, 3, "kubeconfig is missing")
    assert result.blockers == ["Secret clusters/a1b2-kubeconfig"]
    assert "--workload-gone" in blocker(result)


def test_a_broken_kubeconfig_is_not_quoted(cluster, teardown):
    store_kubeconfig(cluster, "users: [{name: x, user: {token: hunter2}\n")
    result = teardown("delete", cluster.target, "--yes")
    assert_stopped(cluster.sandbox, result, 2, "not valid YAML or JSON")
    assert "hunter2" not in result.output


def test_an_unreachable_prefect_server_is_one_message(cluster, real_teardown, closed_port):
    result = real_teardown("delete", cluster.target, "--yes", env={"PREFECT_API_URL": f"{closed_port}/api"})
    assert_stopped(cluster.sandbox, result, 1, "Prefect server")


@pytest.mark.parametrize("where", ["record", "workload"])
def test_a_protected_cluster_is_refused(cluster, teardown, where):
    if where == "record":
        annotate(cluster.management, "ManagedCluster", "a1b2", protect="true")
    else:
        annotate(cluster.workload, "Namespace", "kube-system", protect="true")
    for command in (["delete", "--yes"], ["plan"]):
        assert_stopped(cluster.sandbox, teardown(*command, cluster.target), 4, "protected")


def test_a_protection_added_during_a_run_stops_it(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: is_deleting(cluster.workload.get("Service", "shop/web")), 60)
    annotate(cluster.management, "ManagedCluster", "a1b2", protect="true")
    cluster.unstick("shop/web")
    assert run.wait().exit_code == 4
    assert machines_untouched(cluster)


def test_the_management_cluster_is_never_the_workload(cluster, teardown):
    store_kubeconfig(cluster, cluster.management.kubeconfig())
    assert_stopped(cluster.sandbox, teardown("delete", cluster.target, "--yes"), 4, "management cluster itself")


def test_a_record_that_has_pinned_another_workload_is_refused(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked(teardown, cluster, "AccessDenied")
    store_kubeconfig(cluster, cluster.sandbox.neighbour.kubeconfig())
    count = len(writes(cluster.sandbox))

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 4
    assert "another cluster" in result.stderr
    assert len(writes(cluster.sandbox)) == count


def test_a_record_in_a_newer_format_is_refused(cluster, teardown):
    annotate(cluster.management, "ManagedCluster", "a1b2", format="99")
    assert_stopped(cluster.sandbox, teardown("delete", cluster.target, "--yes"), 4, "newer kube-teardown")


def test_an_exec_plugin_from_a_secret_runs_only_if_it_is_allowed(cluster, teardown, tmp_path):
    version, mark = "client.authentication.k8s.io/v1", tmp_path / "ran"
    answer = {
        "apiVersion": version,
        "kind": "ExecCredential",
        "status": {"token": cluster.workload.token_for("teardown")},
    }
    script = f"open({str(mark)!r}, 'w'); print({json.dumps(answer)!r})"
    change_kubeconfig(cluster, {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", script]}})

    assert_stopped(
        cluster.sandbox, teardown("delete", cluster.target, "--yes", "--allow-exec", "aws"), 4, "--allow-exec"
    )
    assert not mark.exists()
    assert teardown("delete", cluster.target, "--yes", "--allow-exec", sys.executable).exit_code == 0


def test_a_workload_that_answers_is_not_gone(cluster, teardown):
    assert_stopped(cluster.sandbox, teardown("delete", cluster.target, "--yes", "--workload-gone"), 4, "answers")
