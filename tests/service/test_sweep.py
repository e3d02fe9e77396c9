import sys
import time
from datetime import datetime, timedelta

from kube_teardown.flows.calling.fleet import Fleet
from kube_teardown.options import Options
from kube_teardown.sandbox.objects import finalizers_of
from kube_teardown.tables import order
from kube_teardown.targets import lookup
from kube_teardown.targets.sweep import Sweep
from tests.support.direct import options_for
from tests.support.records import FINALIZERS, at_credentials, deleted_by_hand, expired, has_begun, is_alive
from tests.support.seen import annotate, writes
from tests.support.waiting import eventually

AUTO = {"metadata": {"labels": {"kube-teardown.dev/auto": "true"}}}


def outcomes(result):
    return {report["target"]: report["outcome"] for report in result.reports}


def test_a_sweep_takes_what_is_due_and_nothing_else(sandbox, teardown):
    old, protected = expired(sandbox.cluster("old")), expired(sandbox.cluster("protected", own_identity=True))
    annotate(sandbox.management, "ManagedCluster", "protected", protect="true")
    young, malformed = sandbox.cluster("young"), sandbox.cluster("malformed")
    young.patch_record({"spec": {"ttl": "8h"}})
    malformed.patch_record({"spec": {"ttl": "0s"}})
    ours, theirs = (sandbox.cluster(name, "kubermatic", own_identity=True) for name in ("ours", "theirs"))
    ours.patch_record(AUTO)
    ours.delete_record()
    theirs.delete_record()
    untouched = theirs.record()

    assert teardown("sweep").exit_code == 4
    assert not writes(sandbox)

    time.sleep(1)  # The ttl.
    capped = teardown("sweep", "--yes", "--max-clusters", "1")
    assert capped.exit_code == 4
    assert "2 clusters are due at once, and --max-clusters is 1" in capped.stderr
    assert outcomes(capped) == {old.target: "refused", ours.target: "refused", malformed.target: "failed"}
    assert is_alive(old)
    assert not has_begun(ours)

    result = teardown("sweep", "--yes", "--max-clusters", "2")
    assert result.exit_code == 2
    assert outcomes(result) == {old.target: "deleted", ours.target: "deleted", malformed.target: "failed"}
    assert (old.record(), ours.record(), theirs.record()) == (None, None, untouched)
    assert all(map(is_alive, (protected, young, malformed)))
    assert finalizers_of(young.record()) == FINALIZERS


def test_deleting_our_crd_tears_nothing_down(sandbox, teardown):
    cluster = deleted_by_hand(sandbox.cluster())
    sandbox.management.delete("CustomResourceDefinition", "managedclusters.kube-teardown.dev")

    result = teardown("sweep", "--yes")

    assert result.exit_code == 4
    assert "is being deleted, and every record with it" in result.stderr
    assert not writes(sandbox)
    assert cluster.credentials()


def test_a_blocked_cluster_holds_up_no_other_of_a_fleet(sandbox, teardown):
    stuck, *others, unlabelled = (sandbox.cluster(name, own_identity=True) for name in ("a", "b", "c", "d"))
    for cluster in (stuck, *others):
        cluster.patch_record({"metadata": {"labels": {"team": "ci"}}})
    at_credentials(stuck)

    run = teardown.start("delete", "--selector", "team=ci", "--yes")
    eventually(lambda: all(f"{cluster.target} verify: done" in run.output for cluster in others), 90)
    result = run.time_out_at("example.com/hold")

    assert result.exit_code == 3
    assert outcomes(result) == {stuck.target: "blocked"} | {cluster.target: "deleted" for cluster in others}
    assert not any(cluster.record() for cluster in others)
    assert is_alive(unlabelled)

    stuck.patch_record({"metadata": {"finalizers": FINALIZERS[-1:]}})
    named = teardown("delete", "managed/absent", stuck.target, "--yes")
    assert (named.exit_code, outcomes(named)) == (2, {"managed/absent": "failed", stuck.target: "deleted"}), named


def test_a_cluster_whose_turn_never_came_still_lists_its_steps():
    (fleet := Fleet()).stop("interrupted")

    (report,) = fleet.delete({"managed/a": Options()})

    assert (report.exit_code, report.message) == (1, "interrupted")
    assert [step.name for step in report.steps] == [name for row in order.turns() for name in row]


def test_a_ttl_goes_by_the_servers_clock(sandbox, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, tz=None):
            return super().now(tz) + timedelta(hours=9)

    sandbox.cluster().patch_record({"spec": {"ttl": "8h"}})
    for name, module in list(sys.modules.items()):
        if name.startswith("kube_teardown") and getattr(module, "datetime", None) is datetime:
            monkeypatch.setattr(module, "datetime", Ahead)

    assert Sweep(lookup.connect(options_for(sandbox)), 10, print).due == []
