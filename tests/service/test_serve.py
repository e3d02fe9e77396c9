"""`teardown serve` with a Prefect server of its own. The tests share one, since it takes long to start."""

import base64
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import cache

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from kube_teardown.sandbox.objects import finalizers_of
from tests.support import prefect_servers
from tests.support.database import copy_schema
from tests.support.prefect_api import PrefectApi, soon
from tests.support.records import FINALIZERS, adopted, expired, has_begun, is_alive
from tests.support.seen import annotate, disk_of, left

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="module")
def start_serve(running_sandbox, commands_in, prefect_server, home):
    """Starts `serve`, with its sweeps paused. Only its options lead it to the management cluster."""
    teardown = commands_in(home)

    def start():
        config = yaml.safe_load(running_sandbox.kubeconfig.read_text()) | {"current-context": "workload"}
        (home / "chosen").write_text(yaml.safe_dump(config))
        options = ("--kubeconfig", "chosen", "--context", "management", "--interval", "20s", "--max-clusters", "2")
        env = {"KUBECONFIG": home / "absent", "PREFECT_API_URL": None, **prefect_servers.SETTINGS}
        env |= {"PREFECT_HOME": copy_schema(prefect_server, home / "prefect")}
        running_sandbox.aws  # noqa: B018  (It starts moto, whose address the runs get from the environment.)
        process = teardown.start("serve", "--port", "0", *options, env=env)
        soon(lambda: "watching the records" in process.output or not process.running, timeout=240)
        assert process.running, process.output
        prefect = PrefectApi(re.search(r"PREFECT_API_URL=(\S+)", process.output)[1])
        pause_sweeps(prefect)
        return process, prefect

    yield cache(start)
    teardown.end_all()


@pytest.fixture
def serve(sandbox, start_serve):
    """The process, and its Prefect server with no flow run."""
    if not start_serve()[0].running:
        start_serve.cache_clear()
    process, prefect = start_serve()
    for run in prefect.runs():
        prefect.delete(f"/flow_runs/{run['id']}")
    return process, prefect


def pause_sweeps(prefect):
    prefect.post(f"/deployments/{prefect.deployment('sweep')['id']}/pause_deployment", None)
    soon(lambda: all(run["state_type"] not in ("PENDING", "RUNNING") for run in prefect.runs(flow="sweep")))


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


def test_retry_in_the_ui_finishes_a_blocked_run(page, sandbox, serve, tmp_path):
    cluster = sandbox.cluster("shop-staging")
    cluster.populate()
    retained = disk_of(cluster, "shop/ledger")
    cluster.stick("shop/web")
    process, prefect = serve
    run = prefect.ended(prefect.start("delete-cluster", target=cluster.target, options={"timeout": "30s"}))

    page.goto(f"{prefect.url.removesuffix('/api')}/v2/runs/flow-run/{run['id']}")
    expect(page.get_by_role("main")).to_contain_text("6 Task runs")
    expect(page.get_by_role("log")).to_contain_text("load-balancers: waiting (")
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("load-balancers is blocked by Service shop/web")
    page.wait_for_timeout(2000)  # The graph is a canvas, which gives no sign that it is drawn.
    page.screenshot(path=tmp_path / "blocked-run.png")

    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="report-managed-shop-staging").click()
    for row in ("volumes done", "load-balancers blocked", "nodes pending"):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    page.go_back()

    cluster.unstick("shop/web")
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
    soon(lambda: prefect.get(f"/flow_runs/{run['id']}")["state_type"] != "FAILED")
    address = page.url
    page.goto("about:blank")  # An open page keeps the browser and the server busy.
    prefect.ended(run, attempt=2)
    page.goto(address)

    expect(page.get_by_role("main").get_by_text("Completed", exact=True).first).to_be_visible()
    assert (left(cluster), cluster.record()) == ([retained], None)
    assert "Traceback" not in process.output + prefect.log(run)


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
    pause_sweeps(prefect)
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
