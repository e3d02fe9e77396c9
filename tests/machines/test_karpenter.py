from tests.support.machines import add_pod_on, tear_down, with_karpenter
from tests.support.seen import writes


def test_a_controller_that_runs_only_on_its_own_nodes_is_refused(sandbox, cluster):
    with_karpenter(cluster).add_pool("spot", 1)
    add_pod_on(cluster, "karpenter-spot-0", "karpenter/controller", {"labels": {"app.kubernetes.io/name": "karpenter"}})

    report = tear_down(sandbox, cluster.target)

    assert (report.exit_code, writes(sandbox)) == (4, [])
    assert "runs only on its own nodes" in report.message
