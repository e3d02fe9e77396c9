import signal
import time

from kube_teardown.sandbox.objects import key_of
from tests.support.seen import deleted, left, machines_untouched, writes
from tests.support.waiting import eventually


def start_blocked(cluster, teardown):
    run = teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: deleted(cluster.sandbox, "services"), timeout=120)
    return run


def leases(cluster):
    found = cluster.management.list("Lease", "kube-system")
    return [lease for lease in found if lease["metadata"]["name"].startswith("kube-teardown.managedcluster")]


def test_a_live_run_keeps_others_away_and_a_killed_one_is_waited_out(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    first = start_blocked(cluster, teardown)

    second = teardown("delete", cluster.target, "--yes")
    assert second.exit_code == 4
    assert f"(pid {first.pid}," in second.report["message"]
    swept = teardown("sweep", "--yes")
    assert (swept.exit_code, swept.reports) == (0, [])
    assert f"(pid {first.pid}," in swept.stderr

    first.kill()
    first.wait()
    (lease,) = leases(cluster)
    assert lease["spec"]["leaseDurationSeconds"] <= 15
    cluster.unstick("shop/web")
    third = teardown("delete", cluster.target, "--yes")
    assert third.exit_code == 0
    assert f"(pid {first.pid}," in third.stderr
    assert not left(cluster)
    every = (lease for plane in (cluster.management, cluster.workload) for lease in plane.list("Lease"))
    assert not [lease for lease in every if "teardown" in lease["metadata"]["name"]]


def test_a_run_that_loses_its_lease_stops_writing(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = start_blocked(cluster, teardown)
    eventually(lambda: "image-registry: done" in run.output and "volumes: done" in run.output)
    (lease,) = leases(cluster)

    run.kill(signal.SIGSTOP)
    time.sleep(lease["spec"]["leaseDurationSeconds"])  # As long as another run would wait.
    cluster.management.patch("Lease", key_of(lease), {"spec": {"holderIdentity": "another run"}})
    cluster.unstick("shop/web")
    eventually(lambda: not cluster.workload.get("Service", "shop/web"))
    before = writes(cluster.sandbox, leases=False)
    run.kill(signal.SIGCONT)

    result = run.wait()
    assert result.exit_code == 1
    assert "lost the Lease" in result.report["message"]
    assert writes(cluster.sandbox, leases=False) == before
    assert machines_untouched(cluster)
    assert leases(cluster)[0]["spec"]["holderIdentity"] == "another run"
