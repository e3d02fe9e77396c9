"""Which objects count as owning something outside the cluster."""

from types import SimpleNamespace

import pytest

from kube_teardown import operators
from kube_teardown.kube.objects import Kind, Object

CROSSPLANE = "finalizer.managedresource.crossplane.io"
BINDINGS = "targetgroupbindings.elbv2.k8s.aws"


@pytest.fixture
def owners(monkeypatch):
    def of(resource, categories=(), **metadata):
        plural, _, group = resource.partition(".")
        kind, obj = Kind("Thing", group, plural, Object), Object.model_validate({"metadata": {"name": "a", **metadata}})
        monkeypatch.setattr(operators.discovery, "listable_kinds", lambda _: {kind: categories})
        return [
            (each.operator.name, each.leaves_it) for each in operators.owners(SimpleNamespace(list=lambda _: [obj]))
        ]

    return of


@pytest.mark.parametrize(
    ("name", "resource", "finalizer", "leaving"),
    [
        ("Crossplane", "buckets.s3.aws.upbound.io", CROSSPLANE, None),
        (
            "AWS Controllers for Kubernetes",
            "queues.sqs.services.k8s.aws",
            "finalizers.sqs.services.k8s.aws/Queue",
            {"services.k8s.aws/deletion-policy": "retain"},
        ),
        (
            "Config Connector",
            "sqlinstances.sql.cnrm.cloud.google.com",
            "cnrm.cloud.google.com/finalizer",
            {"cnrm.cloud.google.com/deletion-policy": "abandon"},
        ),
        (
            "Azure Service Operator",
            "resourcegroups.resources.azure.com",
            "serviceoperator.azure.com/finalizer",
            {"serviceoperator.azure.com/reconcile-policy": "skip"},
        ),
        ("the AWS Load Balancer Controller", BINDINGS, "elbv2.k8s.aws/resources", None),
        ("the AWS Load Balancer Controller", "globalaccelerators.aga.k8s.aws", "aga.k8s.aws/resources", None),
        ("Cluster API", "clusters.cluster.x-k8s.io", "cluster.cluster.x-k8s.io", None),
    ],
)
def test_an_object_counts_by_its_operators_finalizer(owners, name, resource, finalizer, leaving):
    assert owners(resource, ["managed"], finalizers=[finalizer]) == [(name, False)]
    assert owners(resource, ["managed"], finalizers=["example.com/other"]) == []
    assert owners("things.example.com", finalizers=[finalizer]) == []
    if leaving:
        assert owners(resource, finalizers=[finalizer], annotations=leaving) == [(name, True)]
        assert owners(resource, finalizers=[finalizer], annotations=dict.fromkeys(leaving, "delete")) == [(name, False)]


def test_gardeners_own_need_no_finalizer_and_a_binding_that_goes_with_its_service_does_not_count(owners):
    for resource in ("clusters.extensions.gardener.cloud", "gardens.operator.gardener.cloud"):
        assert owners(resource) == [("Gardener", False)]
    assert owners(BINDINGS, finalizers=["elbv2.k8s.aws/resources"], labels={"service.k8s.aws/stack-name": "web"}) == []
