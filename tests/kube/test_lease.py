import math
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from kube_teardown.errors import BlockedError, RefusedError, StoppedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CONFIG_MAPS
from kube_teardown.kube.lease import OFFER, REQUEST, Lease, holder
from kube_teardown.run_context import Clock, RunContext, Waits
from kube_teardown.sandbox.objects import key_of, new
from tests.support.seen import deleted, left, machines_untouched
from tests.support.waiting import eventually

KEY = "kube-system/kube-teardown.test"
LONG_AGO = "2020-01-01T00:00:00.000000Z"


class JumpingClock(Clock):
    ahead = 0

    def now(self):
        return super().now() + self.ahead


@pytest.fixture
def faults(sandbox):
    return sandbox.cluster(record="context").behind_proxy()


@pytest.fixture
def connect(sandbox, faults):
    """Makes a run's Api and its Lease."""
    made = []

    def make(purpose="a run", timeout=math.inf, unattended="", **waits):
        ctx = RunContext(timeout, waits=Waits(**{"lease": 3, "stopped_call": 10} | waits), clock=JumpingClock())
        ctx.unattended = unattended
        api = Api(kubeconfig.from_files(str(sandbox.kubeconfig), "workload"), ctx)
        made.append(Lease(api, "kube-teardown.test", purpose))
        return api, made[-1]

    yield make
    for lease in made:
        lease.abandon()


def spec(sandbox):
    return sandbox.workload.get("Lease", KEY)["spec"]


def asker(sandbox):
    return sandbox.workload.get("Lease", KEY)["metadata"].get("annotations", {}).get(REQUEST)


def leave_behind(sandbox, seconds):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    theirs = {"holderIdentity": "a dead run", "leaseDurationSeconds": seconds, "renewTime": now}
    sandbox.workload.create(new("coordination.k8s.io/v1", "Lease", KEY, spec=theirs))


def test_a_lease_is_renewed_keeps_others_away_and_is_released(sandbox, connect):
    _, first = connect("the first")
    first.acquire(print)
    assert spec(sandbox)["leaseDurationSeconds"] == 3

    with pytest.raises(RefusedError, match=r"the first on .* stop the first run") as refusal:
        connect(lease=30)[1].acquire(print)
    assert refusal.value.cause == "lease-held"
    assert not asker(sandbox)
    first.release()
    assert not sandbox.workload.get("Lease", KEY)


def test_a_dead_holders_lease_is_waited_out_for_as_long_as_it_states(sandbox, connect):
    leave_behind(sandbox, 600)
    assert holder(connect(lease=0.001)[0], "kube-teardown.test") == "a dead run"
    (api, lease), said = connect("the next"), []

    with ThreadPoolExecutor() as pool:
        acquiring = pool.submit(lease.acquire, said.append)
        eventually(lambda: said)
        eventually(lambda: setattr(api.ctx.clock, "ahead", api.ctx.clock.ahead + 10) or acquiring.done())
        acquiring.result()
    assert api.ctx.clock.ahead > 500
    assert spec(sandbox)["holderIdentity"].startswith("the next")


def test_the_wait_for_anothers_lease_ends_with_the_run(sandbox, connect):
    leave_behind(sandbox, 600)
    api, lease = connect(timeout=60)
    with pytest.raises(StoppedError):
        lease.acquire(lambda _: api.ctx.stop("cancelled"))
    api, lease = connect(timeout=60)
    with pytest.raises(BlockedError, match=r"the time-out ended the wait for Lease .* which a dead run holds"):
        lease.acquire(lambda _: setattr(api.ctx.clock, "ahead", 63))
    assert spec(sandbox)["holderIdentity"] == "a dead run"


def test_a_run_that_was_paused_for_as_long_as_its_lease_lasts_writes_nothing_once_another_has_it(sandbox, connect):
    api, lease = connect(lease=6)
    lease.acquire(print)
    sandbox.workload.patch("Lease", KEY, {"spec": {"holderIdentity": "another run"}})
    api.ctx.clock.ahead = 6

    with pytest.raises(StoppedError, match="lost the Lease"):
        api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}})
    lease.release()
    assert not sandbox.workload.get("ConfigMap", "default/a")
    assert spec(sandbox)["holderIdentity"] == "another run"


def test_a_lease_is_renewed_and_released_after_its_run_has_ended(sandbox, connect):
    api, lease = connect(timeout=60)
    lease.acquire(print)
    api.ctx.clock.ahead = 1000
    api.ctx.stop("cancelled")

    before = spec(sandbox)
    eventually(lambda: spec(sandbox) != before)
    lease.release()
    assert not sandbox.workload.get("Lease", KEY)


@pytest.mark.parametrize("is_known", [False, True])
def test_a_server_that_hangs_is_asked_to_release_at_most_once(sandbox, connect, faults, is_known):
    api, first = connect(lease=600, stopped_call=0.5)
    second = Lease(api, "kube-teardown.beside", "", first)
    for lease in (first, second):
        lease.acquire(print)
    faults.stall_seconds = 600
    faults.script("timeout", times=math.inf)
    if is_known:
        api.ctx.silent.add(api.transport.party)

    for lease in (second, first):
        lease.release()

    eventually(lambda: faults.counts["timeout"] == (0 if is_known else 1))
    assert sandbox.workload.get("Lease", KEY)


def test_an_unattended_run_hands_its_lease_to_one_of_two_persons_and_to_no_other_sweep(sandbox, connect):
    api, sweeps = connect("the sweep", unattended="sweep")
    sweeps.acquire(print)
    with pytest.raises(RefusedError, match="left to that run"):
        connect(unattended="event")[1].acquire(print)
    assert not asker(sandbox)

    with ThreadPoolExecutor() as pool:
        asking = {name: pool.submit(connect(name)[1].acquire, print) for name in ("Ann", "Bob")}
        eventually(lambda: api.ctx.is_stopped)
        first = asker(sandbox)[:3]
        assert (api.ctx.why_stopped.cause, spec(sandbox)["holderIdentity"][:9]) == ("yielded", "the sweep")
        assert not any(each.done() for each in asking.values())
        sweeps.release()

        assert spec(sandbox)["holderIdentity"].startswith(first)
        asking.pop(first).result()
        with pytest.raises(RefusedError, match=f"{first} on"):
            asking.popitem()[1].result()


def test_an_older_release_that_took_over_a_sweeps_lease_is_not_asked(sandbox, connect):
    connect("an older release")[1].acquire(print)
    sandbox.workload.patch("Lease", KEY, {"metadata": {"annotations": {OFFER: "a dead sweep"}}})

    with pytest.raises(RefusedError, match="an older release on"):
        connect()[1].acquire(print)
    assert not asker(sandbox)


def test_a_request_is_taken_back_and_that_of_a_dead_run_holds_nobody_up(sandbox, connect):
    _, sweeps = connect(unattended="sweep", lease=600)
    sweeps.acquire(print)
    api, persons = connect()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(persons.acquire, print)
        eventually(lambda: asker(sandbox))
        api.ctx.stop("interrupted")
        assert isinstance(asking.exception(), StoppedError)
    persons.release()
    assert not asker(sandbox)
    sweeps.release()

    _, sweeps = connect(unattended="sweep", lease=1)
    sweeps.acquire(print)
    sandbox.workload.patch("Lease", KEY, {"metadata": {"annotations": {REQUEST: "a dead run"}}})
    sweeps.release()
    assert spec(sandbox)["holderIdentity"] == "a dead run"
    connect("the next sweep", unattended="sweep", lease=1)[1].acquire(print)
    assert spec(sandbox)["holderIdentity"].startswith("the next sweep")


def test_a_run_that_is_asked_and_does_not_stop_is_named(sandbox, connect):
    connect("the sweep", unattended="sweep", lease=1)[1].acquire(print)
    api, persons = connect(lease=6)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(persons.acquire, print)
        while not futures.wait([asking], 0.1).done:
            before = spec(sandbox)
            eventually(lambda before=before: spec(sandbox) != before)
            api.ctx.clock.ahead += 2
    assert "has not made way when asked" in str(asking.exception())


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
    cluster.management.patch("Lease", key_of(lease), {"spec": {"renewTime": LONG_AGO}})  # Shortens the wait.
    cluster.unstick("shop/web")
    third = teardown("delete", cluster.target, "--yes")
    assert third.exit_code == 0
    assert f"(pid {first.pid}," in third.stderr
    assert not left(cluster)
    every = (lease for plane in (cluster.management, cluster.workload) for lease in plane.list("Lease"))
    assert not [lease for lease in every if "teardown" in lease["metadata"]["name"]]


@pytest.mark.without_prefect
def test_a_run_that_loses_its_lease_ends(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    run = start_blocked(cluster, teardown)
    (lease,) = leases(cluster)

    cluster.management.patch("Lease", key_of(lease), {"spec": {"holderIdentity": "another run"}})

    result = run.wait()
    assert result.exit_code == 1
    assert "lost the Lease" in result.report["message"]
    assert result.report["cause"] == "lease-lost"
    assert machines_untouched(cluster)
    assert leases(cluster)[0]["spec"]["holderIdentity"] == "another run"
