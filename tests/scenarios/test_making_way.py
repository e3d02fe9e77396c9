"""A person's run beside one that nobody attends."""

from contextlib import contextmanager

import pytest

from tests.support.direct import in_background, new_run, options_for, run_directly, running
from tests.support.records import deleted_by_hand
from tests.support.seen import left


@contextmanager
def swept(cluster, **chosen):
    """A sweep's run, which gives up its Leases when it ends."""
    run = new_run(cluster.target, options_for(cluster.sandbox, **chosen))
    run.ctx.unattended = "sweep"
    with in_background(run) as started:
        started._future.add_done_callback(lambda _: run.close())
        yield started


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


@pytest.mark.without_prefect
def test_release_stops_the_run_that_a_mistaken_deletion_started(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    with swept(deleted_by_hand(cluster)) as sweeps:
        sweeps.blocker("load-balancer-cleanup")

        assert teardown("release", cluster.target, "--yes").exit_code == 0
        assert sweeps.wait().cause == "yielded"
    assert cluster.machines()
    assert not our_leases(cluster)
