import re
import shlex

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_ready, new
from tests.support.blocking import blocked
from tests.support.order import assert_order
from tests.support.seen import blocker, deleted, disk_of, left, machines_untouched, writes
from tests.support.setups import paste
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


def owner_of_pods(kind, key, pod_spec, **spec):
    labels = {"app": key.partition("/")[2]}
    spec |= {"template": {"metadata": {"labels": labels}, "spec": pod_spec}}
    if kind == "Job":
        return new("batch/v1", kind, key, spec=spec)
    return new("apps/v1", kind, key, spec=spec | {"selector": {"matchLabels": labels}})


def test_pods_and_claims_that_are_made_again_do_not_hold_a_teardown_up(cluster, teardown):
    workload = cluster.workload
    cluster.add_stateful_set("shop/db")
    for name in ("web", "batch", "finished"):
        cluster.add_claim(f"shop/{name}", pod=name == "finished")
    workload.patch("Pod", "shop/finished", {"status": {"phase": "Succeeded"}}, "status")
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": manifests.claim_spec()}}}
    workload.create(owner_of_pods("Deployment", "shop/web", manifests.pod_spec("web")))
    workload.create(owner_of_pods("Deployment", "shop/cache", manifests.pod_spec() | {"volumes": [scratch]}))
    workload.create(owner_of_pods("Job", "shop/batch", manifests.pod_spec("batch") | {"restartPolicy": "Never"}))
    cluster.add_pod("shop/bystander")
    budget = {"maxUnavailable": 0, "selector": {}}
    workload.create(new("policy/v1", "PodDisruptionBudget", "shop/all", spec=budget))
    eventually(lambda: len(left(cluster, "disk")) == 6 and sum(map(is_ready, workload.list("Pod", "shop"))) >= 6)

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, left(cluster)) == (0, [])
    assert "bystander" not in deleted(cluster.sandbox, "pods")
    assert len(deleted(cluster.sandbox, "pods")) < 20
    assert not deleted(cluster.sandbox, "persistentvolumes")
    assert_order(cluster)


def test_a_pod_on_a_lost_node_is_named_through_its_claim_with_a_remedy_that_works(cluster, teardown):
    cluster.add_claim("shop/data")
    node = cluster.workload.get("Pod", "shop/data")["spec"]["nodeName"]
    cluster.add_node("spare")
    cluster.set_node_ready(node, False)

    result = blocked(
        teardown, cluster, f"it is used by Pod shop/data, where it is terminating on Node {node} (NotReady"
    )

    assert result.blockers == ["PersistentVolumeClaim shop/data"]
    assert machines_untouched(cluster)
    paste(cluster.sandbox, blocker(result), "If that machine is really off: ")
    assert teardown("delete", cluster.target, "--yes").exit_code == 0
    assert not left(cluster)


def test_the_pod_of_a_driver_that_mounts_a_claim_goes_last(cluster, teardown):
    cluster.latency["csi"] = 0.5
    cluster.add_claim("kube-system/ebs-csi-controller")
    cluster.add_claim("shop/data")

    assert teardown("delete", cluster.target, "--yes").exit_code == 0

    story = [(change.kind, change.key, change.event) for change in cluster.sandbox.history()]
    first_volume_gone = next(
        at for at, (kind, _, event) in enumerate(story) if (kind, event) == ("PersistentVolume", "gone")
    )
    assert first_volume_gone < story.index(("Pod", "kube-system/ebs-csi-controller", "deleting"))


def test_a_driver_whose_own_claim_is_gone_cannot_start_and_is_named(cluster, teardown):
    cluster.add_claim("kube-system/state", pod=False)
    cluster.workload.create(owner_of_pods("Deployment", "kube-system/ebs-csi-controller", manifests.pod_spec("state")))
    eventually(lambda: any(map(is_ready, cluster.workload.list("Pod", "kube-system"))))
    cluster.pause("csi")

    result = blocked(teardown, cluster, "the CSI driver's controller, which is not running")

    assert "it mounts the claim state" in blocker(result)
    assert re.search("ClaimName: +state", paste(cluster.sandbox, blocker(result), "see why it is not: "))


def test_volumes_that_will_not_go_are_named_with_the_drivers_message(cluster, teardown):
    workload, volumes = cluster.workload, {}
    for name in ("attached", "denied", "failed"):
        cluster.add_claim(f"shop/{name}", pod=False, stuck=True)
        volumes[name] = workload.get("PersistentVolumeClaim", f"shop/{name}")["spec"]["volumeName"]
    spec = {"attacher": "ebs.csi.aws.com", "nodeName": "old", "source": {"persistentVolumeName": volumes["attached"]}}
    workload.create(new("storage.k8s.io/v1", "VolumeAttachment", "csi-1", spec=spec))
    status = {"attached": True, "detachError": {"message": "volume is busy"}}
    workload.patch("VolumeAttachment", "csi-1", {"status": status}, "status")
    workload.delete("PersistentVolumeClaim", "shop/failed")
    eventually(lambda: dig(workload.get("PersistentVolume", volumes["failed"]), "status", "phase") == "Released")
    failure = {"status": {"phase": "Failed", "message": "rpc error: quota"}}
    workload.patch("PersistentVolume", volumes["failed"], failure, "status")

    result = blocked(teardown, cluster, "still attached")

    reasons = {entry["name"]: entry["reason"] for entry in result.step("volumes")["blockers"]}
    assert "VolumeAttachment csi-1: volume is busy" in reasons[volumes["attached"]]
    assert "it is Failed: rpc error: quota" in reasons[volumes["failed"]]
    remedies = {entry["name"]: entry["remedy"] for entry in result.step("volumes")["blockers"]}
    assert "volume is busy" in paste(cluster.sandbox, remedies[volumes["attached"]], "see: ")
    blocked(teardown, cluster, ("it is Released", "VolumeFailedDelete: AccessDenied"))


def test_a_disk_that_arrives_after_its_pending_claim_is_gone_is_waited_for(cluster, teardown):
    cluster.latency["provisioning"] = 8
    cluster.add_claim("shop/late", pod=False, wait=False)
    eventually(lambda: dig(cluster.workload.get("PersistentVolumeClaim", "shop/late"), "metadata", "annotations"))

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, left(cluster)) == (0, [])
    assert [c.event for c in cluster.sandbox.history() if c.kind == "PersistentVolume"][-1] == "gone"
    assert_order(cluster)


def test_a_snapshot_that_is_not_ready_is_named_and_never_deleted(cluster, teardown):
    workload = cluster.workload
    cluster.add_claim("shop/data", pod=False)
    held = ["kubernetes.io/pvc-protection", "snapshot.storage.kubernetes.io/pvc-as-source-protection"]
    workload.patch("PersistentVolumeClaim", "shop/data", {"metadata": {"finalizers": held}})
    spec = {"source": {"persistentVolumeClaimName": "data"}}
    workload.create(new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/nightly", spec=spec))

    result = blocked(teardown, cluster, "it is the source of VolumeSnapshot shop/nightly, which is not ready")

    assert result.blockers == ["PersistentVolumeClaim shop/data"]
    assert {r["kind"]: r["action"] for r in result.step("volumes")["resources"]}["VolumeSnapshot"] == "keep"
    assert not deleted(cluster.sandbox, "volumesnapshots")
    paste(cluster.sandbox, blocker(result), "do not need that snapshot: ")
    assert not workload.get("VolumeSnapshot", "shop/nightly")
    workload.patch("PersistentVolumeClaim", "shop/data", {"metadata": {"finalizers": None}})  # As its controller would.
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])


def volume(name, annotations):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": f"vol-{name}"},
        "persistentVolumeReclaimPolicy": "Delete",
    }
    return new("v1", "PersistentVolume", name, {"annotations": annotations}, spec=spec)


def test_static_and_retained_volumes_are_kept_reported_and_not_waited_for(cluster, teardown):
    cluster.add_claim("shop/ledger", retain=True)
    retained = disk_of(cluster, "shop/ledger")
    cluster.workload.create(volume("static", {}))

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, left(cluster)) == (0, [retained])
    kept = sorted(r["reason"] for r in result.step("volumes")["resources"] if r["action"] == "keep")
    assert kept == [f"its reclaim policy is Retain (disk {retained})", "no provisioner made it (disk vol-static)"]
    patch = next(r for r in writes(cluster.sandbox) if r.resource == "persistentvolumes")
    assert (patch.name, patch.body["spec"]) == ("static", {"persistentVolumeReclaimPolicy": "Retain"})


def test_a_provisioned_volume_that_no_claim_holds_is_named_with_a_remedy_that_works(cluster, teardown):
    cluster.workload.create(volume("adrift", {"pv.kubernetes.io/provisioned-by": "ebs.csi.aws.com"}))

    result = blocked(teardown, cluster, "no claim holds it")

    paste(cluster.sandbox, blocker(result), "go on: ")
    assert teardown("delete", cluster.target, "--yes").exit_code == 0


def test_a_released_volume_can_be_given_up_on_with_its_disk_named(cluster, teardown):
    cluster.add_claim("shop/data", stuck=True)
    disk = disk_of(cluster, "shop/data")
    flags = shlex.split(blocker(blocked(teardown, cluster, "it is Released")).partition("run again with: ")[2])

    result = teardown("delete", cluster.target, "--yes", *flags)

    assert (result.exit_code, left(cluster)) == (0, [disk])
    assert [item for item in result.report["not_checked"] if f"its disk ({disk}) may be left" in item]
