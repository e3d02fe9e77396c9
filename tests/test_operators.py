"""What each operator's file makes of an object. The scenarios show what a teardown then does."""

import pytest

from kube_teardown.kube.deployments import Container
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators import specs, survey
from kube_teardown.operators.operator import Custom, Surroundings

MANAGED = "finalizer.managedresource.crossplane.io"
ACK = "finalizers.sqs.services.k8s.aws/Queue"
GOOGLE = "cnrm.cloud.google.com/finalizer"
AZURE = "serviceoperator.azure.com/finalizer"
QUEUE = "Queue.sqs.services.k8s.aws"


def described(kind, finalizer="", annotations=None, namespace=None, containers=(), **fields):
    name, _, group = kind.partition(".")
    served = Kind(name, group, name.lower().removesuffix("y") + ("ies" if name.endswith("y") else "s"), Custom)
    operator = survey.operator_of(served, ["managed"] if finalizer == MANAGED else [])
    metadata = {"name": "a", "namespace": "shop", "finalizers": [finalizer] * bool(finalizer)}
    obj = Custom.model_validate(
        {"metadata": metadata | {"annotations": annotations or {}}, "servedAs": served, **fields}
    )
    namespaces = {"shop": Object.model_validate({"metadata": {"annotations": namespace or {}}})}
    found = operator and operator.describe_all([obj], Surroundings(namespaces, [served], lambda _: containers))
    return found[0] if found else None


@pytest.mark.parametrize(
    ("deletion", "management", "is_retained"),
    [
        (None, None, False),
        ("Delete", ["*"], False),
        ("Orphan", None, True),
        ("Orphan", ["*"], True),
        ("Orphan", ["Observe", "Delete"], False),
        ("Delete", ["Observe", "Create", "Update"], True),
        (None, ["Observe"], True),
    ],
)
def test_crossplanes_two_policies(deletion, management, is_retained):
    spec = {"deletionPolicy": deletion, "managementPolicies": management}
    assert bool(described("Bucket.s3.aws.upbound.io", MANAGED, spec=spec).retained) == is_retained


def controller(service, *args, **variables):
    env = [{"name": name, "value": value} for name, value in variables.items()]
    return Container(image=f"example.com/aws-controllers-k8s/{service}-controller:1", args=args, env=env)


def test_acks_policy_is_the_objects_then_its_namespaces_then_its_controllers():
    key = "services.k8s.aws/deletion-policy"
    retaining = [controller("sqs", "--deletion-policy", "$(DELETION_POLICY)", DELETION_POLICY="retain")]
    deleting = [controller("sqs", "--deletion-policy=delete"), controller("s3", "--deletion-policy=retain")]

    assert "its controller's" in described(QUEUE, ACK, containers=retaining).retained
    assert not described(QUEUE, ACK, namespace={f"sqs.{key}": "delete"}, containers=retaining).retained
    assert not described(QUEUE, ACK, {key: "delete"}, {f"sqs.{key}": "retain"}).retained
    assert not described(QUEUE, ACK, namespace={f"s3.{key}": "retain"}).retained
    assert [bool(described(QUEUE, ACK, containers=each).doubt) for each in (deleting, [])] == [False, True]


def test_azures_policy_may_be_the_namespaces():
    key, kind = "serviceoperator.azure.com/reconcile-policy", "StorageAccount.storage.azure.com"
    assert "its namespace" in described(kind, AZURE, namespace={key: "skip"}).retained
    assert not described(kind, AZURE, {key: "manage"}, {key: "skip"}).retained


@pytest.mark.parametrize(
    ("kind", "finalizer", "annotations"),
    [
        (QUEUE, ACK, {"services.k8s.aws/adoption-policy": "adopt-or-create"}),
        (QUEUE, ACK, {"services.k8s.aws/read-only": "True"}),
        ("Nodegroup.eks.services.k8s.aws", "finalizers.eks.services.k8s.aws/Nodegroup", {}),
        ("Project.resourcemanager.cnrm.cloud.google.com", GOOGLE, {}),
        ("IAMPolicy.iam.cnrm.cloud.google.com", GOOGLE, {}),
        ("ResourceGroup.resources.azure.com", AZURE, {}),
        ("ResourceGroup.azure.upbound.io", MANAGED, {}),
        ("Release.helm.crossplane.io", MANAGED, {}),
        ("Object.kubernetes.m.crossplane.io", MANAGED, {}),
        ("TargetGroupBinding.eks.amazonaws.com", "", {}),
    ],
)
def test_what_may_be_or_hold_anothers_is_never_deleted(kind, finalizer, annotations):
    assert described(kind, finalizer, annotations).spared


@pytest.mark.parametrize(
    ("kind", "finalizer", "is_cluster"),
    [
        ("Cluster.eks.aws.upbound.io", MANAGED, True),
        ("KubernetesCluster.containerservice.azure.upbound.io", MANAGED, True),
        ("Cluster.eks.services.k8s.aws", "finalizers.eks.services.k8s.aws/Cluster", True),
        ("ContainerCluster.container.cnrm.cloud.google.com", GOOGLE, True),
        ("ManagedCluster.containerservice.azure.com", AZURE, True),
        ("Cluster.extensions.gardener.cloud", "", True),
        ("HostedCluster.hypershift.openshift.io", "", True),
        ("Cluster.rds.aws.upbound.io", MANAGED, False),
    ],
)
def test_a_kubernetes_cluster_is_told_from_a_database_cluster(kind, finalizer, is_cluster):
    assert described(kind, finalizer).is_cluster == is_cluster


def test_an_object_that_lost_its_finalizer_still_names_what_it_made():
    assert described(QUEUE) is None
    assert "lacks its operator's finalizer" in described(QUEUE, status={"ackResourceMetadata": {"arn": "x"}}).retained


@pytest.mark.parametrize(
    ("kind", "finalizer", "is_named"),
    [
        ("Project.atlas.mongodb.com", "mongodbatlas/finalizer", True),
        ("PushSecret.external-secrets.io", "pushsecret.externalsecrets.io/finalizer", True),
        ("Terraform.infra.contrib.fluxcd.io", "finalizers.tf.contrib.fluxcd.io", True),
        ("DNSEndpoint.externaldns.k8s.io", "", True),
        ("Bucket.s3.example.com", "finalizer.example.com", True),
        ("Backup.postgresql.cnpg.io", "", True),
        ("ScheduledBackup.postgresql.cnpg.io", "", False),
        ("Certificate.cert-manager.io", "", False),
        ("Application.argoproj.io", "resources-finalizer.argocd.argoproj.io/background", False),
        ("HelmRelease.helm.toolkit.fluxcd.io", "finalizers.fluxcd.io", False),
        ("ScaledObject.keda.sh", "finalizer.keda.sh", False),
        ("Installation.operator.tigera.io", "tigera.io/operator-cleanup", False),
        ("ProviderConfig.aws.upbound.io", "in-use.crossplane.io", False),
        ("CNINode.vpcresources.k8s.aws", "networking.k8s.aws/resource-cleanup", False),
        ("NodeClaim.karpenter.sh", "karpenter.sh/termination", False),
        ("AKSNodeClass.karpenter.azure.com", "karpenter.azure.com/termination", False),
        ("NodeNetworkConfig.acn.azure.com", "finalizers.acn.azure.com/dnc-operations", False),
        ("NodeClass.eks.amazonaws.com", "eks.amazonaws.com/termination", False),
        ("ServiceNetworkEndpointGroup.networking.gke.io", "networking.gke.io/neg-finalizer", True),
        ("Anything.example.com", "foregroundDeletion", False),
    ],
)
def test_an_unknown_operators_object_is_named_and_a_common_add_ons_is_not(kind, finalizer, is_named):
    assert bool(described(kind, finalizer)) == is_named


def test_a_backups_address_is_shown_without_what_gives_access_to_it():
    status = {"destination": "https://user:hunter2@backups.example.com/db/1?sig=hunter2"}
    assert described("Backup.example.com", status=status).id == "https://backups.example.com/db/1"


def test_a_spec_shows_its_protection_and_its_references_whatever_its_schema():
    spec = {
        "providerConfigRef": {"name": "default"},
        "forProvider": {"name": "own", "subnetIdRefs": [{"name": "a"}], "keyId": "key-1", "deletionProtection": False},
        "vpcRef": {"from": {"name": "b"}},
        "a/b": [{"deletionProtectionEnabled": True}],
    }
    obj = Custom.model_validate({"metadata": {}, "spec": spec})

    assert specs.references(obj) == ({"a", "b"}, {"key-1"})
    assert '"path":"/spec/a~1b/0/deletionProtectionEnabled"' in specs.protection(obj).lifting[-1]
    assert specs.references(Custom.model_validate({"metadata": {}, "spec": 5})) == (set(), set())
