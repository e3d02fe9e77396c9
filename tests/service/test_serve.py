"""`teardown serve` with a Prefect server of its own. The tests share one, since it takes long to start."""

import base64
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import httpx
import pytest

from kube_teardown.sandbox.objects import finalizers_of
from tests.support.prefect_api import soon
from tests.support.records import FINALIZERS, adopted, expired, has_begun, is_alive
from tests.support.seen import annotate, left

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def kubectl(sandbox, *args):
    subprocess.run(["kubectl", *args], env=sandbox.env(), check=True, capture_output=True)


def processes():
    table = subprocess.run(["ps", "-eo", "pid=,ppid=,stat="], check=True, capture_output=True, text=True).stdout
    return {int(pid): int(parent) for pid, parent, state in map(str.split, table.splitlines()) if state[0] != "Z"}


def descendants(pid):
    children = [child for child, parent in processes().items() if parent == pid]
    return {*children, *(each for child in children for each in descendants(child))}


def test_triggers_pass_the_guards_of_a_run_that_nobody_confirmed(sandbox, serve, teardown):
    process, prefect = serve
    soon(lambda: prefect.deployment("delete-cluster")["last_polled"])
    rival = teardown.start("serve", "--context", "workload", env={"PREFECT_API_URL": prefect.url})

    def refusal(cluster):
        run = prefect.outcome(cluster.target)
        assert run["state_type"] == "FAILED"
        assert not has_begun(cluster)
        return run["state"]["message"]

    protected, foreign = adopted(sandbox.cluster("protected")), sandbox.cluster("foreign", "kubermatic")
    annotate(sandbox.management, "ManagedCluster", "protected", protect="true")
    protected.delete_record()
    foreign.delete_record()
    soon(lambda: "managed/protected was deleted, and is left alone" in process.output)
    assert not prefect.runs()

    pruned = [adopted(sandbox.cluster(f"pruned-{number}")) for number in range(3)]
    kubectl(sandbox, "delete", "managedcluster", *(cluster.name for cluster in pruned), "--wait=false")
    assert "3 clusters are due at once" in soon(lambda: prefect.events("sweep.refused"))[0]["message"]
    for cluster in pruned:
        assert not has_begun(cluster)
        cluster.patch_record({"metadata": {"finalizers": []}})
    assert not prefect.runs()

    # Nothing marks these as due in Kubernetes, so only Prefect knows that three were asked for.
    asked = sandbox.cluster("asked")
    for cluster in (protected, foreign, asked):
        prefect.request_deletion(cluster.target)
        soon(partial(prefect.runs, cluster.target))  # A busy server makes the runs of events late, and in any order.
    assert "is protected" in refusal(protected)
    assert "lacks the label kube-teardown.dev/auto=true" in refusal(foreign)
    assert "3 clusters are due at once" in refusal(asked)

    asked.patch_record({"metadata": {"finalizers": []}})
    asked.delete_record()
    successor = sandbox.cluster("asked")
    refused = prefect.outcome(asked.target)
    # So short a run does not wait for a busy server to take its label. Its retry is refused either way.
    words = "replaced by another" if "kube-teardown.dev/uid" in refused["labels"] else "may be another"
    assert f"{words} of the same name" in prefect.retry(refused)["state"]["message"]
    assert is_alive(successor)
    assert "for another management cluster" in rival.wait().stderr


def test_serve_starts_a_teardown_in_each_way_and_stores_no_secret(sandbox, serve, home):
    by_kubectl = sandbox.cluster("by-kubectl", aws=True)
    by_kubectl.add_machines(1)
    by_kubectl.add_load_balancer("shop/web")
    secrets = [sandbox.management.token_for("teardown"), sandbox.workload.token_for("teardown")]
    secrets += [base64.b64decode(value).decode() for value in by_kubectl.credentials()["data"].values()]
    secrets += [*by_kubectl.credentials()["data"].values(), "certificate-authority-data"]
    process, prefect = serve
    assert prefect.url.startswith("http://127.0.0.1:")
    assert "<html" in httpx.get(prefect.url.removesuffix("api"), follow_redirects=True, trust_env=False).text

    soon(lambda: finalizers_of(by_kubectl.record()) == FINALIZERS)
    by_schedule = expired(sandbox.cluster("by-schedule", plane="neighbour"))
    prefect.post(f"/deployments/{prefect.deployment('sweep')['id']}/resume_deployment", None)
    soon(lambda: prefect.runs(by_schedule.target))
    prefect.pause_sweeps()
    assert prefect.outcome(by_schedule.target)["parameters"]["unattended"]["by"] == "sweep"

    by_event, by_hand = (
        sandbox.cluster(name, plane="neighbour", own_identity=True) for name in ("by-event", "by-hand")
    )
    prefect.ended(prefect.start("delete-cluster", target=by_hand.target, options={"timeout": "5m"}))

    # Only now, or three clusters would be due at once.
    kubectl(sandbox, "delete", "managedcluster", "by-kubectl", "--wait=false")
    prefect.request_deletion(by_event.target)
    for cluster in (by_schedule, by_kubectl, by_event, by_hand):
        run = prefect.outcome(cluster.target)
        assert run["state_type"] == "COMPLETED", run["state"]["message"]
        assert not cluster.record()
    run = prefect.outcome(by_kubectl.target)
    assert run["parameters"]["unattended"]["by"] == "event"
    assert run["parameters"]["options"]["uid"]
    assert not left(by_kubectl, "load-balancer")
    soon(lambda: prefect.events("cluster.deleted", by_kubectl.target))

    family = descendants(process.pid)
    process.kill(signal.SIGINT)
    assert process.wait().exit_code == 0
    assert family
    assert not family & processes().keys()
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        stored = "\n".join(database.iterdump())
    assert "Service shop/web" in stored
    assert not [secret for secret in secrets if secret in stored]
