"""A saved plan is applied to the end, whatever the target, the choices and the state of the teardown."""

import os

import pytest

from kube_teardown import read_plan
from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark
from kube_teardown.sandbox.controllers.kind import Kind
from kube_teardown.sandbox.garden import Garden
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.standins.external_dns import deployment
from tests.support import dead, eks
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for
from tests.support.dns import address_of
from tests.support.machines import with_cluster_api
from tests.support.seen import left
from tests.support.setups import on_aws
from tests.support.waiting import eventually

pytestmark = [pytest.mark.without_prefect, pytest.mark.skipif(not os.environ.get("SOAK"), reason="for make soak")]


def keys_of(cloud):
    return {"AWS_ACCESS_KEY_ID": cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": cloud.secret_access_key}


def furnished(cluster):
    cluster.add_load_balancer("shop/web", wait=False)
    cluster.add_claim("shop/data", pod=False, wait=False)
    cluster.settle()
    return cluster


@pytest.fixture
def apply(teardown):
    def plan_and_apply(target, *flags, env=None):
        saved = teardown("plan", target, *flags, "--out", "plan.json", env=env)
        assert saved.exit_code == 0, saved
        result = teardown("delete", "--plan", "plan.json", "--confirm-timeout", "5s", "--timeout", "90s", env=env)
        assert (result.exit_code, result.report["outcome"]) == (0, "deleted"), result

    return plan_and_apply


@pytest.mark.parametrize("is_named", [False, True])
def test_a_context_with_its_cloud_and_the_choices_to_delete_more(sandbox, apply, is_named):
    cluster = furnished(on_aws(sandbox, "context"))
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    cluster.cloud.create("disk", "pvc-orphan")
    cluster.cloud.create("load-balancer", "old/web")
    named = "--aws-region", cluster.cloud.region, "--aws-cluster-name", cluster.name
    flags = *(named if is_named else ("--cloud", "auto")), "--delete-retained", "--delete-orphan-disks"

    apply(cluster.target, *flags, env=keys_of(cluster.cloud))

    assert left(cluster, "disk") + left(cluster, "load-balancer") == []


def test_a_dead_cluster(sandbox, apply):
    cloud = sandbox.aws.cloud("ci-1")
    dead.left_by_eks(cloud)
    cloud.create("disk", "pvc-orphan")
    cloud.create("load-balancer", "old/web")

    apply(f"aws/{cloud.region}/ci-1", "--delete-orphan-disks", env=keys_of(cloud))

    assert not {kind for kind, _ in cloud.inventory()} & {"disk", "load-balancer"}


def test_kubermatic(sandbox, apply):
    cluster = sandbox.cluster("a1b2", "kubermatic", kubermatic_controller=True)
    cluster.add_machines(1)
    apply(furnished(cluster).target)
    assert (left(cluster), cluster.record()) == ([], None)


def test_cluster_api(sandbox, apply):
    cluster = sandbox.cluster("ci-1")
    with_cluster_api(cluster).add_deployment(1)
    furnished(cluster)
    apply("cluster-api/fleet/ci-1")
    assert left(cluster) == []


def test_a_shoot(sandbox, apply):
    cluster = sandbox.cluster("ci-1", "context")
    garden = Garden(cluster)
    furnished(cluster)
    apply(garden.target)
    assert (left(cluster), garden.shoot()) == ([], None)


def test_kind(sandbox, apply, kind_program):
    cluster, kind = sandbox.cluster("ci-1", "context"), Kind(sandbox)
    cluster.add_node("ci-1-control-plane")
    kind.add_cluster("ci-1", furnished(cluster).workload)
    apply("kind/ci-1", env=kind.env)
    assert (left(cluster), list(kind.docker.containers)) == ([], [])


def test_eks_whose_control_plane_is_kept(sandbox, apply):
    cluster, _ = eks.furnished(sandbox)
    apply(cluster.target, "--keep-control-plane", "--delete-retained", env=cluster.keys)
    assert (cluster.exists, left(cluster.cluster, "disk")) == (True, [])


def test_a_lost_cluster(sandbox, apply, closed_port):
    cluster = furnished(on_aws(sandbox))
    data = {"kubeconfig": cluster.workload.kubeconfig(url=closed_port)}
    cluster.management.apply(new("v1", "Secret", cluster.home.kubeconfig_key, stringData=data))
    apply(cluster.target, "--workload-gone", "--delete-orphan-disks")
    assert left(cluster, "load-balancer") == []


def test_a_pending_claim_and_dns_records(sandbox, apply):
    cluster, zone = furnished(on_aws(sandbox)), HostedZone(sandbox.aws)
    before = zone.records()
    cluster.workload.create(deployment({"txt-owner-id": "ci-1"}))
    zone.add(alias("shop.example.com", address_of(cluster, "shop/web")), mark("a-shop.example.com", "ci-1"))
    cluster.latency["provisioning"] = 600
    cluster.add_claim("shop/slow", pod=False, wait=False)
    eventually(lambda: cluster.workload.get("PersistentVolumeClaim", "shop/slow")["metadata"].get("annotations"))
    apply(cluster.target)
    assert (left(cluster), zone.records()) == ([], before)


@pytest.mark.parametrize("step", ["fence", "volumes", "nodes"])
def test_a_teardown_that_has_begun(sandbox, apply, step):
    cluster = furnished(on_aws(sandbox))
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    run = new_run(cluster.target, options_for(sandbox))
    stopping = in_background(run, lambda names: step in names and run.ctx.stop("a crash"))
    with in_the_sandboxs_aws(sandbox), stopping as started:
        assert started.wait().step(step).state == "done"
    apply(cluster.target, "--delete-retained")
    assert left(cluster) == []


@pytest.mark.parametrize("record", ["context", "kubermatic"])
def test_a_release_forgets_the_plan(sandbox, teardown, tmp_path, record):
    cluster = sandbox.cluster("a1b2", record)
    cluster.add_machines(1)
    assert teardown("plan", cluster.target, "--out", "plan.json").exit_code == 0
    if record == "kubermatic":  # So that it outlasts the release.
        held = [*cluster.record()["metadata"]["finalizers"], "example.com/hold"]
        cluster.patch_record({"metadata": {"finalizers": held}})
    run = new_run(cluster.target, read_plan(tmp_path / "plan.json").bind(options_for(sandbox)))
    with in_background(run, lambda names: "fence" in names and run.ctx.stop("a crash")) as started:
        assert started.wait().step("fence").state == "done"

    assert teardown("release", cluster.target, "--yes").exit_code == 0
    cluster.add_load_balancer("shop/late")

    assert teardown("plan", cluster.target).exit_code == 0
