"""Crashes and failing requests. `make soak` runs every case; `make faults`, a few."""

import itertools
import os
import signal

import pytest

from kube_teardown.sandbox.objects import is_deleting, uid_of
from tests.support.order import assert_order
from tests.support.seen import disk_of, left, machines_untouched
from tests.support.setups import age_leases
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect

FEWEST_WRITES, MOST_WRITES = 46, 84
"""A teardown of the populated cluster makes at least the first, and fewer than the second. The cases prove both."""


def cases(everything, sample):
    return everything if os.environ.get("SOAK") else sample


def populated(sandbox, record="managed", **options):
    cluster = sandbox.cluster("ci-1", record, kubermatic_controller=record != "managed", **options)
    cluster.populate()
    return cluster, disk_of(cluster, "shop/ledger")


@pytest.mark.parametrize("write", cases(range(1, MOST_WRITES + 1), [21, FEWEST_WRITES, MOST_WRITES]))
def test_a_run_killed_at_any_write_is_finished_by_the_next(sandbox, teardown, real_teardown, record_property, write):
    cluster, retained = populated(sandbox, aws=True)
    leftovers, count = cluster.cloud.leave_leftovers(), itertools.count(1)
    faults = cluster.behind_proxy()
    command = ("delete", cluster.target, "--yes", "--delete-orphan-disks", "--ignore-not-found")

    def wrote():
        if next(count) == write:
            run.kill(signal.SIGKILL)
            eventually(lambda: not run.running)

    # The Lease's renewals come by the clock, and would make the count differ from run to run.
    faults.on_write(lambda n, method, path: (method == "PATCH" and "/leases/" in path) or wrote())
    sandbox.aws.faults.after_call.append(lambda call: call.operation.startswith(("Describe", "Get", "List")) or wrote())
    run = real_teardown.start(*command)
    killed = run.wait().exit_code == -signal.SIGKILL
    record_property("killed", killed)
    assert killed or FEWEST_WRITES < next(count) <= write
    assert not killed or write < MOST_WRITES
    faults.heal()
    age_leases(sandbox)
    sandbox.aws.faults.after_call.clear()

    assert teardown(*command).exit_code == 0

    assert (left(cluster), leftovers.alive(), cluster.record(), cluster.credentials()) == ([retained], {}, None, None)
    assert_order(cluster)


@pytest.mark.parametrize("seed", cases(range(20), [4]))
def test_a_teardown_comes_through_three_failing_requests_in_ten(sandbox, teardown, record_property, seed):
    cluster, retained = populated(sandbox, ("managed", "kubermatic-2020")[seed % 2])
    faults = cluster.behind_proxy(rate=0.3, seed=seed)

    result = teardown("delete", cluster.target, "--yes")

    record_property("requests", faults.requests)
    record_property("faults", faults.counts.total())
    assert (result.exit_code, left(cluster), cluster.record(), cluster.credentials()) == (0, [retained], None, None)
    assert faults.counts.total() > faults.requests / 10
    assert_order(cluster)


def test_a_new_cluster_that_takes_the_name_during_a_run_is_untouched(cluster, real_teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = real_teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: is_deleting(cluster.workload.get("Service", "shop/web")), 60)
    run.kill(signal.SIGSTOP)
    cluster.patch_record({"metadata": {"finalizers": None}})
    cluster.home.create()
    fresh = cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/load-balancers"]}})
    secret = uid_of(cluster.credentials())
    cluster.unstick("shop/web")

    run.kill(signal.SIGCONT)

    result = run.wait()
    assert result.exit_code == 4
    assert "replaced by another of the same name" in result.stderr
    assert (cluster.record(), uid_of(cluster.credentials())) == (fresh, secret)
    assert machines_untouched(cluster)
