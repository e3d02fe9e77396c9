"""Each way to name a cluster on Google Cloud or Azure leads to its `cloud` step, through the command."""

import threading

import pytest
import yaml

from kube_teardown.kube.errors import ApiError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.garden import Garden
from kube_teardown.sandbox.objects import dig, is_deleting, new, uid_of
from kube_teardown.sandbox.standins import csi
from kube_teardown.sandbox.standins.cluster_api import CLUSTER
from tests.release import fixtures
from tests.support.blocking import blocked
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for
from tests.support.machines import with_cluster_api
from tests.support.seen import disk_of, left, says, writes
from tests.support.setups import age_leases
from tests.support.shoots import HOSTED, refusal
from tests.support.waiting import eventually
from tests.support.wrapping import without, wrapped

pytestmark = pytest.mark.without_prefect

LIBRARY = {"gcp": "google.api_core", "azure": "azure.identity"}
IN_TREE = {"gcp": "kubernetes.io/gce-pd", "azure": "kubernetes.io/azure-disk"}


@pytest.fixture(params=["gcp", "azure"])
def cloud(request):
    return request.param


def furnish(cluster):
    """Returns what only the `cloud` step removes."""
    cluster.add_load_balancer("shop/web", wait=False)
    cluster.add_claim("shop/data", pod=False, wait=False)
    cluster.settle()
    leftovers = cluster.cloud.leave_leftovers()
    assert leftovers.alive()
    return leftovers


def on(sandbox, cloud, record="managed", **options):
    cluster = sandbox.cluster("ci-1", record, cloud=cloud, latency=0, **options)
    cluster.add_machines(1)
    return cluster, furnish(cluster)


def under_cluster_api(sandbox, cloud):
    cluster = sandbox.cluster("ci-1", "context", cloud=cloud, latency=0)
    system = with_cluster_api(cluster)
    system.add_deployment(1)
    return cluster, system, furnish(cluster)


def deleted_by_us(result):
    return [row["name"] for row in result.step("cloud")["resources"] if row["action"] == "delete"]


def assert_is_clean(result, cluster, leftovers, but=()):
    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert deleted_by_us(result)
    assert (leftovers.alive(), [kind for kind, _ in cluster.cloud.inventory() if kind not in but]) == ({}, [])


@pytest.mark.parametrize("record", ["kubermatic", "kubermatic-2020"])
def test_a_kubermatic_cluster_needs_no_option(sandbox, teardown, cloud, record):
    cluster, leftovers = on(sandbox, cloud, record)

    assert_is_clean(teardown("delete", cluster.target, "--yes"), cluster, leftovers)
    assert (cluster.record(), cluster.credentials()) == (None, None)


def test_keys_in_kubermatics_spec_are_used_and_never_shown(sandbox, teardown, cloud):
    cluster, leftovers = on(sandbox, cloud, "kubermatic")
    keys = cluster.cloud.secret_data()
    cluster.patch_record({"spec": {"cloud": {cloud: keys}}})
    sandbox.management.patch("Secret", cluster.home.credentials_key, {"data": None})

    result = teardown("delete", cluster.target, "--yes", "--verbose")

    assert_is_clean(result, cluster, leftovers)
    assert (keys.get("serviceAccount") or keys["clientSecret"]) not in result.output


def test_without_the_extra_a_kubermatic_cluster_goes_as_before_and_the_report_says_so(
    sandbox, real_teardown, tmp_path, cloud
):
    cluster, leftovers = on(sandbox, cloud, "kubermatic")

    result = real_teardown.installed(
        "delete", cluster.target, "--yes", program=wrapped(tmp_path, without(LIBRARY[cloud]))
    )

    assert (result.exit_code, cluster.record(), sandbox.cloud(cloud).calls) == (0, None, [])
    assert says(result.report["not_checked"], "the cloud:", f"pip install 'kube-teardown[{cloud}]'")
    assert leftovers.alive()


def test_what_an_earlier_release_began_goes_on_without_its_cloud(sandbox, teardown, cloud):
    cluster, _ = on(sandbox, cloud, "kubermatic")
    ours = [f"kubermatic.k8c.io/cleanup-in-cluster-{each}" for each in ("lb", "pv")]
    annotations = {"kube-teardown.dev/paused": "true", "kube-teardown.dev/format": "1"}
    metadata = {"annotations": annotations, "finalizers": [*cluster.record()["metadata"]["finalizers"], *ours]}
    cluster.patch_record({"metadata": metadata, "spec": {"pause": True}})
    cluster.delete_record()

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, cluster.record(), sandbox.cloud(cloud).calls) == (0, None, [])
    assert says(result.report["not_checked"], "the cloud:", "begun by an earlier release")


def test_what_began_with_its_cloud_is_not_finished_without_the_extra(sandbox, teardown, real_teardown, tmp_path, cloud):
    cluster, leftovers = on(sandbox, cloud, "kubermatic")
    cluster.stick("shop/web")
    blocked(teardown, cluster, "finalizer")
    cluster.unstick("shop/web")

    lacking = real_teardown.installed("plan", cluster.target, program=wrapped(tmp_path, without(LIBRARY[cloud])))

    assert (lacking.exit_code, f"kube-teardown[{cloud}]" in lacking.output) == (2, True)
    assert dig(cluster.record(), "metadata", "annotations", "kube-teardown.dev/format") == "2"
    assert_is_clean(teardown("delete", cluster.target, "--yes"), cluster, leftovers)


def test_a_kubermatic_cluster_that_never_got_a_resource_group_asks_no_cloud(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "kubermatic", cloud="azure")
    cluster.patch_record({"spec": {"cloud": {"azure": {"resourceGroup": ""}}}})

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, says(result.report["not_checked"], "the cloud:", "resourceGroup")) == (0, True)


def test_a_retained_disk_in_a_group_that_kubermatic_deletes_is_a_refusal(sandbox, teardown):
    cluster, _ = on(sandbox, "azure", "kubermatic", kubermatic_controller=True)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    disk = disk_of(cluster, "shop/ledger")

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, disk.rpartition("/")[2] in result.output) == (4, True)
    assert (writes(sandbox, leases=False), is_deleting(cluster.record())) == ([], False)
    assert teardown("delete", cluster.target, "--yes", "--delete-retained").exit_code == 0
    assert (left(cluster), cluster.record()) == ([], None)


def test_that_refusal_needs_no_extra(sandbox, real_teardown, tmp_path):
    cluster, _ = on(sandbox, "azure", "kubermatic", kubermatic_controller=True)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    volume = disk_of(cluster, "shop/ledger").rpartition("/")[2]
    delete, program = ("delete", cluster.target, "--yes"), wrapped(tmp_path, without(LIBRARY["azure"]))

    result = real_teardown.installed(*delete, program=program)

    assert (result.exit_code, volume in result.report["message"]) == (4, True)
    assert (writes(sandbox, leases=False), sandbox.cloud("azure").calls) == ([], [])
    assert real_teardown.installed(*delete, "--delete-retained", program=program).exit_code == 0


@pytest.mark.parametrize(("group", "exit_code"), [("KUBERNETES-ci-1", 4), ("backups", 0)])
def test_without_a_cloud_cluster_api_refuses_for_a_kept_disk_beside_its_nodes(sandbox, teardown, group, exit_code):
    cluster, system, _ = under_cluster_api(sandbox, "azure")
    disk = f"/subscriptions/{cluster.cloud.subscription_id}/resourceGroups/{group}/providers/Microsoft.Compute/disks/d"
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], **cluster.cloud.in_tree_source(disk)}
    cluster.workload.create(new("v1", "PersistentVolume", "archive", spec=spec))

    result = teardown("delete", system.target, "--yes")

    assert (result.exit_code, "PersistentVolume archive. Have the group" in result.output) == (
        exit_code,
        bool(exit_code),
    )
    assert bool(writes(sandbox, leases=False)) == (exit_code == 0)


@pytest.mark.parametrize("named", [False, True], ids=["auto", "by-name"])
def test_cluster_api_finds_its_cloud_by_its_nodes(sandbox, teardown, cloud, named):
    cluster, system, leftovers = under_cluster_api(sandbox, cloud)
    option = cloud if named else "auto"

    result = teardown("delete", system.target, "--yes", "--cloud", option, env=cluster.cloud.credentials_env())

    assert_is_clean(result, cluster, leftovers)
    assert sandbox.management.get(CLUSTER, system.key) is None


def test_cluster_api_is_asked_for_no_credentials_and_the_users_are_used(sandbox, teardown, cloud):
    cluster, system, _ = under_cluster_api(sandbox, cloud)

    result = teardown("plan", system.target, "--cloud", "auto", env=cluster.cloud.credentials_env())

    assert deleted_by_us(result)
    assert {each.name for each in sandbox.audit("teardown") if each.resource == "secrets"} <= {"ci-1-kubeconfig"}


def test_a_role_that_ends_with_the_control_plane_stops_nothing_and_the_report_says_so(sandbox, teardown, cloud):
    cluster, system, leftovers = under_cluster_api(sandbox, cloud)
    faults = sandbox.cloud(cloud).faults
    faults.before_call.append(lambda call: sandbox.management.get(CLUSTER, system.key) or faults.denied.add("*"))

    result = teardown("delete", system.target, "--yes", "--cloud", "auto", env=cluster.cloud.credentials_env())

    assert (result.exit_code, says(result.report["not_checked"], "the control plane's end")) == (0, True)
    assert [name.split()[0] for name in leftovers.alive()] == ["route"]


def as_shoot(sandbox, cloud, record):
    cluster = sandbox.cluster("ci-1", record, cloud=cloud, latency=0)
    garden = Garden(cluster)
    worker = cluster.cloud.create("instance", "worker")
    cluster.workload.patch("Node", "worker", {"spec": {"providerID": cluster.cloud.provider_id(worker)}})
    return cluster, garden, furnish(cluster)


def test_a_shoot_needs_no_name_in_the_cloud(sandbox, teardown, cloud):
    cluster, garden, leftovers = as_shoot(sandbox, cloud, "context")

    result = teardown("delete", garden.target, "--yes", "--cloud", "auto", env=cluster.cloud.credentials_env())

    assert_is_clean(result, cluster, leftovers)
    assert garden.shoot() is None


def test_a_shoot_that_is_missing_while_its_workers_run_is_a_refusal(sandbox, teardown, cloud):
    cluster, garden, leftovers = as_shoot(sandbox, cloud, "managed")
    cluster.patch_record({"spec": {"kubeconfigSecretRef": None, "machines": None, "controlPlane": HOSTED}})
    cluster.stick("shop/web")
    blocked(teardown, cluster, "finalizer")
    sandbox.management.patch("Shoot", garden.key, {"metadata": {"finalizers": None}})
    sandbox.management.delete("Shoot", garden.key)

    assert "so it may be a running cluster" in refusal(cluster, workload_gone=True)
    assert leftovers.alive() == leftovers


def add_retained_volume(cluster, key, in_tree, keep):
    """One as a provisioner makes it for a claim. Returns its disk."""
    account, plane = cluster.cloud, cluster.workload
    claim = plane.create(
        new("v1", "PersistentVolumeClaim", key, spec=manifests.claim_spec() | {"storageClassName": ""})
    )
    name, driver = f"pvc-{uid_of(claim)}", account.dialect.csi_driver
    disk = account.create("disk", name, claim)
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": "Retain",
        "storageClassName": "retain",
        "claimRef": {field: claim["metadata"][field] for field in ("namespace", "name", "uid")},
        **(account.in_tree_source(disk) if in_tree else {"csi": {"driver": driver, "volumeHandle": disk}}),
    }
    annotations = {csi.PROVISIONED_BY: IN_TREE[account.dialect.provider] if in_tree else driver}
    annotations |= {"kube-teardown.dev/keep": "true"} if keep else {}
    plane.create(new("v1", "PersistentVolume", name, {"annotations": annotations}, spec=spec))
    return disk


@pytest.mark.parametrize("in_tree", [True, False], ids=["in-tree", "csi"])
def test_a_volume_leads_to_its_disk(sandbox, teardown, cloud, in_tree):
    cluster = sandbox.cluster("ci-1", cloud=cloud, latency=0)
    cluster.add_machines(1)
    retained = add_retained_volume(cluster, "shop/data", in_tree, keep=False)
    kept = add_retained_volume(cluster, "shop/ledger", in_tree, keep=True)
    run = new_run(cluster.target, options_for(sandbox))  # Past `nodes`, no driver is left to delete a disk for us.
    with (
        in_the_sandboxs_aws(sandbox),
        in_background(run, lambda names: "nodes" in names and run.ctx.stop("a crash")) as first,
    ):
        first.wait()
    assert left(cluster) == sorted([retained, kept])

    result = teardown("delete", cluster.target, "--yes", "--delete-retained")

    assert (result.exit_code, left(cluster)) == (0, [kept])
    assert "cloud: tag as kept: Disk" in result.stderr


def test_another_clouds_name_is_refused_in_words_that_fit(sandbox, teardown, cloud):
    _, system, _ = under_cluster_api(sandbox, cloud)

    refused, plain = teardown("delete", system.target, "--yes", "--cloud", "aws"), teardown("plan", system.target)

    assert (refused.exit_code, f"spec.cloud.{cloud}" in refused.output, writes(sandbox)) == (4, True, [])
    assert "--cloud auto" in plain.output
    assert "--aws-" not in refused.output + plain.output


def test_with_no_usable_credentials_cloud_auto_is_blocked_before_any_write(sandbox, teardown, cloud):
    cluster, _ = on(sandbox, cloud, "context")
    none = {"GOOGLE_APPLICATION_CREDENTIALS": "", "AZURE_CLIENT_SECRET": "expired"}

    result = teardown("delete", cluster.target, "--yes", "--cloud", "auto", "--timeout", "15s", env=none)

    assert (result.exit_code, "credentials" in result.report["message"], writes(sandbox)) == (3, True, [])


def test_a_saved_plan_of_a_context_finds_its_cloud_again(sandbox, teardown, tmp_path, cloud):
    cluster, leftovers = on(sandbox, cloud, "context")
    env, file = cluster.cloud.credentials_env(), tmp_path / "plan.json"

    assert teardown("plan", cluster.target, "--cloud", "auto", "--out", file, env=env).exit_code == 0
    result = teardown("delete", "--plan", file, env=env)

    assert (result.exit_code, bool(deleted_by_us(result)), left(cluster, "load-balancer")) == (0, True, [])
    assert [name for name in leftovers.alive() if not name.startswith("route")] == []


def test_a_saved_plan_is_stale_once_the_record_reaches_further(sandbox, teardown, tmp_path, cloud):
    cluster, _ = on(sandbox, cloud)
    further = {"gcp": {"networkProject": "shared-network"}, "azure": {"otherResourceGroups": ["shared-network"]}}
    assert teardown("plan", cluster.target, "--out", tmp_path / "plan.json").exit_code == 0
    cluster.patch_record({"spec": {"cloud": {cloud: further[cloud]}}})

    result = teardown("delete", "--plan", tmp_path / "plan.json")

    assert (result.exit_code, result.report["cause"], writes(sandbox, leases=False)) == (4, "stale-plan", [])


def manifest_of(cluster, folder):
    """Takes the record away, so that it can be registered."""
    record = cluster.record()
    cluster.delete_record()
    (file := folder / "cluster.yaml").write_text(yaml.safe_dump(record | {"metadata": {"name": cluster.name}}))
    return file


def test_a_registered_cluster_is_finished_after_a_kill_in_the_middle_of_cloud(sandbox, real_teardown, tmp_path, cloud):
    cluster, leftovers = on(sandbox, cloud)
    assert real_teardown("register", manifest_of(cluster, tmp_path)).exit_code == 0
    killed = threading.Event()

    def kill_at_the_first_write(call):
        if call.action and call.method in ("DELETE", "PUT") and not killed.is_set():
            killed.set()
            run.kill()

    sandbox.cloud(cloud).faults.after_call.append(kill_at_the_first_write)
    run = real_teardown.start("delete", cluster.target, "--yes")
    assert run.wait().exit_code == -9
    assert "kube-teardown.dev/cloud" in cluster.record()["metadata"]["finalizers"]
    age_leases(sandbox)

    result = real_teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, leftovers.alive(), left(cluster), cluster.record()) == (0, {}, [], None)


def test_an_older_crd_is_named_as_the_cause(sandbox, teardown, tmp_path, cloud):
    cluster = sandbox.cluster("ci-1", cloud=cloud)
    file, system, released = manifest_of(cluster, tmp_path), with_cluster_api(cluster), fixtures.interface("crd")
    path = sandbox.management.path("ManagedCluster", "")
    sandbox.management.patch("CustomResourceDefinition", released["metadata"]["name"], {"spec": released["spec"]})

    def is_refused():
        try:
            sandbox.management.request("POST", f"{path}?dryRun=All", body=yaml.safe_load(file.read_text()))
        except ApiError as error:
            return "spec.cloud" in str(error)

    try:
        eventually(is_refused)
        results = (
            teardown("register", file),
            teardown("delete", system.target, "--yes", "--cloud", "auto", env=cluster.cloud.credentials_env()),
        )
    finally:
        teardown("install")

    for result in results:
        assert (result.exit_code, f"spec.cloud.{cloud}; run `teardown install`" in result.output) == (2, True)
    eventually(lambda: not is_refused())
    assert teardown("register", file).exit_code == 0


def test_a_cloud_that_an_older_crd_hides_is_not_taken_for_none(sandbox, teardown, cloud):
    cluster, released = sandbox.cluster("ci-1", cloud=cloud), fixtures.interface("crd")
    sandbox.management.patch("CustomResourceDefinition", released["metadata"]["name"], {"spec": released["spec"]})
    try:
        eventually(lambda: cluster.record()["spec"]["cloud"] == {})
        result, written = teardown("delete", cluster.target, "--yes"), writes(sandbox)
    finally:
        teardown("install")

    assert (result.exit_code, "run `teardown install`" in result.output, written) == (2, True, [])
    eventually(lambda: cloud in cluster.record()["spec"]["cloud"])
