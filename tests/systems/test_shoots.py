"""The target gardener/ and controlPlane.type gardener, against a stand-in for the garden."""

from functools import partial

import pytest
import yaml

from kube_teardown.gate.plan import plan
from kube_teardown.gate.status import status
from kube_teardown.kube.errors import AbsentError, ApiError
from kube_teardown.sandbox.garden import CONFIRMATION, CONFIRMED_BY, NAMESPACE, PROJECT, Garden
from kube_teardown.sandbox.objects import dig, is_deleting, new, uid_of
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.systems.gardener.confirmation import OURS
from kube_teardown.targets import due, lookup
from kube_teardown.targets.release import release
from kube_teardown.targets.sweep import Sweep
from tests.support import operators, rbac
from tests.support.direct import (
    context_for,
    in_background,
    in_the_sandboxs_aws,
    new_run,
    options_for,
    run_directly,
    running,
    stopped_at,
)
from tests.support.order import assert_before, assert_order
from tests.support.seen import annotate, disk_of, left, says, writes
from tests.support.setups import CLAIM, add_bound_volume, mark, paste
from tests.support.shoots import HOSTED, add_later_shoot, annotations, as_member, delete_by_hand, look, refusal
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect

KEPT_STEPS = "kube-teardown.dev/kept-steps"


@pytest.fixture
def shoot(sandbox):
    """The cluster, with its `garden`."""
    cluster = sandbox.cluster("ci-1", "context")
    cluster.garden = Garden(cluster)
    cluster.target = cluster.garden.target
    return cluster


def test_a_project_member_empties_a_shoot_and_only_then_confirms_and_deletes_it(sandbox, shoot, tmp_path):
    garden, kubeconfig = shoot.garden, as_member(shoot.garden, tmp_path)
    neighbour, uid = garden.add_shoot("ci-2"), uid_of(garden.shoot())
    shoot.add_load_balancer("shop/web", wait=False)
    shoot.add_claim("shop/uploads", wait=False)
    shoot.add_claim("shop/ledger", retain=True, wait=False)
    shoot.settle()
    annotate(shoot.workload, CLAIM, "shop/ledger", keep="true")
    kept, said = disk_of(shoot, "shop/ledger"), []
    # Service accounts are exempt from this rule.
    rule = {"resource": "shoots", "selector": {}, "includeServiceAccounts": False}
    garden.plane.patch("Project", PROJECT, {"spec": {"dualApprovalForDeletion": [rule]}})

    assert [look(shoot, how, kubeconfig=kubeconfig).outcome for how in (plan, status)] == ["planned", "planned"]
    assert not [r for r in sandbox.audit() if r.is_write and r.user in ("teardown", rbac.IN_MANAGEMENT)]

    garden.issued.clear()
    run = new_run(shoot.target, options_for(sandbox, kubeconfig=kubeconfig), lambda _, line: said.append(line))
    with in_background(run, lambda names: names == ["fence"] and garden.expire_kubeconfigs()) as started:
        report = started.wait()

    assert (report.outcome, garden.shoot(), left(shoot)) == ("deleted", None, [kept]), report.message
    assert garden.plane.get("Shoot", f"{NAMESPACE}/ci-2") == neighbour
    assert_order(shoot, kept=[f"{CLAIM} shop/ledger"])
    for first in ("Service shop/web", f"{CLAIM} shop/uploads"):
        assert_before(sandbox, first, "Shoot")
    for then in ("Node", f"{CLAIM} shop/ledger"):
        assert_before(sandbox, "Shoot", then, until="deleted")
    ours = [r for r in sandbox.audit(rbac.IN_MANAGEMENT) if r.is_write and r.code < 400]
    *_, confirmation, delete = ours
    assert [r for r in ours if "confirmation.gardener.cloud" in str(r.body)] == [confirmation]
    assert (delete.verb, delete.body["preconditions"]["uid"]) == ("delete", uid)
    assert {(r.resource, r.name) for r in ours} == {("shoots", "ci-1")}
    assert not [r for r in ours if "finalizers" in str(r.body) or "force-deletion" in str(r.body)]
    assert [name for name, _ in garden.issued] == ["ci-1", "ci-1"]
    assert not [token for _, token in garden.issued if token in f"{report.model_dump_json()}{said}{ours}"]
    assert says(report.step("control-plane").notes, "Retain disks", "shop/ledger")


def test_what_gardener_would_destroy_inside_is_refused_while_the_cluster_is_whole(sandbox, shoot):
    workload, garden = shoot.workload, shoot.garden
    bucket = crds.minimal(crds.Crd("s3.aws.upbound.io", "v1beta1", "Bucket", namespaced=False))
    bucket["spec"]["names"]["categories"] = ["crossplane", "managed"]
    others = (
        crds.Crd("sqs.services.k8s.aws", "v1alpha1", "Queue"),
        crds.Crd("snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent", namespaced=False),
    )
    crds.serve(workload, [bucket, *map(crds.minimal, others)])
    held = {"finalizers": ["finalizer.managedresource.crossplane.io"]}
    workload.create(new("s3.aws.upbound.io/v1beta1", "Bucket", "assets", held))
    held = {"finalizers": ["finalizers.sqs.services.k8s.aws/Queue"]}
    workload.create(new("sqs.services.k8s.aws/v1alpha1", "Queue", "shop/orders", held))
    workload.create(new("sqs.services.k8s.aws/v1alpha1", "Queue", "shop/never-made"))
    snapshots = partial(new, "snapshot.storage.k8s.io/v1")
    workload.create(snapshots("VolumeSnapshot", "shop/nightly", spec={"source": {}}))
    for name, policy in (("lost", "Delete"), ("safe", "Retain")):
        workload.create(snapshots("VolumeSnapshotContent", name, spec={"deletionPolicy": policy}))
    garden.plane.patch("Shoot", garden.key, {"spec": {"provider": {"type": "azure"}}})
    for name, group in (("inside", "Shoot--ci--ci-1"), ("outside", "archive")):
        disk = {"driver": "disk.csi.azure.com", "volumeHandle": f"/subscriptions/1/resourceGroups/{group}/disks/{name}"}
        add_bound_volume(shoot, f"shop/{name}", {"csi": disk}, "Retain")
    shoot.add_load_balancer("shop/web")
    shoot.add_claim("shop/data", pod=False)
    annotate(workload, "Service", "shop/web", keep="true")
    unbound = {"storageClassName": "", "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Pi"}}}
    workload.create(new("v1", CLAIM, "shop/unbound", spec=unbound))

    report = run_directly(shoot, keep_volumes=True)

    remedies = {str(blocker): blocker.remedy for blocker in report.step("preflight").blockers}
    always = {"Service shop/web", "PersistentVolume inside", f"{CLAIM} shop/unbound"}
    mended = {"VolumeSnapshot shop/nightly", "VolumeSnapshotContent lost", "Bucket assets", "Queue shop/orders"}
    assert (report.exit_code, set(remedies)) == (4, {*always, *mended, f"{CLAIM} shop/data"})
    assert remedies[f"{CLAIM} shop/unbound"] == "Stop keeping it, or delete it."
    assert not writes(sandbox)

    paste(sandbox, remedies[f"{CLAIM} shop/data"], "To keep the disk alone: ")
    paste(sandbox, remedies["Queue shop/orders"], "To leave that instead: ")
    paste(sandbox, remedies["VolumeSnapshot shop/nightly"], "if it should go: ")
    paste(sandbox, remedies["VolumeSnapshotContent lost"], "To keep that: ")
    workload.patch("Bucket", "assets", {"metadata": {"finalizers": None}})  # As its operator would.
    paste(sandbox, remedies["Bucket assets"], "with what it owns: ")
    assert not workload.get("Bucket", "assets")
    report = look(shoot, keep_volumes=True)
    assert set(map(str, report.step("preflight").blockers)) == always
    assert says(report.step("control-plane").notes, "outside the cluster stays", "Queue shop/orders")


def test_operators_objects_go_before_the_shoot_on_request_and_an_unknown_kept_one_is_refused(shoot):
    with operators.running(shoot, ["Queue", "Tunnel"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        them.add("Tunnel", "shop/office", annotations={"kube-teardown.dev/keep": "true"})
        assert "Tunnel shop/office: it is to be kept" in refusal(shoot, delete_external_resources=True)
        annotate(shoot.workload, "Tunnel", "shop/office", keep=None)
        assert "Queue shop/jobs" in refusal(shoot)

        report = run_directly(shoot, delete_external_resources=True)

    assert (report.outcome, them.outside) == ("deleted", {})


def test_what_the_garden_shows_is_refused_before_any_write(sandbox, shoot, tmp_path):
    garden, plane = shoot.garden, shoot.management
    set_status = partial(plane.patch, "Shoot", garden.key, subresource="status")

    assert "--keep-load-balancers cannot hold" in refusal(shoot, keep_load_balancers=True)
    assert "never comes off" in refusal(shoot, remove_finalizers=["gardener"])
    assert "API server answers" in refusal(shoot, workload_gone=True)
    for key, words in (
        ("kube-teardown.dev/protect", "is protected"),
        ("kube-teardown.dev/keep", "did you mean kube-teardown.dev/protect"),
        ("shoot.gardener.cloud/ignore", "paused by someone else"),
    ):
        mark(plane, "Shoot", garden.key, {key: "true"})
        assert words in refusal(shoot)
        mark(plane, "Shoot", garden.key, {key: None})
    for operation, state in (("Migrate", "Succeeded"), ("Restore", "Processing")):
        set_status({"status": {"lastOperation": {"type": operation, "state": state}}})
        assert "another seed" in refusal(shoot)
    set_status({"status": {"lastOperation": {"state": "Succeeded"}}})

    rule = {"resource": "shoots", "selector": {"matchLabels": {"stage": "prod"}}}
    plane.patch("Project", PROJECT, {"spec": {"dualApprovalForDeletion": [rule]}})
    assert look(shoot).outcome == "planned"
    plane.patch("Shoot", garden.key, {"metadata": {"labels": {"stage": "prod"}}})
    assert "a teardown is only one" in refusal(shoot)
    mark(plane, "Shoot", garden.key, {CONFIRMATION: "true", CONFIRMED_BY: "ada"})
    assert "ada has confirmed it, and a teardown is never the second approver" in refusal(shoot)
    plane.delete("Project", PROJECT)
    assert "could be the second approval" in refusal(shoot, defer_vetoes=True)
    mark(plane, "Shoot", garden.key, {CONFIRMATION: None})
    assert "its Project could not be read" in refusal(shoot)
    assert says(look(shoot, defer_vetoes=True).not_checked, "needs dual approval")

    (tmp_path / "viewer").write_text(plane.kubeconfig("limited"))
    rbac_api, rules = "rbac.authorization.k8s.io", [{"apiGroups": ["*"], "resources": ["shoots"], "verbs": ["get"]}]
    plane.create(new(f"{rbac_api}/v1", "Role", f"{NAMESPACE}/viewer", rules=rules))
    bound = {"roleRef": {"kind": "Role", "name": "viewer"}, "subjects": [{"kind": "User", "name": "limited"}]}
    plane.create(new(f"{rbac_api}/v1", "RoleBinding", f"{NAMESPACE}/viewer", **bound))
    assert "missing: create shoots" in refusal(shoot, kubeconfig=str(tmp_path / "viewer"))

    garden.add_shoot("itself", plane)
    assert "the management cluster itself" in refusal(shoot, target=f"gardener/{NAMESPACE}/itself")
    crds.serve(plane, [crds.minimal(crds.Crd("seedmanagement.gardener.cloud", "v1alpha1", "ManagedSeed"))])
    plane.create(new("core.gardener.cloud/v1beta1", "Shoot", "garden/seed"))
    plane.create(
        new("seedmanagement.gardener.cloud/v1alpha1", "ManagedSeed", "garden/eu", spec={"shoot": {"name": "seed"}})
    )
    assert "ManagedSeed garden/eu" in refusal(shoot, target="gardener/garden/seed", workload_gone=True)
    assert not writes(sandbox)


def test_a_hibernated_shoot_goes_only_with_workload_gone_and_gardener_then_empties_it(sandbox, shoot):
    garden = shoot.garden
    shoot.add_load_balancer("shop/web", wait=False)
    shoot.add_claim("shop/data", pod=False)
    shoot.settle()
    run = new_run(shoot.target, options_for(sandbox))
    with in_background(run, lambda names: names == ["fence"] and run.ctx.stop("a crash")) as started:
        started.wait()
    mark(garden.plane, "Shoot", garden.key, {KEPT_STEPS: "volumes"})
    shoot.workload.create(new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/nightly", spec={"source": {}}))
    garden.hibernate()

    assert "--keep-volumes cannot hold" in refusal(shoot, workload_gone=True)
    message = refusal(shoot)
    paste(sandbox, message, "once it is up: ")
    assert dig(garden.shoot(), "spec", "hibernation", "enabled") is False
    mark(garden.plane, "Shoot", garden.key, {KEPT_STEPS: None})
    lost = lookup.open_cluster(shoot.target, options_for(sandbox)).lost(AbsentError("refused", host="its server"))
    assert "Gardener then deletes its load balancers" in lost.remedy
    garden.issued.clear()
    garden.hibernate()
    report = run_directly(shoot, workload_gone=True)

    assert (report.outcome, garden.shoot(), garden.issued) == ("deleted", None, []), report.message
    assert says(report.not_checked, "nothing inside the cluster was looked at")
    eventually(lambda: not left(shoot) and not shoot.workload.list("VolumeSnapshot"))


def test_each_rerun_goes_on_and_no_confirmation_outlasts_a_delete_that_failed(sandbox, shoot, teardown, tmp_path):
    garden, workload, member = shoot.garden, shoot.workload, as_member(shoot.garden, tmp_path)
    mark(garden.plane, "Shoot", garden.key, {CONFIRMATION: "false"})
    snapshot = new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/late", spec={"source": {}})

    run = new_run(shoot.target, options_for(sandbox))
    with in_background(run, lambda names: names == ["cloud"] and workload.create(snapshot)) as started:
        report = started.wait()
    assert (report.exit_code, annotations(garden)[CONFIRMATION]) == (4, "false")
    assert "VolumeSnapshot shop/late" in report.message
    for seen in (look(shoot, plan), look(shoot, status)):
        assert (seen.outcome, seen.message) == ("refused", report.message)
    workload.delete("VolumeSnapshot", "shop/late")
    assert (annotations(garden)["kube-teardown.dev/format"], look(shoot, status).outcome) == ("2", "in-progress")
    notes = annotations(garden)

    garden.faults.script(403, "DELETE", "/shoots/", times=99)
    with running(shoot) as run:
        run.time_out_at("could not delete")
    assert {key: text for key, text in annotations(garden).items() if not key.endswith("/blocked")} == notes

    options = options_for(sandbox, kubeconfig=member)
    with running(shoot, kubeconfig=member) as run:  # It holds no Lease by now, so `release` does not wait for it.
        run.blocker("could not delete")
        release(lookup.open_cluster(shoot.target, options, context_for(options)), print)
        garden.faults.heal()
        assert "has been released meanwhile" in run.wait().message
    assert (annotations(garden), is_deleting(garden.shoot())) == ({CONFIRMATION: "false"}, False)

    run = new_run(shoot.target, options_for(sandbox))
    garden.faults.on_write(lambda *_: annotations(garden)[CONFIRMATION] == "true" and run.ctx.stop("a crash"))
    with in_background(run) as started:
        assert says(started.wait().step("control-plane").notes, "may still be confirmed")
    garden.faults.heal()
    crashed = annotations(garden)
    assert teardown("release", shoot.target, "--yes").exit_code == 0
    assert annotations(garden) == {CONFIRMATION: "false"}
    assert not workload.list("ValidatingAdmissionPolicy")
    mark(garden.plane, "Shoot", garden.key, crashed)
    assert (crashed[CONFIRMED_BY], crashed[OURS]) == ("teardown", "false")

    shoot.stick(garden.key)
    with running(shoot, kubeconfig=member, keep_volumes=True) as run:
        assert run.time_out_at("Failed, 80%").exit_code == 3
    assert annotations(garden)[CONFIRMED_BY] == rbac.IN_MANAGEMENT
    (blocker,) = look(shoot, status).step("control-plane").blockers
    assert "last error (ERR_INFRA_UNAUTHORIZED): AccessDenied" in blocker.reason
    shoot.unstick(garden.key)
    shoot.pause("gardenlet")
    paste(sandbox, blocker.remedy, "make it try again: ")
    with running(shoot) as run:
        run.blocker("Failed")
        shoot.resume("gardenlet")
        assert (run.wait().outcome, garden.shoot()) == ("deleted", None)

    garden.add_shoot("ci-1")
    mark(garden.plane, "Shoot", garden.key, notes)
    assert "the notes of another Shoot's teardown" in refusal(shoot)


def test_a_look_at_the_volumes_does_not_count_for_a_delete_that_someone_else_makes_later(sandbox, shoot):
    garden = shoot.garden
    garden.faults.script(403, "DELETE", "/shoots/", times=99)
    stopped_at(shoot, "could not delete", keep_volumes=True)
    garden.faults.heal()
    shoot.pause("gardenlet")
    delete_by_hand(garden)

    assert "--keep-volumes cannot hold" in refusal(shoot, timeout="10s")


def test_a_run_that_stops_just_after_its_delete_is_finished_with_its_volumes_kept(sandbox):
    cluster = sandbox.cluster("ci-1")
    garden = Garden(cluster)
    cluster.patch_record({"spec": {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED}})
    cluster.pause("gardenlet")
    run = new_run(cluster.target, options_for(sandbox, keep_volumes=True))
    garden.faults.on_write(lambda *_: is_deleting(garden.shoot()) and run.ctx.stop("a crash"))
    with in_background(run) as started:
        started.wait()
    garden.faults.heal()
    assert "kube-teardown.dev/checked-keeps" not in cluster.record()["metadata"]["annotations"]

    stopped_at(cluster, "Gardener has not begun")
    cluster.resume("gardenlet")
    eventually(lambda: not garden.shoot())
    report = run_directly(cluster)

    assert (report.outcome, says(report.not_checked, "before they were checked")) == ("deleted", False)


def test_a_protected_record_holds_for_its_shoot_though_that_has_no_address(sandbox):
    cluster = sandbox.cluster("ci-1")
    garden = Garden(cluster)
    cluster.patch_record({"spec": {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED}})
    annotate(garden.plane, "ManagedCluster", "ci-1", protect="true")
    garden.plane.patch("Shoot", garden.key, {"status": {"advertisedAddresses": None}}, "status")

    assert "managed/ci-1 is the same cluster" in refusal(cluster, garden.target, workload_gone=True)
    assert not writes(sandbox)


def test_a_shoot_that_someone_else_deletes_meanwhile_is_waited_for_and_its_namesake_left_alone(sandbox, shoot):
    garden = shoot.garden
    shoot.add_load_balancer("shop/web", stuck=True)
    shoot.pause("gardenlet")
    options = options_for(sandbox)
    api = lookup.connect(options)

    def swept():
        return [str(record.target) for record in Sweep(api, 10, print).due]

    with running(shoot) as run:
        run.blocker("load-balancer-cleanup")
        assert swept() == []
        assert not due.is_opted_in(lookup.open_cluster(shoot.target, options).stored)
        garden.plane.patch("Shoot", garden.key, {"metadata": {"labels": {"kube-teardown.dev/auto": "true"}}})
        assert swept() == [shoot.target]
        delete_by_hand(garden)
        run.blocker("Gardener has not begun")
        mark(garden.plane, "Shoot", garden.key, {KEPT_STEPS: "volumes"})
        assert "--keep-volumes cannot hold" in look(shoot).message
        mark(garden.plane, "Shoot", garden.key, {KEPT_STEPS: None})
        garden.plane.patch("Shoot", garden.key, {"metadata": {"finalizers": None}})
        namesake = garden.add_shoot("ci-1")
        report = run.wait()

    assert (report.outcome, garden.shoot()) == ("deleted", namesake), report.message
    assert report.step("load-balancers").state == "skipped"
    assert says(report.not_checked, "load-balancers", "someone else deleted the Shoot")


def test_a_managed_cluster_leaves_machines_and_instances_to_gardener(sandbox, teardown, tmp_path):
    cluster = sandbox.cluster("ci-1", aws=True)
    garden, plane = Garden(cluster, technical_id="ci-1"), cluster.management
    garden.add_shoot("ci-2", cluster.workload)
    ec2, network = sandbox.aws.client("ec2"), cluster.cloud.network
    instance = cluster.cloud.create("instance", "worker")
    bastion = network.instance({"kubernetes.io/cluster/ci-1": "1", "kube-teardown.dev/protect": "true"})
    cluster.workload.patch("Node", "worker", {"spec": {"providerID": cluster.cloud.provider_id(instance)}})
    machine = plane.create(new("machine.sapcloud.io/v1alpha1", "Machine", "shoot--ci--ci-1/worker"))
    cluster.add_load_balancer("shop/web")
    cluster.cloud.create("load-balancer", "shop/forgotten")
    spec = cluster.record()["spec"] | {"machines": {"type": "gardener", "namespace": "shoot--ci--ci-1"}}
    spec["controlPlane"] = {"type": "gardener", "namespace": NAMESPACE, "name": "ci-2"}
    cluster.patch_record({"spec": spec})
    assert "leads to no address of Shoot garden-ci/ci-2" in teardown("plan", cluster.target).report["message"]

    cluster.patch_record({"spec": {"controlPlane": {"name": "typo"}}})
    assert "leads to a cluster that answers" in refusal(cluster, workload_gone=True)
    secret = new("v1", "Secret", cluster.home.kubeconfig_key)
    asleep = dig(garden.add_shoot("asleep"), "status", "advertisedAddresses")[0]["url"]
    rejected = kubeconfig_text({"ci-1": (*cluster.workload.context()[:2], "expired")})
    for text, words in ((rejected, "does not show"), (cluster.workload.kubeconfig(url=asleep), "garden-ci/asleep")):
        plane.apply(secret | {"stringData": {"kubeconfig": text}})
        assert words in refusal(cluster, workload_gone=True)
    assert not writes(sandbox)

    del spec["kubeconfigSecretRef"], spec["controlPlane"]["name"]
    cluster.delete_record()
    manifest = new("kube-teardown.dev/v1alpha1", "ManagedCluster", "ci-1", spec=spec)
    (tmp_path / "ci-1.yaml").write_text(yaml.safe_dump(manifest))
    assert teardown("register", "ci-1.yaml").exit_code == 0
    annotate(plane, "Shoot", f"{NAMESPACE}/ci-2", protect="true")
    neighbour = plane.get("Shoot", f"{NAMESPACE}/ci-2")
    garden.issued.clear()
    annotate(plane, "Shoot", garden.key, protect="true")
    assert teardown("delete", cluster.target, "--yes").exit_code == 4
    annotate(plane, "Shoot", garden.key, protect=None)
    protect = {"Resources": [instance], "Tags": [{"Key": "kube-teardown.dev/protect", "Value": "true"}]}
    ec2.create_tags(**protect)
    assert f"{instance} has the tag kube-teardown.dev/protect" in refusal(cluster)
    ec2.delete_tags(**protect)
    run = new_run(cluster.target, options_for(sandbox))
    tag_late = in_background(run, lambda names: names == ["nodes"] and ec2.create_tags(**protect))
    with in_the_sandboxs_aws(sandbox), tag_late as started:
        started.blocker("but goes with its machine")
        assert not is_deleting(garden.shoot())
        ec2.delete_tags(**protect)
        report = started.wait()

    assert (report.exit_code, garden.shoot(), cluster.record(), left(cluster)) == (0, None, None, [])
    assert bastion in sandbox.aws.ids()
    assert "goes with the control plane" in {row.name: row for row in report.step("cloud").resources}[instance].reason
    assert plane.get("Machine.machine.sapcloud.io", "shoot--ci--ci-1/worker") == machine
    assert plane.get("Shoot", f"{NAMESPACE}/ci-2") == neighbour
    assert_before(sandbox, "Service shop/web", "Shoot")
    assert_before(sandbox, "Shoot", "Secret clusters/ci-1-aws")
    assert {name for name, _ in garden.issued} == {"ci-1"}


def test_a_managed_cluster_stays_pinned_to_the_shoot_that_it_began_on(sandbox):
    cluster = sandbox.cluster("ci-1")
    garden = Garden(cluster)
    garden.hibernate()
    cluster.pause("gardenlet")
    sibling = cluster.record()["spec"]
    with pytest.raises(ApiError, match="kubeconfigSecretRef is required"):
        cluster.patch_record({"spec": {"kubeconfigSecretRef": None}})
    cluster.patch_record({"spec": {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED}})
    record = partial(new, "kube-teardown.dev/v1alpha1", "ManagedCluster")
    for_later = {"controlPlane": HOSTED | {"name": "later"}}
    garden.plane.create(record("expired", spec=for_later | {"ttl": "1s"}))
    garden.plane.create(record("deleted", {"finalizers": ["kube-teardown.dev/nodes"]}, spec=for_later))
    garden.plane.delete("ManagedCluster", "deleted")
    later = add_later_shoot(garden, 1)
    for name, words in (("expired", "had outlived its ttl"), ("deleted", "was deleted, so")):
        assert words in refusal(cluster, f"managed/{name}", workload_gone=True)
    assert garden.plane.get("Shoot", f"{NAMESPACE}/later") == later
    annotate(garden.plane, "ManagedCluster", "expired", protect="true")  # Its own refusal must stop no other cluster.

    addresses = [*garden.shoot()["status"]["advertisedAddresses"], {"name": "internal", "url": cluster.workload.url}]
    garden.plane.patch("Shoot", garden.key, {"status": {"advertisedAddresses": addresses}}, "status")
    garden.plane.create(record("inner", {"annotations": {"kube-teardown.dev/protect": "true"}}, spec=sibling))
    for target in (cluster.target, garden.target):
        assert "managed/inner is the same cluster" in refusal(cluster, target, workload_gone=True)
    garden.plane.delete("ManagedCluster", "inner")

    stopped_at(cluster, "Gardener has not begun", workload_gone=True)
    assert cluster.record()["metadata"]["annotations"]["kube-teardown.dev/extensions"] == "shoot-uid"
    garden.plane.patch("Shoot", garden.key, {"metadata": {"finalizers": None}})
    garden.add_shoot("ci-1")
    annotate(garden.plane, "Shoot", garden.key, protect="true")  # That is not the old record's protection.
    namesake = garden.shoot()

    assert (run_directly(cluster).outcome, cluster.record(), garden.shoot()) == ("deleted", None, namesake)
