"""A run that nobody attends makes way for a person's, and does not sit on what is known to be blocked."""

from concurrent import futures
from contextlib import contextmanager
from dataclasses import replace

import pytest

from kube_teardown.sandbox.objects import key_of, new
from tests.support.direct import WAITS, blocked_at, in_background, new_run, options_for, run_directly, running
from tests.support.records import at_credentials, deleted_by_hand, has_begun
from tests.support.seen import annotate, left
from tests.support.waiting import eventually

HASTY = replace(WAITS, known_block=0.1)


@contextmanager
def swept(cluster, waits=WAITS, **chosen):
    """A sweep's run, which gives up its Leases when it ends."""
    run = new_run(cluster.target, options_for(cluster.sandbox, **chosen), waits=waits)
    run.ctx.unattended, run.ctx.name = "sweep", "a sweep"
    with in_background(run) as started:
        started._future.add_done_callback(lambda _: run.close())
        yield started
    eventually(lambda: not any(" a sweep " in f" {lease['spec']['holderIdentity']}" for lease in our_leases(cluster)))


def our_leases(cluster):
    every = (lease for plane in (cluster.management, cluster.workload) for lease in plane.list("Lease"))
    return [lease for lease in every if "teardown" in lease["metadata"]["name"]]


def test_a_sweeps_run_makes_way_for_a_person_but_not_for_one_who_is_refused(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    with swept(deleted_by_hand(cluster)) as sweeps:
        sweeps.blocker("load-balancer-cleanup")

        assert run_directly(cluster, step="nodes").outcome == "refused"
        assert not any("asked-by" in str(lease) for lease in our_leases(cluster))
        assert not sweeps.ctx.is_stopped

        with running(cluster) as persons:
            assert sweeps.wait().cause == "yielded"
            persons.blocker("load-balancer-cleanup")
            second = run_directly(cluster)
            assert (second.exit_code, second.cause) == (4, "lease-held")
            cluster.unstick("shop/web")
            assert persons.wait().outcome == "deleted"
    assert (left(cluster), our_leases(cluster)) == ([], [])


def test_it_makes_way_for_a_person_who_comes_by_another_record(sandbox, cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    with swept(deleted_by_hand(cluster)) as sweeps:
        sweeps.blocker("load-balancer-cleanup")

        with in_background(new_run("context/workload", options_for(sandbox))) as persons:
            assert sweeps.wait().cause == "yielded"
            cluster.unstick("shop/web")
            assert persons.wait().outcome == "deleted"
    assert not our_leases(cluster)


def test_the_guards_are_passed_again_once_the_lease_is_free(sandbox, cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = new_run(cluster.target, options_for(sandbox))
    run.ctx.unattended = "event"
    with in_background(run) as events:
        events.blocker("load-balancer-cleanup")
        with running(cluster, keep_volumes=True) as persons:
            assert events.wait().cause == "yielded"
            annotate(sandbox.workload, "Namespace", "kube-system", protect="true")
            run.close()

            assert persons.wait().outcome == "refused"
    assert "kube-teardown.dev/kept-steps" not in cluster.record()["metadata"]["annotations"]


@pytest.mark.without_prefect
def test_release_stops_the_run_that_a_mistaken_deletion_started(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    with swept(deleted_by_hand(cluster)) as sweeps:
        sweeps.blocker("load-balancer-cleanup")

        assert teardown("release", cluster.target, "--yes").exit_code == 0
        assert sweeps.wait().cause == "yielded"
    assert cluster.machines()
    assert not our_leases(cluster)


def waits_on(run, words):
    """Whether the run is still there after it has asked twice why something is not gone."""
    run.blocker(words)
    return not futures.wait([run._future], 3 * WAITS.before_diagnosis).done


def test_a_sweep_gives_up_early_only_where_an_earlier_run_did_and_nothing_has_moved(cluster):
    for name in ("shop/web", "shop/api"):
        cluster.add_load_balancer(name, stuck=True)
    with swept(deleted_by_hand(cluster), HASTY) as first:
        assert waits_on(first, "AccessDenied")
        assert first.time_out_if_stuck().outcome == "blocked"

    with swept(cluster, HASTY) as second:
        report = second.wait()
        assert (report.exit_code, second.ctx.is_late) == (3, False)
    assert "nothing has moved" in report.step("load-balancers").notes[-1]
    assert all(blocker.remedy for blocker in report.step("load-balancers").blockers)
    with running(cluster, HASTY) as persons:
        assert waits_on(persons, "AccessDenied")

    cluster.unstick("shop/api")
    eventually(lambda: not cluster.workload.get("Service", "shop/api"))
    with swept(cluster, HASTY) as third:
        assert waits_on(third, "AccessDenied")
        third.time_out_if_stuck()
    assert len(cluster.record()["metadata"]["annotations"]["kube-teardown.dev/blocked"].splitlines()) == 1

    cluster.unstick("shop/web")
    with swept(cluster) as last:
        assert last.wait().outcome == "deleted"


def blocked_long_ago(cluster):
    mark = cluster.record()["metadata"]["annotations"]["kube-teardown.dev/blocked"].rpartition(":")[0]
    annotate(cluster.management, "ManagedCluster", cluster.name, blocked=f"{mark}:1")


def test_what_shows_no_fault_gets_one_whole_time_out_over_all_runs(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    blocked_at(cluster, "AccessDenied")
    for event in cluster.workload.list("Event", "shop"):
        cluster.workload.delete("Event", key_of(event))

    with swept(cluster, HASTY) as slow:
        assert waits_on(slow, "load-balancer-cleanup")

    blocked_long_ago(cluster)
    with swept(cluster, HASTY) as later:
        assert (later.wait().exit_code, later.ctx.is_late) == (3, False)


def test_a_sweep_sits_out_a_wait_that_ends_by_itself(cluster):
    """Each run counts --confirm-timeout from its own start, so sweeps that all gave up sooner would never finish."""
    cluster.add_load_balancer("shop/web", finalizer=False, stuck=True)
    for _ in range(2):  # The second no longer knows the Service's name, like all later ones.
        blocked_at(cluster, "DeletedLoadBalancer event is awaited")
    blocked_long_ago(cluster)

    with swept(cluster, HASTY, confirm_timeout="2s") as later:
        assert later.wait().outcome == "deleted"


def test_a_finalizer_of_nobody_known_is_a_fault(sandbox):
    cluster = at_credentials(sandbox.cluster())
    blocked_at(cluster, "example.com/hold")

    with swept(cluster, HASTY) as run:
        assert (run.wait().exit_code, run.ctx.is_late) == (3, False)


def test_a_sweep_does_not_sit_in_preflight_on_an_api_that_is_down(sandbox, cluster):
    backend = {"namespace": "default", "name": "absent"}
    spec = {"group": "gateway.networking.k8s.io", "version": "v1beta9", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": backend, "insecureSkipTLSVerify": True}
    name = "v1beta9.gateway.networking.k8s.io"
    sandbox.workload.unserve("Gateway")
    sandbox.workload.create(new("apiregistration.k8s.io/v1", "APIService", name, spec=spec))
    eventually(lambda: "v1beta9" in str(sandbox.workload.request("GET", "/apis")))

    with swept(deleted_by_hand(cluster), HASTY) as run:
        assert (run.wait().exit_code, run.ctx.is_late) == (3, False)
    assert not has_begun(cluster)
