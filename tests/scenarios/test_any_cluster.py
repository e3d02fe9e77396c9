from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from kube_teardown.clusters.record import GATED_STEPS, IN_CLUSTER_STEPS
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


@settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    parts=st.lists(st.sampled_from([part for parts in PARTS.values() for part in parts]), min_size=2, max_size=6),
    has_registry=st.booleans(),
    machines=st.integers(1, 3),
    absent=st.sets(st.sampled_from(GATED_STEPS[:-1]), max_size=3),
    latencies=st.fixed_dictionaries(dict.fromkeys(STAND_INS, st.sampled_from([0, 0.05, 0.3]))),
    alone=st.lists(st.sampled_from(("fence", *GATED_STEPS)), max_size=5),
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
        {"metadata": {"finalizers": [f"kube-teardown.dev/{s}" for s in GATED_STEPS if s not in absent]}}
    )
    cluster.delete_record()
    stays = {disk_of(cluster, "shop/ledger")}.union(*(left(cluster, IN_THE_CLOUD.get(step, "")) for step in absent))
    before = neighbour.workload.snapshot(), neighbour.record(), neighbour.credentials(), left(neighbour)

    for step in alone:
        if cluster.record():
            assert run_directly(cluster, step=step).exit_code in (0, 4)
    assert run_directly(cluster, ignore_not_found=True).exit_code == 0

    assert set(left(cluster)) == stays
    assert_order(cluster, kept=absent & set(IN_CLUSTER_STEPS))
    assert (neighbour.workload.snapshot(), neighbour.record(), neighbour.credentials(), left(neighbour)) == before
