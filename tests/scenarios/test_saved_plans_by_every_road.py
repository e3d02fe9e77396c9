"""A saved plan also binds what goes along with something else, and holds late in a teardown."""

import pytest

from kube_teardown.sandbox.garden import Garden
from tests.support import operators
from tests.support.direct import in_background, in_the_sandboxs_aws, new_run, options_for
from tests.support.seen import left, writes
from tests.support.setups import add_bound_volume, on_aws, take_fence_down

pytestmark = pytest.mark.without_prefect
APPLY = "delete", "--plan", "plan.json"


def assert_stale(result, *named):
    assert (result.exit_code, result.report["cause"]) == (4, "stale-plan"), result
    assert all(each in f"{result.blockers} {result.report['message']}" for each in named), result


def stop_after_nodes(sandbox, target):
    run = new_run(target, options_for(sandbox))
    stopping = in_background(run, lambda names: "nodes" in names and run.ctx.stop("a crash"))
    with in_the_sandboxs_aws(sandbox), stopping as started:
        assert started.wait().step("nodes").state == "done"


def test_what_would_go_with_a_machine_or_with_a_planned_object(cluster, teardown):
    workload, plan = cluster.workload, ("plan", cluster.target, "--delete-external-resources", "--out", "plan.json")
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [min(cluster.site.ready_nodes)]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    scratch, orders = (f"arn:aws:sqs:eu-central-1:123456789012:{name}" for name in ("scratch", "orders"))
    with operators.running(cluster, ["Queue"]) as them:
        them.add("Queue", "shop/jobs", scratch)
        cluster.add_registry()
        workload.patch("Config", "cluster", {"spec": {"storage": {"managementState": "Unmanaged"}}})
        assert teardown(*plan).exit_code == 0
        add_bound_volume(cluster, "shop/local", {"local": {"path": "/data"}}, "Retain", "", nodeAffinity=affinity)
        workload.patch("Queue", "shop/jobs", {"status": {"ackResourceMetadata": {"arn": orders}}})
        workload.patch("Config", "cluster", {"spec": {"storage": {"managementState": "Managed"}}})

        assert_stale(teardown(*APPLY), "shop/local", f"Queue shop/jobs with {orders}", "cluster with its storage")
        assert not writes(cluster.sandbox)
        assert (teardown(*plan).exit_code, teardown(*APPLY).exit_code, them.outside) == (0, 0, {})


def test_what_a_host_would_delete_after_nodes(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", "context")
    garden = Garden(cluster)
    stop_after_nodes(sandbox, garden.target)
    assert teardown("plan", garden.target, "--out", "plan.json").exit_code == 0
    take_fence_down(cluster)
    cluster.add_claim("shop/late", pod=False)
    before = left(cluster), writes(sandbox)

    assert_stale(teardown(*APPLY), "shop/late")
    assert (left(cluster), writes(sandbox)) == before
    assert "shop/late" in teardown("plan", garden.target, "--out", "plan.json", json=False).stdout
    assert (teardown(*APPLY).exit_code, garden.shoot(), left(cluster)) == (0, None, [])


def test_a_stale_plan_changes_nothing_after_nodes_either(sandbox, teardown):
    cluster = on_aws(sandbox)
    stop_after_nodes(sandbox, cluster.target)
    planned = cluster.cloud.create("load-balancer", "old/web")
    cluster.patch_record({"spec": {"deleteCredentials": False}})
    assert teardown("plan", cluster.target, "--out", "plan.json").exit_code == 0
    cluster.patch_record({"spec": {"deleteCredentials": True}})
    before = len(writes(sandbox))

    assert_stale(teardown(*APPLY), "Secret")
    assert (left(cluster), writes(sandbox)[before:]) == ([planned], [])


def test_a_plan_for_a_dead_cluster_is_for_one_account(sandbox, teardown):
    def keys():
        return dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), sandbox.aws.keys.issue(), strict=True))

    cloud = sandbox.aws.cloud("ci-1")
    cloud.create("load-balancer", "old/web")
    assert teardown("plan", f"aws/{cloud.region}/ci-1", "--out", "plan.json", env=keys()).exit_code == 0
    sandbox.aws.reset()

    assert_stale(teardown(*APPLY, env=keys()), f"account {sandbox.aws.account_id}")
