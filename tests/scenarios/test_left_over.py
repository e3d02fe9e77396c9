"""--delete-retained, and what --strict and the last line make of all that stays."""

from kube_teardown.gate import left_over
from kube_teardown.report import worst
from kube_teardown.sandbox.objects import dig
from kube_teardown.targets import notes
from tests.support import operators
from tests.support.direct import blocked_at, run_directly, running
from tests.support.prefect_api import PrefectApi
from tests.support.seen import annotate, disk_of, left, rows, says, stays
from tests.support.setups import CLAIM, VOLUME, add_bound_volume, own, volume_of
from tests.support.shoots import look

RETAIN = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}


def disk(handle):
    return {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": handle}}


def test_delete_retained_takes_only_what_nothing_but_its_class_keeps(cluster):
    workload = cluster.workload
    for name in ("bound", "released", "signed", "shared"):
        cluster.add_claim(f"shop/{name}", retain=True, pod=name == "bound")
    for name in ("rescued", "chosen"):
        cluster.add_claim(f"shop/{name}", pod=False)
    disks = {name: disk_of(cluster, f"shop/{name}") for name in ("signed", "shared", "rescued", "chosen")}
    volumes = {name: volume_of(cluster, f"shop/{name}") for name in disks}
    workload.delete(CLAIM, "shop/released")
    annotate(workload, VOLUME, volumes["signed"], keep="true")
    annotate(workload, CLAIM, "shop/chosen", keep="true")
    workload.patch(VOLUME, volumes["rescued"], RETAIN)
    add_bound_volume(cluster, "shop/static", disk(disks["shared"]), "Retain", provisioner="")
    add_bound_volume(cluster, "shop/restored", disk("vol-restored"), "Retain")
    workload.patch(VOLUME, "restored", {"spec": {"storageClassName": "retain"}})

    plan = look(cluster, delete_retained=True)
    assert (look(cluster).left_over, plan.left_over) == (5, 3)
    report = run_directly(cluster, delete_retained=True, strict=True)

    assert (report.outcome, report.exit_code, report.left_over) == ("deleted", 5, 3), report.message
    assert left(cluster) == sorted(disks.values())
    kept = rows(plan, "keep")
    assert "someone has rescued it" in kept[f"{VOLUME} {volumes['rescued']}"]
    assert "another volume names its disk" in kept[f"{VOLUME} {volumes['shared']}"]
    assert "it was not made for its claim" in kept[f"{VOLUME} restored"]
    assert dig(workload.get(VOLUME, volumes["chosen"]), "metadata", "annotations", "kube-teardown.dev/keep") == "true"


def test_delete_retained_does_not_let_a_volume_go_with_its_owner_while_it_says_retain(cluster):
    workload = cluster.workload
    cluster.add_claim("shop/owner", pod=False)
    cluster.add_claim("shop/data", retain=True, pod=False)
    workload.patch(CLAIM, "shop/data", {"metadata": {"finalizers": ["example.com/hold"]}})
    owner, volume = volume_of(cluster, "shop/owner"), volume_of(cluster, "shop/data")
    own(workload, (VOLUME, volume), (VOLUME, owner))
    assert not rows(look(cluster, delete_retained=True), "keep")

    with running(cluster, delete_retained=True) as run:
        run.until(lambda: not workload.get(VOLUME, owner))
        assert stays(workload, VOLUME, volume)
        workload.patch(CLAIM, "shop/data", {"metadata": {"finalizers": None}})
        report = run.wait()

    assert (report.exit_code, left(cluster), rows(report, "keep")) == (0, [], {})


def test_a_later_run_may_still_delete_or_keep_a_retained_disk(cluster):
    for name in ("goes", "stays"):
        cluster.add_claim(f"shop/{name}", retain=True, pod=False)
    staying, volume = disk_of(cluster, "shop/stays"), volume_of(cluster, "shop/stays")
    cluster.add_load_balancer("shop/web", stuck=True)
    with running(cluster) as run:
        run.until_done("volumes")
    assert len(notes.RETAINED_DISKS.read(cluster.record()["metadata"]["annotations"])) == 2

    annotate(cluster.workload, VOLUME, volume, keep="true")
    cluster.patch_record({"spec": {"deleteRetained": True}})
    cluster.unstick("shop/web")
    cluster.pause("machines")
    blocked_at(cluster, "machine controller")
    stored = cluster.record()["metadata"]["annotations"]
    assert [note.read(stored) for note in (notes.KEPT_DISKS, notes.RETAINED_DISKS, notes.LEFT_OVER)] == [
        {staying},
        set(),
        set(),
    ]

    cluster.resume("machines")
    report = run_directly(cluster, strict=True)
    assert (report.exit_code, report.left_over, left(cluster)) == (0, 0, [staying])


def test_a_volume_on_a_node_that_is_gone_is_named_and_not_waited_for(cluster):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["lost-node"]}]}
    affinity = {"required": {"nodeSelectorTerms": [term]}}
    folder = {"hostPath": {"path": "/opt/local-path/scratch"}}
    add_bound_volume(cluster, "shop/scratch", folder, provisioner="rancher.io/local-path", nodeAffinity=affinity)

    report = run_directly(cluster, strict=True, timeout="30s")

    assert (report.exit_code, report.left_over) == (0, 0), report.message
    assert says(report.not_checked, f"{VOLUME} scratch", "the Node lost-node, which is gone")


def test_a_file_system_whose_driver_deletes_only_access_points_is_named(cluster):
    for name in ("a", "b"):
        share = {"csi": {"driver": "efs.csi.aws.com", "volumeHandle": f"fs-1::fsap-{name}"}}
        add_bound_volume(cluster, f"shop/{name}", share, provisioner="efs.csi.aws.com")

    plan = look(cluster)

    assert len([line for line in plan.not_checked if "the EFS file system fs-1, which stays" in line]) == 1
    assert "may leave its data" in rows(plan)[f"{VOLUME} a"]


def test_more_than_the_record_can_name_is_still_counted_by_a_later_run(cluster):
    with operators.running(cluster, ["Queue"]) as them:
        for number in range(40):
            them.add("Queue", f"shop/q{number}", f"arn:aws:sqs:eu-central-1:123456789012:q{number}")
        cluster.patch_record({"metadata": {"finalizers": ["example.com/hold"]}})
        blocked_at(cluster, "example.com/hold")
        assert len(cluster.record()["metadata"]["annotations"][notes.LEFT_OVER.key]) < left_over.ROOM + 100
        cluster.patch_record({"metadata": {"finalizers": ["kube-teardown.dev/credentials"]}})

        report = run_directly(cluster, strict=True)

    assert (report.exit_code, report.left_over) == (5, 40)
    assert says(report.not_checked, "Queue shop/q0 (arn:", "more of external-resources")


def test_a_strict_run_is_completed_under_a_name_of_its_own_and_its_last_line_counts(sandbox, teardown, prefect_server):
    cluster = sandbox.cluster("strict")
    cluster.add_machines(1)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    retained = disk_of(cluster, "shop/ledger")

    result = teardown("delete", cluster.target, "--yes", "--strict", "-o", "text")

    last = result.stdout.splitlines()[-1]
    assert (result.exit_code, retained in last, "(1 left over" in last) == (5, True, True), result.stdout
    run = PrefectApi(prefect_server.api_url).outcome(cluster.target)
    assert (run["state_type"], run["state_name"], retained in run["state"]["message"]) == (
        "COMPLETED",
        "LeftOver",
        True,
    )


def test_with_several_targets_any_failure_comes_before_what_is_left_over():
    assert [worst(0, 5), worst(5, 1), worst(4, 5, 2), worst(0, 0)] == [5, 1, 4, 0]
