"""The record of `eks/` lies in the cluster, behind webhooks that may go with the nodes."""

import math

import pytest

from kube_teardown.sandbox.objects import new
from tests.support.eks import eks_cluster, run, running
from tests.support.seen import annotate
from tests.support.setups import paste
from tests.support.waiting import eventually

RECORD, KIND = ("ConfigMap", "kube-system/kube-teardown"), "ValidatingWebhookConfiguration"


def is_denied(sandbox):
    try:
        sandbox.workload.patch(*RECORD, {"metadata": {"labels": {"a": "b"}}})
    except Exception as error:
        return "policy.example.com" in str(error)
    return False


@pytest.fixture
def add_dead_webhook(sandbox, closed_port):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["*"]}
    hook = {"name": "policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule]}

    def add():
        hooks = [hook | {"clientConfig": {"url": closed_port}}]
        sandbox.workload.create(new("admissionregistration.k8s.io/v1", KIND, "policy", webhooks=hooks))
        eventually(lambda: is_denied(sandbox))

    return add


def with_a_node_group_that_ends_with(sandbox, event):
    eks = eks_cluster(sandbox)
    eks.add_node_group()
    group = eks.item.parts["Nodegroup", "workers"]
    end, group.at_end = group.at_end, lambda: (event(), end())
    return eks


def test_a_dead_webhook_does_not_leave_the_cluster_running(sandbox, add_dead_webhook):
    def die():
        add_dead_webhook()
        eventually(lambda: first.ctx.writes_until == math.inf)  # A renewal of the Lease was denied.

    eks = with_a_node_group_that_ends_with(sandbox, die)
    sandbox.aws.faults.denied = {"eks:DeleteCluster"}
    with running(eks) as first:
        first.blocker("eks:DeleteCluster")
    sandbox.aws.faults.denied = set()

    assert run(eks, keep_control_plane=True).exit_code == 3  # That choice could not be stored.
    assert ((last := run(eks)).exit_code, eks.exists) == (0, False), last.message


def test_a_run_that_could_not_write_its_record_still_obeys_a_sign_on_it(sandbox, add_dead_webhook):
    eks = with_a_node_group_that_ends_with(sandbox, add_dead_webhook)
    sandbox.aws.faults.denied = {"ec2:DeleteNetworkInterface"}

    with running(eks) as started:
        started.blocker("ec2:DeleteNetworkInterface")
        sandbox.workload.delete(KIND, "policy")
        eventually(lambda: not is_denied(sandbox))
        annotate(sandbox.workload, *RECORD, protect="true")

        assert (started.wait().exit_code, eks.exists) == (4, True)


def test_where_the_control_plane_stays_a_dead_webhook_is_named_with_a_way_on(sandbox, add_dead_webhook):
    eks = eks_cluster(sandbox)
    eks.cloud.create("load-balancer", "old/web")
    sandbox.aws.faults.denied = {"elasticloadbalancing:DeleteLoadBalancer"}
    with running(eks, keep_control_plane=True) as first:
        first.blocker("DeleteLoadBalancer")
    add_dead_webhook()
    sandbox.aws.faults.denied = set()

    (blocker,) = run(eks, keep_control_plane=True).step("preflight").blockers

    assert f"{KIND} policy does not answer" in blocker.reason
    keys = " ".join(f"{name}={value}" for name, value in eks.keys.items())
    paste(sandbox, blocker.remedy.replace("for good: ", f"for good: export {keys}; "), "for good: ")
    eventually(lambda: not is_denied(sandbox))
    assert run(eks, keep_control_plane=True).exit_code == 0
