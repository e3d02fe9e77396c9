import os
import signal
from functools import partial

import pytest

from kube_teardown.sandbox.objects import new
from kube_teardown.steps import cloud as cloud_step
from kube_teardown.targets import notes
from tests.support.aws import attach, keep_tags, under_the_released_policy
from tests.support.blocking import blocked
from tests.support.direct import in_the_sandboxs_aws, run_directly
from tests.support.dns import stop_before_cloud
from tests.support.order import assert_order
from tests.support.seen import annotate, blocker, disk_of, finalizers, left, writes
from tests.support.setups import age_leases, on_aws, paste, volume_of
from tests.support.shoots import look
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


def leak_the_disk_of(cluster, claim):
    """As when a volume is deleted before its claim: the driver lets the volume go, and leaves the disk."""
    disk, workload = disk_of(cluster, claim), cluster.workload
    cluster.pause("csi")  # Or it would put its finalizer back.
    volume = workload.get("PersistentVolumeClaim", claim)["spec"]["volumeName"]
    workload.patch("PersistentVolume", volume, {"metadata": {"finalizers": ["kubernetes.io/pv-protection"]}})
    workload.delete("PersistentVolume", volume)
    cluster.resume("csi")
    return disk


def aws_flags(cluster):
    return "--aws-region", cluster.cloud.region, "--aws-cluster-name", cluster.name


@pytest.mark.parametrize("record", ["managed", "kubermatic"])
def test_what_the_controllers_left_goes_and_every_decoy_stays(sandbox, teardown, record):
    cluster = on_aws(sandbox, record, kubermatic_controller=record == "kubermatic")
    if record == "managed":  # So that the VPC has to be found from the instances.
        cluster.patch_record({"spec": {"cloud": {"aws": {"vpcId": None}}}})
    cluster.add_load_balancer("shop/web")
    for name in ("lost-1", "lost-2", "ledger"):
        cluster.add_claim(f"shop/{name}", retain=name == "ledger")
    leaked = {leak_the_disk_of(cluster, f"shop/lost-{n}") for n in (1, 2)}
    retained, leftovers, decoys = (
        disk_of(cluster, "shop/ledger"),
        cluster.cloud.leave_leftovers(),
        cluster.cloud.plant_decoys(),
    )

    planned = {r["name"]: r["action"] for r in teardown("plan", cluster.target).step("cloud")["resources"]}
    assert {planned[name] for name in (*leaked, leftovers["load balancer"], leftovers["group"])} == {"delete"}
    assert not [call for call in sandbox.aws.calls if is_our_write(cluster, call)]
    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, left(cluster), leftovers.alive(), decoys.alive()) == (0, [retained], {}, decoys)
    cloud = result.step("cloud")
    assert leaked <= {r["name"] for r in cloud["resources"] if r["action"] == "delete"}
    kept = {r["name"]: r["reason"] for r in cloud["resources"] if r["action"] == "keep"}
    assert all(kept[name] for name in (retained, decoys["shared group"], decoys["disk that no volume named"]))
    assert all(word in cloud["notes"][-1] for word in (cluster.cloud.account_id, cluster.cloud.vpc_id, "SecurityGroup"))
    assert cluster.cloud.secret_access_key not in result.output
    assert not cluster.credentials()
    assert_order(cluster)


def is_our_write(cluster, call):
    is_read = call.operation.startswith(("Describe", "Get", "List"))
    return call.access_key_id == cluster.cloud.access_key_id and not is_read


def test_a_run_killed_after_volumes_still_spares_the_retained_disk(sandbox, teardown, real_teardown):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/ledger", retain=True)
    cluster.add_load_balancer("shop/web", stuck=True)
    retained, orphan = disk_of(cluster, "shop/ledger"), cluster.cloud.create("disk", "nobody's")
    run = real_teardown.start("delete", cluster.target, "--yes")
    eventually(lambda: "nodes" in finalizers(cluster) and "volumes" not in finalizers(cluster), 60)
    run.kill(signal.SIGKILL)
    cluster.workload.delete("PersistentVolume", cluster.workload.list("PersistentVolume")[0]["metadata"]["name"])
    cluster.unstick("shop/web")
    assert orphan in left(cluster)
    run.wait()
    age_leases(sandbox)

    result = teardown("delete", cluster.target, "--yes", "--delete-orphan-disks")

    assert (result.exit_code, left(cluster)) == (0, [retained])


def test_while_aws_fails_the_credentials_stay(sandbox, teardown):
    cluster = on_aws(sandbox)
    leftovers = cluster.cloud.leave_leftovers()
    sandbox.aws.faults.denied.add("ec2:DescribeVolumes")
    blocked(teardown, cluster, "ec2:DescribeVolumes")
    sandbox.aws.faults.denied.clear()
    sandbox.aws.faults.down = True

    result = teardown.start("delete", cluster.target, "--yes").time_out_at("ServiceUnavailable")

    assert (result.exit_code, result.step("cloud")["state"]) == (3, "blocked")
    assert finalizers(cluster) == ["cloud", "control-plane", "credentials"]
    assert cluster.credentials()
    sandbox.aws.faults.down = False
    assert (teardown("delete", cluster.target, "--yes").exit_code, leftovers.alive()) == (0, {})


def test_credentials_that_were_deleted_first_are_never_replaced_by_others(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", aws=True)
    sandbox.management.delete("Secret", cluster.home.credentials_key)
    key, secret = sandbox.aws.keys.issue()
    ambient = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}

    result = blocked(teardown, cluster, "the cloud credentials are gone", env=ambient)

    assert (result.blockers, result.step("cloud")["state"]) == (["Secret clusters/ci-1-aws"], "blocked")
    assert not [call for call in sandbox.aws.calls if call.access_key_id == key]


def test_credentials_for_another_account_are_refused_before_the_first_write(sandbox, teardown):
    cluster = on_aws(sandbox)
    cluster.patch_record({"spec": {"cloud": {"aws": {"accountId": "000000000001"}}}})
    result = teardown("delete", cluster.target, "--yes")
    assert (result.exit_code, writes(sandbox)) == (4, [])
    assert "000000000001" in result.stderr


def test_a_context_is_cleaned_with_the_users_credentials_and_keeps_its_nodes(sandbox, teardown):
    cluster = on_aws(sandbox, "context")
    cluster.add_load_balancer("shop/kept")
    annotate(cluster.workload, "Service", "shop/kept", keep="true")
    stays, leftovers = left(cluster), cluster.cloud.leave_leftovers()
    env = {"AWS_ACCESS_KEY_ID": cluster.cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": cluster.cloud.secret_access_key}

    result = teardown("delete", cluster.target, "--yes", *aws_flags(cluster), env=env)

    assert (result.exit_code, left(cluster), leftovers.alive()) == (0, stays, {})


def test_when_the_workload_is_lost_for_good_the_cloud_step_does_its_work(sandbox, teardown):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data")
    disk = disk_of(cluster, "shop/data")
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)
    assert "--workload-gone" in blocker(teardown("delete", cluster.target, "--yes"))

    result = teardown("delete", cluster.target, "--yes", "--workload-gone")

    assert (result.exit_code, left(cluster)) == (0, [disk])
    assert result.step("load-balancers")["state"] == "skipped"
    assert [item for item in result.report["not_checked"] if item.startswith("--workload-gone")]


def test_a_thousand_owned_resources_across_pages_all_go(sandbox, teardown, monkeypatch):
    """That many in `make soak`. Otherwise fewer, with pages and batches that are smaller to match."""
    cluster = sandbox.cluster("ci-1", aws=True)
    make, owned = cluster.cloud.network, cluster.cloud.owned
    group = partial(make.group, prefix="k8s-elb-")
    counts = {make.disk: 880, make.interface: 60, group: 20, make.target_group: 20, make.load_balancer: 20}
    page = 18
    if not os.environ.get("SOAK"):
        # One call reads the tags of twenty load balancers or target groups.
        counts, page = {make.disk: 12, make.interface: 5, group: 5, make.target_group: 21, make.load_balancer: 5}, 4
        monkeypatch.setattr("kube_teardown.gate.attempts.BATCH", 10)
    made = {create(owned) for create, count in counts.items() for _ in range(count)}
    sandbox.aws.page_by(page)

    result = teardown("delete", cluster.target, "--yes", "--delete-orphan-disks")

    assert (result.exit_code, len(made), made & sandbox.aws.ids()) == (0, sum(counts.values()), set())
    assert len(result.step("cloud")["resources"]) == len(made)


def test_a_spot_request_that_may_not_be_cancelled_is_noted_before_its_instance_ends(sandbox, teardown):
    cluster = on_aws(sandbox)
    instance, request = cluster.cloud.network.spot_instance(cluster.cloud.owned)
    sandbox.aws.faults.denied.add("ec2:CancelSpotInstanceRequests")
    records = []
    sandbox.aws.faults.after_call.append(
        lambda call: instance in call.listed("InstanceId") and records.append(str(cluster.record()))
    )

    result = teardown("delete", cluster.target, "--yes")

    (line,) = (line for line in result.report["not_checked"] if request in line)
    assert (result.exit_code, sandbox.aws.ids() & {instance, request}) == (0, {request})
    assert "not allowed to ec2:CancelSpotInstanceRequests" in line
    assert request in records[0]
    (again,) = sandbox.aws.client("ec2").describe_spot_instance_requests()["SpotInstanceRequests"]
    assert again["InstanceId"] in sandbox.aws.ids()
    sandbox.aws.faults.denied.clear()
    paste(sandbox, line, "End that after: ")
    assert request not in sandbox.aws.ids()


def keeping_a_load_balancer_and_three_disks(sandbox):
    """Returns the cluster, and the tag that each should get."""
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web")
    annotate(cluster.workload, "Service", "shop/web", keep="true")
    for name in ("ledger", "archive", "cache"):
        cluster.add_claim(f"shop/{name}", pod=False, retain=name != "ledger")
    for name in ("ledger", "archive"):
        annotate(cluster.workload, "PersistentVolumeClaim", f"shop/{name}", keep="true")
    kept = left(cluster, "load-balancer") + left(cluster, "disk")
    return cluster, dict.fromkeys(kept, "true") | {disk_of(cluster, "shop/cache"): "retain"}


def register_again(cluster, record):
    """A new record of the cluster, which has none of the first one's notes."""
    metadata = {"name": record["metadata"]["name"]}
    lost = record["spec"]["kubeconfigSecretRef"] | {"name": "lost"}
    spec = {"cloud": record["spec"]["cloud"], "kubeconfigSecretRef": lost}
    cluster.sandbox.management.create(
        {"apiVersion": record["apiVersion"], "kind": record["kind"], "metadata": metadata, "spec": spec}
    )


def test_what_was_tagged_as_kept_outlives_a_later_run_that_has_no_record_of_it(sandbox, monkeypatch):
    cluster, kept = keeping_a_load_balancer_and_three_disks(sandbox)
    record = cluster.record()

    assert (run_directly(cluster).exit_code, cluster.record()) == (0, None)
    assert keep_tags(sandbox.aws) == kept

    cluster.cloud.create("disk", "orphan")
    cluster.cloud.create("load-balancer", "shop/lost")
    register_again(cluster, record)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", cluster.cloud.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", cluster.cloud.secret_access_key)
    report = run_directly(cluster, workload_gone=True, delete_orphan_disks=True)

    assert (report.exit_code, left(cluster)) == (0, sorted(kept)), report.message
    assert [kept[r.name] for r in report.step("cloud").resources if r.left_over] == ["retain"]

    register_again(cluster, record)
    report = run_directly(cluster, workload_gone=True, delete_retained=True)

    assert (report.exit_code, left(cluster)) == (0, sorted(id for id in kept if kept[id] == "true")), report.message


def test_under_the_released_iam_policy_a_teardown_finishes_and_says_what_it_could_not_tag(sandbox):
    cluster, kept = keeping_a_load_balancer_and_three_disks(sandbox)
    leftovers, nameless = (
        cluster.cloud.leave_leftovers(),
        cluster.cloud.network.disk({"ebs.csi.aws.com/cluster": "true"}),
    )
    under_the_released_policy(sandbox.aws)

    report = run_directly(cluster)

    assert (report.exit_code, left(cluster), leftovers.alive(), keep_tags(sandbox.aws)) == (0, sorted(kept), {}, {})
    assert len([line for line in report.not_checked if f"name no cluster: 1, such as {nameless}" in line]) == 1
    sandbox.aws.faults.allowed = None
    lines = [line for line in report.not_checked if "a later run without this record will not know" in line]
    denied = sorted(line.partition("(not allowed to ")[2].partition(")")[0] for line in lines)
    assert denied == ["ec2:CreateTags", "ec2:CreateTags", "elasticloadbalancing:AddTags"]  # One line for each value.
    for line in lines:
        paste(sandbox, line, "To write it: ")
    assert keep_tags(sandbox.aws) == kept


def test_delete_retained_obeys_a_keep_that_was_set_after_the_nodes_went(sandbox):
    cluster = on_aws(sandbox)
    for name in ("goes", "stays"):
        cluster.add_claim(f"shop/{name}", pod=False, retain=True)
    staying, volume = disk_of(cluster, "shop/stays"), volume_of(cluster, "shop/stays")
    stop_before_cloud(cluster)
    annotate(cluster.workload, "PersistentVolume", volume, keep="true")

    report = run_directly(cluster, delete_retained=True, strict=True)

    assert (left(cluster), keep_tags(sandbox.aws), report.exit_code) == ([staying], {staying: "true"}, 0)


def test_delete_retained_takes_no_node_for_a_stranger(sandbox, monkeypatch):
    monkeypatch.setattr(cloud_step, "SAMPLE", 1)
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    untagged = cluster.cloud.network.instance({})
    cluster.workload.create(new("v1", "Node", "zz-last", spec={"providerID": cluster.cloud.provider_id(untagged)}))
    attach(sandbox.aws, disk_of(cluster, "shop/data"), untagged)

    with in_the_sandboxs_aws(sandbox):
        planned = look(cluster, delete_retained=True)

    assert [row.reason for row in planned.step("volumes").resources if row.action == "keep"] == []


def test_full_notes_keep_everything_but_pass_nothing_off_as_the_users_choice(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/cache", pod=False, retain=True)
    retained, unnoted = disk_of(cluster, "shop/cache"), cluster.cloud.create("disk", "unnoted")
    disk, balancer = cluster.cloud.create("disk", "leaked"), cluster.cloud.create("load-balancer", "shop/leaked")
    stop_before_cloud(cluster)
    full = {
        notes.KEPT_DISKS.key: f"{notes.OVERFLOW}\n{retained}",
        notes.KEPT_LOAD_BALANCERS.key: notes.OVERFLOW,
        notes.DOOMED_DISKS.key: disk,
        notes.DOOMED_LOAD_BALANCERS.key: cluster.cloud.address(balancer),
    }
    cluster.patch_record({"metadata": {"annotations": full}})

    report = run_directly(cluster, strict=True)

    assert left(cluster) == sorted((retained, unnoted, disk, balancer))
    assert keep_tags(sandbox.aws) == {retained: "retain", unnoted: "true"}
    assert (report.exit_code, report.left_over) == (5, 3)


def test_a_leaked_disk_that_may_not_be_deleted_is_left_over(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/lost")
    disk = leak_the_disk_of(cluster, "shop/lost")
    sandbox.aws.client("ec2").delete_tags(Resources=[disk], Tags=[{"Key": key} for key in cluster.cloud.owned])

    report = run_directly(cluster, strict=True)

    assert (report.exit_code, report.left_over) == (5, 1)
