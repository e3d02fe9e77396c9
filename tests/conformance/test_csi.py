"""The CSI provisioner, judged by the disks that its driver still has."""

from functools import partial

import pytest

from kube_teardown.sandbox.controllers import csi
from kube_teardown.sandbox.objects import finalizers_of, new
from kube_teardown.sandbox.standins.csi import DRIVER, FINALIZER, PROVISIONED_BY
from tests.support.direct import run_directly, running
from tests.support.machines import names
from tests.support.order import assert_order
from tests.support.seen import annotate, deleted, disk_of, left, rows, says
from tests.support.setups import CLAIM, VOLUME, mark, volume_of
from tests.support.waiting import eventually

REQUIRES = csi.REQUIRES


@pytest.fixture
def disks(supply, cluster):
    return csi.Provisioner(cluster, supply).disks if supply else partial(left, cluster, "disk")


def set_policy(cluster, volume, policy):
    cluster.workload.patch(VOLUME, volume, {"spec": {"persistentVolumeReclaimPolicy": policy}})


def is_held(cluster, volume):
    return FINALIZER in finalizers_of(cluster.workload.get(VOLUME, volume))


def test_claims_go_with_their_disks_but_for_the_retained_the_kept_and_the_static(sandbox, cluster, disks):
    workload = cluster.workload
    cluster.add_claim("shop/uploads", wait=False)
    cluster.add_stateful_set("shop/db", 1, wait=False)
    for name, retain in (("kept", False), ("ledger", True), ("static", True)):
        cluster.add_claim(f"shop/{name}", retain=retain, pod=False, wait=False)
    cluster.settle()
    uploads, kept, ledger, static = (volume_of(cluster, f"shop/{n}") for n in ("uploads", "kept", "ledger", "static"))
    staying = sorted(disk_of(cluster, f"shop/{name}") for name in ("kept", "ledger", "static"))
    annotate(workload, CLAIM, "shop/kept", keep="true")
    eventually(lambda: not is_held(cluster, ledger) and not is_held(cluster, static))
    # The provisioner takes on a volume that it did not make, and would delete its disk.
    mark(workload, VOLUME, static, {PROVISIONED_BY: None})
    set_policy(cluster, static, "Delete")
    eventually(lambda: is_held(cluster, static))
    assert len(disks()) == 5

    report = run_directly(cluster)

    assert (report.exit_code, disks(), names(workload, CLAIM)) == (0, staying, ["kept"])
    volumes = {
        each["metadata"]["name"]: each["spec"]["persistentVolumeReclaimPolicy"] for each in workload.list(VOLUME)
    }
    assert volumes == dict.fromkeys((kept, ledger, static), "Retain")
    assert {f"{VOLUME} {name}" for name in volumes} <= rows(report, "keep").keys()
    assert not deleted(sandbox, "persistentvolumes")
    assert_order(cluster, kept=[f"{CLAIM} shop/kept"])
    (deleting,) = (change for change in sandbox.history() if (change.key, change.event) == (uploads, "deleting"))
    assert FINALIZER in deleting.finalizers
    eventually(lambda: not is_held(cluster, kept))


def test_a_disk_waits_for_its_attachment_and_one_that_the_driver_abandons_is_reported(cluster, disks):
    workload = cluster.workload
    for name, retain in (("attached", False), ("early", False), ("abandoned", True)):
        cluster.add_claim(f"shop/{name}", retain=retain, pod=False, wait=False)
    cluster.settle()
    attached, early, abandoned = (volume_of(cluster, f"shop/{name}") for name in ("attached", "early", "abandoned"))
    in_use, leaked = disk_of(cluster, "shop/attached"), disk_of(cluster, "shop/abandoned")
    spec = {"attacher": DRIVER, "nodeName": "old", "source": {"persistentVolumeName": attached}}
    workload.create(new("storage.k8s.io/v1", "VolumeAttachment", "csi-1", spec=spec))
    eventually(lambda: not is_held(cluster, abandoned))
    for volume in (early, abandoned):
        workload.delete(VOLUME, volume)
    set_policy(cluster, abandoned, "Delete")  # Too late for the finalizer.

    with running(cluster) as run:
        run.blocker("still attached to Node old")
        run.until(lambda: workload.list("Event", fields=f"reason=VolumeFailedDelete,involvedObject.name={attached}"))
        assert in_use in disks()
        workload.delete("VolumeAttachment", "csi-1")
        report = run.wait()

    assert (report.exit_code, disks(), workload.list(VOLUME)) == (0, [leaked], [])
    assert says(report.not_checked, abandoned, leaked, "leaves the disk")
    assert not says(report.not_checked, early)
    assert_order(cluster)
