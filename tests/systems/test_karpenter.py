from tests.support.direct import in_background, machine_run
from tests.support.machines import add_pod_on, tear_down, with_karpenter
from tests.support.order import assert_before
from tests.support.seen import deleted, left, writes


def test_a_controller_that_runs_only_on_its_own_nodes_is_refused(sandbox, cluster):
    with_karpenter(cluster).add_pool("spot", 1)
    add_pod_on(cluster, "karpenter-spot-0", "karpenter/controller", {"labels": {"app.kubernetes.io/name": "karpenter"}})

    report = tear_down(sandbox, cluster.target)

    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert "runs only on its own nodes" in report.message


def test_a_node_class_that_its_provider_holds_goes_after_its_claims_and_before_the_other_system(sandbox, cluster):
    with_karpenter(cluster).add_pool("spot", 1)

    assert (tear_down(sandbox, cluster.target).exit_code, left(cluster)) == (0, [])
    assert_before(sandbox, ("NodeClaim ", "Node karpenter-"), "EC2NodeClass ")
    assert_before(sandbox, "EC2NodeClass ", "MachineDeployment ")


def test_one_machine_waits_for_a_do_not_disrupt_pod_that_comes_during_the_drain(sandbox, cluster):
    (host,) = with_karpenter(cluster).add_pool("spot", 1)
    sign = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    add_pod_on(cluster, host.node, "shop/job", sign)

    with in_background(machine_run(sandbox, f"karpenter/{host.machine}", cluster.target)) as run:
        run.blocker("do-not-disrupt")
        add_pod_on(cluster, host.node, "shop/late", sign)
        cluster.workload.delete("Pod", "shop/job")
        run.until(lambda: [blocker.name for blocker in run.report.step("drain").blockers] == ["late"])

    assert not deleted(sandbox, "nodeclaims")
