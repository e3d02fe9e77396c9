"""`status` and `sweep --dry-run` on a fleet, and `status` of one cluster through its teardown."""

import json
import time

import pytest

from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from tests.scenarios.test_stuck_servers import ADMISSION, rejected, rule
from tests.support import rbac
from tests.support.direct import in_background, new_run, options_for, run_directly, running
from tests.support.records import at_credentials, deleted_by_hand
from tests.support.seen import annotate
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect
PROTECTED = {"annotations": {"kube-teardown.dev/protect": "true"}}


def add_record(sandbox, name, metadata=None, secret="well-kubeconfig", namespace="clusters", **spec):
    spec["kubeconfigSecretRef"] = {"namespace": namespace, "name": secret}
    return sandbox.management.create(new("kube-teardown.dev/v1alpha1", "ManagedCluster", name, metadata, spec=spec))


@pytest.fixture
def fleet(sandbox):
    sandbox.cluster("well", own_identity=True).patch_record({"spec": {"ttl": "7d"}})
    add_record(sandbox, "old", {"labels": {"team": "ci"}}, ttl="1s")
    add_record(sandbox, "older", ttl="1s", secret="absent")
    sandbox.cluster("guarded", own_identity=True).patch_record({"metadata": PROTECTED, "spec": {"ttl": "1s"}})
    add_record(sandbox, "lost", {"labels": {"team": "ci"}}, secret="absent")
    add_record(sandbox, "broken", ttl="0s")
    deleted_by_hand(sandbox.cluster("left", own_identity=True))
    sandbox.cluster("theirs", "kubermatic", own_identity=True)
    time.sleep(2)  # The ttl, by a clock that tells whole seconds.


def by_name(result, field):
    return {report["target"].partition("/")[2]: report[field] for report in result.reports}


def test_the_table_and_the_dry_run_tell_each_records_true_state_and_write_nothing(sandbox, fleet, teardown):
    listed = teardown("status")
    assert by_name(listed, "state") == {
        **{"well": "idle", "theirs": "idle", "old": "due", "older": "due", "guarded": "expired"},
        **{"lost": "blocked", "broken": "malformed", "left": "stalled"},
    }
    assert listed.exit_code == 0
    assert by_name(listed, "outcome") == dict.fromkeys(by_name(listed, "state"), "planned") | {"left": "in-progress"}
    for name in ("well", "guarded", "lost", "left"):
        alone = teardown("status", f"managed/{name}").report
        fields = ("state", "expires_at", "protected", "run_alive")
        assert [alone[field] for field in fields] == [by_name(listed, field)[name] for field in fields]

    head, *rows = (" ".join(line.split()) for line in teardown("status", json=False).stdout.splitlines())
    assert head == "TARGET STATE EXPIRES PROTECTED RUN DETAIL"
    assert "managed/well idle in 6d23h no -" in rows
    assert "managed/lost blocked never no - the kubeconfig Secret clusters/absent is missing" in rows
    narrow = teardown("status", json=False, env={"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "unknown"}).stdout
    assert max(map(len, narrow.splitlines())) <= 80
    assert set(by_name(teardown("status", "-l", "team=ci"), "state")) == {"old", "lost"}
    nobody = teardown("status", "-l", "team=none")
    assert (nobody.exit_code, nobody.report["cause"], nobody.report["state"]) == (0, "not-found", "unknown")
    assert teardown("status", "-l", "a b c").exit_code == 2

    preview = teardown("sweep", "--dry-run")
    assert {name for name, word in by_name(preview, "sweep").items() if word == "take"} == {"old", "older", "left"}
    why = by_name(preview, "why")
    assert ("protect" in why["guarded"], "auto=true" in why["theirs"], why["lost"]) == (True, True, "it has no ttl")
    capped = teardown("sweep", "--dry-run", "--max-clusters", "2")
    assert (preview.exit_code, capped.exit_code, set(by_name(capped, "sweep").values())) == (2, 4, {"leave"})
    assert "3 clusters are due at once" in capped.stderr
    assert {request.verb for request in sandbox.audit("teardown")} == {"get", "list"}


def test_the_table_takes_a_few_lists_and_does_without_those_that_are_denied(sandbox, teardown, tmp_path):
    for number in range(20):
        add_record(sandbox, f"ci-{number}", namespace=f"team-{number}" if number else "clusters")
    assert set(by_name(teardown("status"), "state").values()) == {"blocked"}
    asked = [request.resource for request in sandbox.audit("teardown") if request.resource]
    assert [asked.count(each) for each in ("managedclusters", "secrets", "leases")] == [1, 1, 1]

    sandbox.management.apply(new("v1", "Secret", "clusters/other"))
    for body in rbac.manifests("management-rbac.yaml", rbac.RELEASED):
        if body["metadata"].get("namespace") != "kube-system":
            sandbox.management.apply(body)
    (file := tmp_path / "confined").write_text(kubeconfig_text({"m": sandbox.management.context(rbac.IN_MANAGEMENT)}))
    confined = eventually(lambda: (result := teardown("status", "--kubeconfig", file)).exit_code == 0 and result)

    states = by_name(confined, "state")
    assert (states["ci-0"], states["ci-1"], set(by_name(confined, "run_alive").values())) == ("blocked", "idle", {None})
    assert "not allowed to list secrets in team-1" in json.dumps(by_name(confined, "not_checked")["ci-1"])


def test_a_cluster_that_does_not_answer_keeps_its_row(sandbox, teardown, closed_port):
    dead = deleted_by_hand(sandbox.cluster("dead"))
    kubeconfig = {"kubeconfig": dead.workload.kubeconfig(url=closed_port)}
    sandbox.management.apply(new("v1", "Secret", dead.home.kubeconfig_key, stringData=kubeconfig))
    held = at_credentials(sandbox.cluster("held", own_identity=True))
    annotate(sandbox.management, "ManagedCluster", held.name, protect="true")

    result = teardown("status", "--look-for", "2s")

    assert (result.exit_code, by_name(result, "state")) == (0, {"dead": "blocked", "held": "blocked"})
    assert closed_port.removeprefix("https://") in by_name(result, "detail")["dead"]


def test_status_follows_a_teardown_to_the_emptied_cluster(sandbox, teardown):
    cluster = sandbox.cluster("a1b2", "context")
    cluster.add_node("worker")
    cluster.add_load_balancer("shop/web", stuck=True)
    assert teardown("status", cluster.target).report["state"] == "idle"

    with running(cluster) as run:
        run.until_done("volumes")
        run.blocker("AccessDenied")
        during = eventually(lambda: (result := teardown("status", cluster.target)).blockers and result)
    states = [during.step(name)["state"] for name in ("preflight", "fence", "load-balancers", "volumes", "nodes")]
    assert states == ["done", "done", "blocked", "done", "pending"]
    assert (during.report["state"], during.report["run_alive"], "pid" in during.report["run"]) == (
        "blocked",
        True,
        True,
    )

    cluster.unstick("shop/web")
    eventually(lambda: not cluster.workload.get("Service", "shop/web"))
    between = teardown("status", cluster.target).report
    assert (between["outcome"], between["state"], between["run_alive"]) == ("in-progress", "stalled", False)
    assert between["detail"] == "at load-balancers"

    assert run_directly(cluster).outcome == "deleted"
    after = teardown("status", cluster.target)
    assert (after.report["outcome"], after.report["state"], after.step("fence")["state"]) == (
        "deleted",
        "emptied",
        "done",
    )
    assert teardown("release", cluster.target, "--yes").exit_code == 0
    assert teardown("status", cluster.target).report["state"] == "idle"


def test_status_names_a_webhook_that_only_a_write_shows_to_be_dead(sandbox, cluster, teardown, closed_port):
    cluster.add_load_balancer("shop/web")
    hook = {"name": "check.example.com", "clientConfig": {"url": closed_port}, "rules": [rule("DELETE")]}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}

    def die_after_the_fence(steps):
        if steps == ["fence"]:
            cluster.workload.create(new(ADMISSION, "ValidatingWebhookConfiguration", "gatekeeper", webhooks=[hook]))
            eventually(lambda: rejected(cluster, "DELETE"))

    with in_background(new_run(cluster.target, options_for(sandbox)), die_after_the_fence) as run:
        run.time_out_at("check.example.com")
    listed = teardown("status").report
    assert (listed["state"], "check.example.com" in listed["detail"]) == ("blocked", True)

    cluster.workload.delete("ValidatingWebhookConfiguration", "gatekeeper")
    listed = teardown("status").report
    assert (listed["state"], listed["detail"]) == ("stalled", "at load-balancers; an earlier run gave up there")
