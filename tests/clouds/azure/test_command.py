"""A whole teardown on Azure, through the command."""

import pytest

pytestmark = pytest.mark.without_prefect


def test_what_the_controllers_left_goes_and_a_neighbour_stays(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", cloud="azure", latency=0)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web", wait=False)
    cluster.add_claim("shop/data", pod=False, wait=False)
    cluster.add_claim("shop/ledger", retain=True, pod=False, wait=False)
    cluster.settle()
    leftovers, decoys = cluster.cloud.leave_leftovers(), cluster.cloud.plant_decoys()

    plan = teardown("plan", cluster.target)
    assert (plan.exit_code, sandbox.cloud("azure").writes()) == (0, [])
    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, leftovers.alive(), decoys.alive()) == (0, {}, decoys)
    assert [kind for kind, _ in cluster.cloud.inventory()] == ["disk"]
