"""Two machines under each system. Each function returns one's name, its cluster, its Node and its owner."""

from kube_teardown.sandbox.tke import Tke
from tests.support.machines import SECRET, with_cluster_api, with_gardener, with_karpenter


def under_kubermatic(cluster):
    cluster.add_machines(2)
    machine = cluster.machines()[0]
    name = f"kubermatic/kube-system/{machine['metadata']['name']}"
    return name, cluster.target, machine["status"]["nodeRef"]["name"], "MachineSet pool-1"


def under_gardener(cluster):
    with_gardener(cluster).add_pool("small", 2, SECRET)
    return "gardener/small-0", cluster.target, "small-0", "MachineDeployment shoot--ci--ci-1/small"


def under_gardeners_local_provider(cluster):
    """Its provider is down, so the work is ours."""
    shoot = with_gardener(cluster)
    shoot.ignored.add("small")
    host, _ = shoot.add_local_pool("small", 2, secret=SECRET)
    return f"gardener/{host.machine}", cluster.target, host.node, "MachineDeployment shoot--ci--ci-1/small"


def under_tke(cluster):
    tke = Tke(cluster)
    tke.add_machine("mc-a", "10.0.0.1", password=SECRET)
    tke.add_machine("mc-b", "10.0.0.2")
    return "tke/mc-a", cluster.target, "10.0.0.1", None


def under_cluster_api(cluster):
    system = with_cluster_api(cluster)
    system.add_deployment(2)
    return "cluster-api/fleet/ci-1-md-0", system.target, "ci-1-md-0", "MachineSet ci-1-md-set"


def under_karpenter(cluster):
    cluster.add_node("base")
    with_karpenter(cluster).add_pool("spot", 2)
    return "karpenter/spot-0", "context/workload", "karpenter-spot-0", "NodePool spot"
