"""One account of a teardown, however many runs it took."""

import pytest

from kube_teardown.flows.runtime import markdown
from kube_teardown.targets import notes
from tests.support.direct import blocked_at, new_run, options_for, perform_all, run_directly, running
from tests.support.records import deleted_by_hand
from tests.support.seen import annotate, disk_of, left
from tests.support.setups import deny

pytestmark = pytest.mark.without_prefect


def test_the_last_run_gives_the_whole_account(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", aws=True)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/api")
    cluster.add_load_balancer("shop/web", stuck=True)
    for claim in ("shop/data", "shop/precious"):
        cluster.add_claim(claim)
    annotate(cluster.workload, "PersistentVolumeClaim", "shop/precious", keep="true")
    disk = disk_of(cluster, "shop/precious")
    with running(cluster, reason="TICKET-7") as run:
        run.until_done("volumes")
        first = run.time_out_at("AccessDenied")
    cluster.unstick("shop/web")

    one = run_directly(cluster, step="load-balancers", reason="mended")
    assert [one.step(name).word for name in ("fence", "volumes", "load-balancers", "nodes")] == [
        *("done earlier", "done earlier", "done", "pending")
    ]
    assert one.message.startswith("only the step load-balancers was run; still to do: credentials-requests, nodes")
    assert (one.reason, one.teardown.reason) == ("mended", "TICKET-7")
    for step in ("credentials-requests", "nodes", "cloud"):
        run_directly(cluster, step=step)

    with new_run(cluster.target, options_for(sandbox)) as run:
        run.report.via = "sweep"
        last = perform_all(run)

    account = last.teardown
    assert (last.outcome, last.actor, last.reason) == ("deleted", first.actor, "TICKET-7")
    assert (account.uid, account.started_at, account.via) == (first.teardown.uid, first.started_at, "direct")
    assert (account.gone["Service"], account.gone["PersistentVolumeClaim"]) == (2, 1)
    assert {"Service shop/api", "Service shop/web", "PersistentVolumeClaim shop/data"} <= set(map(str, account.went))
    kept = {str(each): each for each in account.kept}
    assert "kube-teardown.dev/keep" in kept["PersistentVolumeClaim shop/precious"].reason
    assert (kept[f"Volume {disk}"].earlier, left(cluster)) == (True, [disk])
    assert "kubeconfig" in kept["Secret clusters/ci-1-kubeconfig"].reason
    page = markdown.of_run(last)
    assert all(words in page for words in ("TICKET-7", "shop/precious", "| volumes | done earlier |", "shop/api"))


@pytest.mark.parametrize("meanwhile", [False, True], ids=["between runs", "during a run"])
def test_what_a_step_stops_waiting_for_has_not_gone(cluster, meanwhile):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    deny(cluster.workload, "Service", "shop/web", "no service")
    deny(cluster.workload, "PersistentVolumeClaim", "shop/data", "no claim")

    with running(cluster, defer_vetoes=True) as run:
        run.blocker("no service")
        run.blocker("no claim")
        if not meanwhile:
            run.time_out_if_stuck()
        annotate(cluster.workload, "PersistentVolumeClaim", "shop/data", keep="true")
        cluster.workload.patch("Service", "shop/web", {"spec": {"type": "ClusterIP"}})
        if meanwhile:
            run.until_done("volumes")
    account = run_directly(cluster).teardown

    assert "Pod" not in account.gone
    assert cluster.workload.get("Service", "shop/web")
    assert not {"Pod shop/data", "Service shop/web"} & set(map(str, account.went))


def test_a_choice_to_keep_that_comes_after_a_cancelled_run_is_too_late(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    deleted_by_hand(cluster)
    with running(cluster) as run:
        run.until_done("volumes")
    cluster.unstick("shop/web")

    result = teardown("delete", cluster.target, "--yes", "--keep-volumes", json=False)

    assert "too late" in result.stdout
    assert "all are kept" not in result.stdout
    assert "by whoever deleted its record" in result.stdout
    assert "by an earlier run: 3 gone" in result.stdout
    assert "1 PersistentVolumeClaim" in result.stdout


def test_what_does_not_fit_into_the_record_is_counted_and_a_copied_note_is_not_believed(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    for number in range(24):
        cluster.add_claim(f"shop/{'long-' * 10}{number}", pod=False, wait=False)
    cluster.settle()
    annotate(cluster.sandbox.management, "ManagedCluster", cluster.name, account='{"actor":"another"}')

    first = blocked_at(cluster, "AccessDenied", keep_volumes=True, reason="\N{ROCKET}" * 400)
    assert len(cluster.record()["metadata"]["annotations"][notes.ACCOUNT.key].encode()) <= notes.ACCOUNT.limit
    second = blocked_at(cluster, "AccessDenied").teardown

    assert (second.actor, second.reason) == (first.actor, first.reason)
    assert 0 < len(second.kept) < len(second.kept) + second.more_kept == len(first.teardown.kept)
