"""A teardown that the release began and left blocked is finished today, and its choice to keep holds."""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime

from kube_teardown.sandbox.objects import is_deleting, new
from tests.release import furnishing, replaying
from tests.release.furnishing import CLAIM, SERVICE
from tests.support.direct import run_directly
from tests.support.order import assert_order
from tests.support.seen import left, stays, writes


def begun_by_the_release(sandbox, name):
    """The cluster, with the cause of the block fixed; the fixture; and the cluster's ids."""
    cluster = replaying.cluster_for(sandbox, name)
    furnishing.furnish(cluster)
    ids = furnishing.ids_of(cluster)
    state = replaying.restore_all(cluster, name)
    replaying.unblock(cluster)
    return cluster, state, ids


def leases_taken(sandbox):
    return {request.name for request in writes(sandbox) if request.resource == "leases"}


def assert_the_volume_is_kept(cluster):
    assert stays(cluster.workload, "PersistentVolumeClaim", CLAIM)
    volume = furnishing.volume_of(cluster)
    assert (is_deleting(volume), volume["spec"]["persistentVolumeReclaimPolicy"]) == (False, "Retain")
    assert left(cluster, "disk") == [volume["spec"]["csi"]["volumeHandle"]]
    assert (cluster.workload.get("Service", SERVICE), left(cluster, "load-balancer")) == (None, [])
    assert_order(cluster, kept=["volumes"])


def test_volumes_that_it_kept_stay(sandbox):
    cluster, state, ids = begun_by_the_release(sandbox, "managed-keeping-volumes")

    report = run_directly(cluster, delete_orphan_disks=True)

    assert (report.outcome, report.message) == ("deleted", "")
    assert (cluster.record(), cluster.credentials(), left(cluster)) == (None, None, [ids["disk"]])
    assert_the_volume_is_kept(cluster)
    assert state["read_as"]["lease"] in leases_taken(sandbox)


def test_load_balancers_that_it_kept_stay(sandbox):
    cluster, state, ids = begun_by_the_release(sandbox, "kubermatic-2020-keeping-load-balancers")

    report = run_directly(cluster)

    assert (report.outcome, report.message) == ("deleted", "")
    assert (cluster.record(), cluster.credentials(), left(cluster)) == (None, None, [ids["load-balancer"]])
    assert stays(cluster.workload, "Service", SERVICE)
    assert_order(cluster, kept=["load-balancers"])
    assert state["read_as"]["lease"] in leases_taken(sandbox)


def test_the_command_finishes_a_context_and_keeps_its_volumes(sandbox, teardown):
    cluster, state, _ = begun_by_the_release(sandbox, "context-keeping-volumes")

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, result.report["outcome"], cluster.record()) == (0, "deleted", None)
    assert_the_volume_is_kept(cluster)
    assert state["read_as"]["lease"] in leases_taken(sandbox)


def test_at_cloud_the_disk_that_it_doomed_goes_and_the_one_that_it_kept_stays(sandbox):
    cluster = replaying.cluster_for(sandbox, "managed-at-cloud")
    disks = {name: cluster.cloud.create("disk", name) for name in ("doomed-disk", "kept-disk")}
    replaying.restore_record(cluster, "managed-at-cloud", disks)

    report = run_directly(cluster)

    assert (report.outcome, report.message, left(cluster)) == ("deleted", "", [disks["kept-disk"]])


def test_a_run_of_the_release_that_is_still_at_work_keeps_a_new_run_away(sandbox):
    cluster = replaying.cluster_for(sandbox, "cluster-api-at-nodes")
    lease = replaying.restore_record(cluster, "cluster-api-at-nodes")["read_as"]["lease"]

    def renew():
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": "an older run", "leaseDurationSeconds": 12, "renewTime": now}
        cluster.management.apply(new("coordination.k8s.io/v1", "Lease", f"kube-system/{lease}", spec=spec))

    renew()
    with ThreadPoolExecutor(1) as background:
        run = background.submit(run_directly, cluster)
        while wait([run], timeout=0.2).not_done:
            renew()

    assert (run.result().exit_code, writes(sandbox, leases=False)) == (4, [])
    assert "an older run" in run.result().message
