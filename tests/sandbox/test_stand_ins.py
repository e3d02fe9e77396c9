"""The sandbox is the oracle of the other tests, so a wrong order must really leak in it."""

import time
from datetime import timedelta

import pytest

from kube_teardown.sandbox.objects import dig, key_of, new
from tests.support.order import assert_order
from tests.support.waiting import eventually

LONGER_THAN_ANY_LATENCY = 0.5


def delete(cluster, *kinds):
    for kind in kinds:
        for found in cluster.workload.list(kind):
            if key_of(found) != "default/kubernetes":
                cluster.workload.delete(kind, key_of(found))


def in_the_cloud(cluster):
    return sorted(kind for kind, _ in cluster.cloud.inventory())


def conditions(found):
    return {condition["type"]: condition["status"] for condition in found["status"]["conditions"]}


@pytest.mark.parametrize("record", ["managed", "kubermatic", "kubermatic-2020", "context"])
def test_the_right_order_leaves_only_the_retained_disk(sandbox, record):
    cluster = sandbox.cluster("a1b2", record)
    cluster.populate()
    workload = cluster.workload
    assert set(in_the_cloud(cluster)) == {"bucket", "disk", "instance", "load-balancer", "user"}

    workload.patch("Config", "cluster", {"spec": {"managementState": "Removed"}})
    delete(cluster, "Service", "Ingress", "Gateway", "StatefulSet", "Pod", "PersistentVolumeClaim")
    eventually(lambda: len(workload.list("PersistentVolume")) == len(workload.list("Service")) == 1)
    eventually(lambda: not any(map(workload.list, ("Ingress", "Gateway", "PersistentVolumeClaim"))))
    eventually(lambda: conditions(workload.get("Config", "cluster"))["StorageExists"] == "False")
    delete(cluster, "CredentialsRequest")
    eventually(lambda: not workload.list("CredentialsRequest"))
    delete(cluster, "MachineDeployment")
    eventually(lambda: not cluster.machines())

    assert in_the_cloud(cluster) == ["disk"]
    assert not workload.list("Node")
    assert_order(cluster)


def test_deleting_the_machines_first_leaks(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/data", pod=False)

    delete(cluster, "MachineDeployment")
    eventually(lambda: not cluster.machines())
    delete(cluster, "Service", "PersistentVolumeClaim")
    time.sleep(LONGER_THAN_ANY_LATENCY)

    assert in_the_cloud(cluster) == ["disk", "load-balancer"]
    with pytest.raises(AssertionError, match=r"Machine .* while these remained: .*Service shop/web"):
        assert_order(cluster)
    with pytest.raises(AssertionError, match="PersistentVolumeClaim shop/data"):
        assert_order(cluster, kept=["Service shop/web"])
    assert_order(cluster, kept=["load-balancers", "volumes"])


def test_deleting_a_credentials_request_first_leaks(cluster):
    cluster.add_credentials_request("ingress")
    cluster.add_load_balancer("shop/web")

    delete(cluster, "CredentialsRequest")
    eventually(lambda: not cluster.workload.list("CredentialsRequest"))
    delete(cluster, "Service")
    time.sleep(LONGER_THAN_ANY_LATENCY)

    assert "load-balancer" in in_the_cloud(cluster)
    with pytest.raises(AssertionError, match=r"CredentialsRequest .* Service shop/web"):
        assert_order(cluster)


def test_deleting_the_credentials_first_leaks(sandbox):
    cluster = sandbox.cluster("a1b2", "kubermatic")
    cluster.add_machines(1)

    sandbox.management.delete("Secret", key_of(cluster.credentials()))
    with pytest.raises(AssertionError, match=r"while the record had kubermatic\.k8c\.io/delete-nodes"):
        assert_order(cluster)
    delete(cluster, "MachineDeployment")
    time.sleep(LONGER_THAN_ANY_LATENCY)

    assert in_the_cloud(cluster) == ["instance"]


def test_a_stuck_load_balancer_warns_and_goes_once_unstuck(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    delete(cluster, "Service")
    [event] = eventually(lambda: cluster.workload.list("Event", "shop", fields="type=Warning"))
    assert "AccessDenied" in event["message"]

    cluster.unstick("shop/web")
    eventually(lambda: not cluster.workload.get("Service", "shop/web"))
    assert in_the_cloud(cluster) == ["instance"]


def test_a_load_balancer_with_no_finalizer_outlives_its_service(cluster):
    cluster.add_load_balancer("shop/web", finalizer=False)
    cluster.pause("load-balancer")
    delete(cluster, "Service")
    assert not cluster.workload.get("Service", "shop/web")
    assert "load-balancer" in in_the_cloud(cluster)

    cluster.resume("load-balancer")
    eventually(lambda: cluster.workload.list("Event", "shop", fields="reason=DeletedLoadBalancer"))
    assert "load-balancer" not in in_the_cloud(cluster)


def test_a_deleted_registry_and_machine_are_made_again(cluster):
    cluster.add_registry()
    before = cluster.cloud.inventory()
    delete(cluster, "Config", "Machine")
    eventually(lambda: in_the_cloud(cluster) == ["bucket", "instance"] and not {*before} & {*cluster.cloud.inventory()})


@pytest.mark.parametrize("until", ["its node skips eviction", "the controller gives up"])
def test_a_budget_holds_a_machine(cluster, until):
    cluster.add_pod("shop/app")
    cluster.add_node("base")
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "app"}}}
    cluster.workload.create(new("policy/v1", "PodDisruptionBudget", "shop/app", spec=budget))
    delete(cluster, "MachineDeployment")
    eventually(lambda: any(r.subresource == "eviction" and r.code == 429 for r in cluster.sandbox.audit()))
    [machine] = cluster.machines()

    if until == "the controller gives up":
        cluster.stand_ins["machines"].evicts_for = timedelta(0)
    else:
        skip = {"metadata": {"annotations": {"kubermatic.io/skip-eviction": ""}}}
        cluster.workload.patch("Node", dig(machine, "status", "nodeRef", "name"), skip)
    eventually(lambda: not cluster.machines())


def test_kubermatic_finishes_only_when_unpaused_and_the_nodes_and_others_finalizers_are_gone(sandbox):
    cluster = sandbox.cluster("a1b2", "kubermatic", kubermatic_controller=True)
    finalizers = [*cluster.record()["metadata"]["finalizers"], "example.com/hold"]
    cluster.patch_record({"metadata": {"finalizers": finalizers}, "spec": {"pause": True}})
    cluster.delete_record()
    left = [name for name in cluster.record()["metadata"]["finalizers"] if not name.endswith("delete-nodes")]
    cluster.patch_record({"metadata": {"finalizers": left}})
    time.sleep(LONGER_THAN_ANY_LATENCY)
    assert cluster.record()["metadata"]["finalizers"] == left

    cluster.patch_record({"spec": {"pause": False}})
    time.sleep(LONGER_THAN_ANY_LATENCY)
    assert sandbox.management.list("Secret", "cluster-a1b2")

    ours = [name for name in left if not name.endswith(("hold", "cleanup-aws"))]
    cluster.patch_record({"metadata": {"finalizers": ours}})
    eventually(lambda: not cluster.record())
    assert not sandbox.management.list("Secret", "cluster-a1b2")
    assert not cluster.credentials()
    assert_order(cluster)


@pytest.mark.parametrize("record", ["managed", "kubermatic"])
def test_a_cluster_on_aws_has_its_resources_there(sandbox, record):
    cluster = sandbox.cluster("a1b2", record, aws=True)
    cluster.populate()
    assert set(in_the_cloud(cluster)) == {"bucket", "disk", "instance", "load-balancer", "user"}
    assert cluster.cloud.vpc_id in str(cluster.record()["spec"]["cloud"]["aws"])

    delete(cluster, "Service", "Ingress", "Gateway")
    eventually(lambda: "load-balancer" not in in_the_cloud(cluster))
