"""Who asked for a run and why, and the fixed word for each way in which it ends."""

import pytest

from tests.support import eks
from tests.support.direct import new_run, options_for, run_directly, running
from tests.support.records import expired
from tests.support.seen import annotate

pytestmark = pytest.mark.without_prefect


def test_a_report_says_who_asked_and_why_even_if_the_run_is_refused(cluster, teardown):
    reason = "TICKET-7: [b]done[/b] with it"
    annotate(cluster.sandbox.management, "ManagedCluster", cluster.name, protect="true")

    report = teardown("delete", cluster.target, "--yes", "--reason", reason).report

    assert (report["cause"], report["reason"], report["via"]) == ("protected", reason, "direct")
    assert "teardown" in report["actor"] == report["ran_as"]
    assert report["started_at"] < report["ended_at"]
    absent = teardown("delete", "managed/absent", "--yes", "--reason", reason).report
    assert (absent["cause"], absent["reason"], bool(absent["ended_at"])) == ("not-found", reason, True)
    long = teardown("delete", cluster.target, "--yes", "--reason", "x" * 401)
    assert (long.exit_code, "at most 400" in long.stderr) == (2, True)


@pytest.mark.parametrize(("via", "actor"), [("sweep", "ttl"), ("deployment", ""), ("event", "")])
def test_a_workers_identity_is_never_taken_for_the_askers(cluster, via, actor):
    with new_run(expired(cluster).target, options_for(cluster.sandbox)) as run:
        run.report.via = via
        run.perform("preflight")
        run.ctx.stop("no further")
        report = run.conclude()

    assert (report.actor, report.cause) == (actor, "cancelled")
    assert "teardown" in report.ran_as


def test_a_server_that_does_not_say_who_we_are_stops_nothing_and_exit_5_has_a_cause(cluster):
    cluster.add_claim("shop/ledger", retain=True)
    faults = cluster.behind_proxy()
    faults.script(403, "POST", "selfsubjectreviews", times=9)
    report = run_directly(cluster, strict=True)

    assert (report.outcome, report.exit_code, report.cause, report.actor) == ("deleted", 5, "left-over", "")


def test_with_no_cluster_the_asker_is_the_clouds_identity(sandbox):
    neighbour = eks.eks_cluster(sandbox)
    neighbour.cloud.network.disk({"kubernetes.io/cluster/other": "owned", "ebs.csi.aws.com/cluster": "true"})

    report = eks.run(neighbour, f"aws/{neighbour.cloud.region}/other", delete_orphan_disks=True)

    assert (report.outcome, report.actor[:8]) == ("deleted", "arn:aws:")
    assert (report.teardown.actor, report.teardown.gone) == (report.actor, {"Volume": 1})


def test_a_step_that_anothers_refusal_stops_was_not_cancelled(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data", stuck=True)
    with running(cluster) as run:
        run.blocker("AccessDenied")
        annotate(cluster.sandbox.management, "ManagedCluster", cluster.name, protect="true")
        report = run.wait()

    assert {report.cause, report.step("load-balancers").cause, report.step("volumes").cause} == {"protected"}
