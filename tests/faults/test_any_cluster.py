"""Steps asked for in any order, on any cluster. `make faults` runs the examples, and `make soak` draws more."""

import os

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from kube_teardown.tables import order
from tests.support.direct import run_directly
from tests.support.order import assert_order
from tests.support.seen import disk_of, left

PARTS = {
    "load-balancers": ("load_balancer", "ingress", "gateway"),
    "volumes": ("claim", "stateful_set"),
    "credentials-requests": ("credentials_request",),
}
IN_THE_CLOUD = {
    "load-balancers": "load-balancer",
    "volumes": "disk",
    "image-registry": "bucket",
    "credentials-requests": "user",
    "nodes": "instance",
}
STAND_INS = ("load-balancer", "csi", "kubelet", "machines", "registry", "credentials")


@pytest.mark.timeout(900)  # `make soak` tears 33 clusters down in it.
@settings(
    max_examples=30,
    phases=[Phase.explicit, Phase.generate] if os.environ.get("SOAK") else [Phase.explicit],
    suppress_health_check=list(HealthCheck),
)
@example(
    parts=["load_balancer", "ingress", "gateway", "claim", "stateful_set", "credentials_request"],
    has_registry=True,
    machines=2,
    absent=set(),
    latencies=dict.fromkeys(STAND_INS, 0) | {"load-balancer": 0.3, "csi": 0.3},
    alone=["nodes", "volumes", "credentials-requests", "fence", "credentials"],
)
@example(
    parts=["load_balancer", "claim", "credentials_request"],
    has_registry=True,
    machines=1,
    absent={"volumes", "image-registry", "cloud"},
    latencies=dict.fromkeys(STAND_INS, 0.05) | {"credentials": 0.3},
    alone=["volumes", "load-balancers"],
)
@example(
    parts=["ingress", "claim", "credentials_request"],
    has_registry=False,
    machines=1,
    absent={"load-balancers", "credentials-requests", "nodes"},
    latencies=dict.fromkeys(STAND_INS, 0),
    alone=[],
)
@given(
    parts=st.lists(st.sampled_from([part for parts in PARTS.values() for part in parts]), min_size=2, max_size=6),
    has_registry=st.booleans(),
    machines=st.integers(1, 3),
    absent=st.sets(st.sampled_from(order.with_finalizer()[:-1]), max_size=3),
    latencies=st.fixed_dictionaries(dict.fromkeys(STAND_INS, st.sampled_from([0, 0.05, 0.3]))),
    alone=st.lists(st.sampled_from(("fence", *order.with_finalizer())), max_size=5),
)
def test_any_cluster_goes_in_order_however_its_steps_are_asked_for(
    sandbox, parts, has_registry, machines, absent, latencies, alone
):
    sandbox.reset()
    cluster, neighbour = sandbox.cluster("ci-1", latency=latencies), sandbox.cluster("ci-12", plane="neighbour")
    for each in (cluster, neighbour):
        each.add_machines(machines)
        each.add_claim("shop/ledger", retain=True, wait=False)
        for number, part in enumerate(parts):
            getattr(each, f"add_{part}")(f"shop/n{number}", wait=False)
        if has_registry:
            each.add_registry(wait=False)
        each.settle()
    cluster.patch_record(
        {"metadata": {"finalizers": [f"kube-teardown.dev/{s}" for s in order.with_finalizer() if s not in absent]}}
    )
    cluster.delete_record()
    stays = {disk_of(cluster, "shop/ledger")}.union(*(left(cluster, IN_THE_CLOUD.get(step, "")) for step in absent))
    before = neighbour.workload.snapshot(), neighbour.record(), neighbour.credentials(), left(neighbour)

    for step in alone:
        if cluster.record():
            assert run_directly(cluster, step=step).exit_code in (0, 4)
    assert run_directly(cluster, ignore_not_found=True).exit_code == 0

    assert set(left(cluster)) == stays
    assert_order(cluster, kept=absent & set(order.before("nodes")))
    assert (neighbour.workload.snapshot(), neighbour.record(), neighbour.credentials(), left(neighbour)) == before
