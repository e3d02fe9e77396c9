"""What a run tells the Prefect server, and what it does when that server dies."""

import json
import re
import signal

import pytest
from markdown_it import MarkdownIt

from kube_teardown.flows.runtime import artifacts, markdown
from kube_teardown.report import Blocker, Report, Resource, StepReport
from kube_teardown.tables import order
from tests.support.machines import add_pod_under_budget
from tests.support.prefect_api import soon
from tests.support.relay import relayed
from tests.support.seen import deleted, left, machines_untouched
from tests.support.single_machines import under_kubermatic
from tests.support.waiting import eventually


def assert_cancelled(prefect, run, result):
    report = result.report
    assert (result.exit_code, report["outcome"], report["cause"]) == (1, "failed", "cancelled")
    assert (report["flow_run_id"], f"cancelled: {report['target']}" in result.stderr) == (run["id"], True)
    prefect.assert_cancelled(run, "load-balancers")


def test_the_server_shows_a_blocked_run_a_cancelled_one_and_the_one_that_finishes(sandbox, teardown, prefect):
    cluster = sandbox.cluster("shown")
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_load_balancer("shop/api")
    cluster.add_claim("shop/ledger", retain=True)
    command = ("delete", cluster.target, "--yes")

    process = teardown.start(*command, "--reason", "[b]TICKET-7")
    (running,) = soon(lambda: prefect.runs(cluster.target))
    soon(lambda: any("balancers: 1 of 2" in each["description"] for each in prefect.of_run("artifacts", running)))
    assert process.time_out_at("waiting (", "AccessDenied").exit_code == 3
    blocked = prefect.outcome(cluster.target)
    assert (blocked["name"], blocked["state_type"]) == ("delete managed/shown", "FAILED")
    assert "Service shop/web" in blocked["state"]["message"]
    assert re.search(r"waiting \(\d+s so far\) for Service shop/web", prefect.log(blocked))
    assert "load-balancers: remedy: " in prefect.log(blocked)
    assert "volumes: left over: PersistentVolume" in prefect.log(blocked)
    artifacts = {each["key"] or each["type"]: each for each in prefect.of_run("artifacts", blocked)}
    assert "| nodes | delete | MachineDeployment" in artifacts["plan-managed-shown"]["data"]
    assert "AccessDenied" in artifacts["report-managed-shown"]["data"]
    assert "progress" not in artifacts
    (event,) = soon(lambda: prefect.events("cluster.blocked", cluster.target))
    assert event["blockers"][0].startswith("Service shop/web")

    process = teardown.start(*command)
    eventually(lambda: "waiting (" in process.output, timeout=60)
    prefect.set_state(running := prefect.runs(cluster.target)[0], "CANCELLING", "Cancelling")
    assert_cancelled(prefect, running, process.wait(timeout=60))

    process = teardown.start(*command)
    eventually(lambda: "waiting (" in process.output, timeout=60)
    process.kill(signal.SIGINT)
    assert_cancelled(prefect, prefect.runs(cluster.target)[0], process.wait(timeout=60))
    assert machines_untouched(cluster)

    assert teardown(*command, "--step", "nodes").exit_code == 4
    keys = {each["key"] for each in prefect.of_run("artifacts", prefect.runs(cluster.target)[0])}
    assert ("attempt-managed-shown" in keys, "report-managed-shown" in keys) == (True, False)

    cluster.unstick("shop/web")
    assert teardown(*command, "--step", "load-balancers").exit_code == 0
    one = prefect.runs(cluster.target)[0]
    assert (one["name"], one["state_name"]) == ("delete managed/shown, only the step load-balancers", "StepDone")

    result = teardown(*command)
    assert result.exit_code == 0
    assert "still at work" not in result.stderr
    (event,) = soon(lambda: prefect.events("cluster.deleted", cluster.target))
    assert (event["reason"], event["teardown"]["gone"]["Service"]) == ("[b]TICKET-7", 2)
    assert [each["kind"] for each in (*event["left"], *event["kept"])] == ["PersistentVolume", "Secret"]
    (past,) = teardown("history", cluster.target, "-o", "json", env={"KUBECONFIG": "absent"}).reports
    assert (past["outcome"], past["actor"], past["reason"]) == ("deleted", result.report["actor"], "[b]TICKET-7")
    assert [run["cause"] for run in past["runs"]] == ["blocked", "cancelled", "cancelled", "refused", "", ""]
    assert (past["gone"]["Service"], past["left_over"]) == (2, 1)
    assert all(words in teardown("history", cluster.target).stdout for words in ("[b]TICKET-7", "Service shop/api"))
    assert f"Did you mean {cluster.target}" in teardown("history", f"{cluster.target}x").stdout
    untyped = teardown("history", cluster.name)
    assert (untyped.exit_code, f"Did you mean {cluster.target}" in untyped.stderr) == (2, True)
    finished = prefect.runs(cluster.target)[0]
    assert finished["state_type"] == "COMPLETED"
    expected = {
        name: set(before) for before, row in zip([(), *order.turns()], order.turns(), strict=False) for name in row
    }
    tasks = soon(lambda: len(found := prefect.of_run("task_runs", finished)) == len(expected) and found)
    names = {task["id"]: task["name"] for task in tasks}
    assert {t["name"]: {names[edge["id"]] for edge in t["task_inputs"].get("wait_for", [])} for t in tasks} == expected


@pytest.mark.slow
def test_the_report_is_true_though_the_server_dies(cluster, teardown, prefect_server):
    cluster.add_load_balancer("shop/web", stuck=True)
    other = cluster.sandbox.cluster("other", plane="neighbour")
    machine, _, node, _ = under_kubermatic(other)
    add_pod_under_budget(other, node)
    with relayed(prefect_server.api_url) as url:
        runs = [
            teardown.start(*command, "--yes", env={"PREFECT_API_URL": url})
            for command in (("delete", cluster.target), ("delete-machine", machine, "--cluster", other.target))
        ]
        eventually(lambda: deleted(cluster.sandbox, "services") and "drain:" in runs[1].output, timeout=120)
    cluster.unstick("shop/web")
    other.workload.delete("PodDisruptionBudget", "shop/db")

    for result in (run.wait(timeout=90) for run in runs):
        assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
        assert "the Prefect server stopped answering" in result.stderr
    assert not left(cluster)


def test_no_two_targets_share_an_artifacts_key():
    targets = (
        "managed/a-b",
        "managed/a.b",
        "managed/a--b",
        "context/A_b",
        "context/a-b",
        "cluster-api/a/b-c",
        "cluster-api/a-b/c",
    )
    keys = [
        artifacts.artifact_key("report", target)
        for target in (*targets, "managed/" + "a" * 250, "managed/" + "a" * 251)
    ]
    assert (len(set(keys)), keys[0]) == (len(keys), "report-managed-a-b")
    assert all(re.fullmatch(r"[-a-z0-9]{1,200}", key) for key in keys)


def test_what_a_cluster_says_stays_text_in_markdown():
    said = "![x](http://example.com/x) <img src=x> **a** | b\n# c\n```\n<script>"
    step = StepReport(
        name="volumes",
        resources=[Resource(kind="Pod", name=said, action="keep", reason=said)],
        blockers=[Blocker(kind="Pod", name=said, reason=said, remedy=said)],
        notes=[said],
    )
    report = Report(target=said, steps=[step], message=said, not_checked=[said])
    plain = Report.model_validate_json(report.model_dump_json().replace(json.dumps(said), '"word"'))

    def tags(text):
        return re.findall(r"<(?!code)\w+", MarkdownIt("commonmark").enable("table").render(text))

    for view in (markdown.of_plan, markdown.of_run):
        assert tags(view(report)) == tags(view(plain))
