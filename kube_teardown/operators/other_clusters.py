"""The objects by which this cluster manages other clusters. Those may be alive, so they are only ever named."""

from kube_teardown.kube.objects import Object
from kube_teardown.operators.operator import External, Operator, Surroundings

_KINDS = (
    "clusters.cluster.x-k8s.io",
    "clusters.extensions.gardener.cloud",
    "gardens.operator.gardener.cloud",
    "shoots.core.gardener.cloud",
    "clusters.kubermatic.k8c.io",
    "clusters.kubermatic.k8s.io",
    "clusters.platform.tkestack.io",
    "clusters.provisioning.cattle.io",
    "clusterdeployments.hive.openshift.io",
    "hostedclusters.hypershift.openshift.io",
    "tenantcontrolplanes.kamaji.clastix.io",
)


class OtherClusters(Operator):
    name = "its cluster manager"
    resources = "|".join(kind.replace(".", r"\.") for kind in _KINDS)
    model = Object
    deletes = False
    is_essential = True

    def describe(self, obj: Object, around: Surroundings) -> External:
        return External(obj, self, is_cluster=True)


OPERATOR = OtherClusters()
