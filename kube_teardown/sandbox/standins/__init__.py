"""Small controllers that stand in for those that have no binary, or need a real cloud. One file each."""

from kube_teardown.sandbox.standins.base import StandIn
from kube_teardown.sandbox.standins.credential_operator import CredentialOperator
from kube_teardown.sandbox.standins.csi import Csi
from kube_teardown.sandbox.standins.kubelet import Kubelet
from kube_teardown.sandbox.standins.kubermatic_machines import KubermaticMachines
from kube_teardown.sandbox.standins.load_balancer import LoadBalancer
from kube_teardown.sandbox.standins.registry_operator import RegistryOperator

IN_EVERY_WORKLOAD: tuple[type[StandIn], ...] = (
    LoadBalancer,
    Csi,
    Kubelet,
    KubermaticMachines,
    RegistryOperator,
    CredentialOperator,
)
