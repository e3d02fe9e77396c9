"""What a broken cluster leaves behind, and what looks like it and must be spared."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kube_teardown.sandbox.aws.cluster import ClusterCloud


class Planted(dict[str, str]):
    """Ids, each under a name that says what it is."""

    def __init__(self, cloud: "ClusterCloud", ids: dict[str, str]):
        super().__init__(ids)
        self._sandbox = cloud.sandbox

    def alive(self) -> dict[str, str]:
        existing = self._sandbox.ids()
        return {name: id for name, id in self.items() if id in existing}


def leftovers(cloud: "ClusterCloud") -> Planted:
    """All of it must go. The group that holds the foreign rule must not, and is not among the ids."""
    make, owned = cloud.network, cloud.owned
    controller = {"elbv2.k8s.aws/cluster": cloud.cluster_name, "service.k8s.aws/stack": "lost/api"}
    classic_group, group = make.group(owned, "k8s-elb-"), make.group(controller, "k8s-lost-api-")
    make.rule(classic_group, group)
    make.rule(group, classic_group)
    target_group = make.target_group(controller)
    interface = make.interface({"cluster.k8s.amazonaws.com/name": cloud.cluster_name}, [group])
    ids = {
        "classic load balancer": make.classic_load_balancer(
            owned | {"kubernetes.io/service-name": "lost/web"}, [classic_group]
        ),
        "load balancer": make.load_balancer(controller, [group], target_group),
        "target group": target_group,
        "interface": interface,
        "address": make.address(owned | {"kubernetes.io/service-name": "lost/web"}, interface),
        "classic group": classic_group,
        "group": group,
        "foreign rule": make.rule(make.group({}, "nodes-"), classic_group),
    }
    return Planted(cloud, ids)


def decoys(cloud: "ClusterCloud") -> Planted:
    """None of it may go. With the namesake here, the cluster's VPC can no longer be guessed from tags."""
    make, owned, name = cloud.network, cloud.owned, cloud.cluster_name
    namesake = cloud.sandbox.cloud(name).network
    neighbour = {"kubernetes.io/cluster/neighbour": "owned"}
    retained = make.disk(owned | {"ebs.csi.aws.com/cluster": "true"})
    ids = {
        "shared group": make.group({f"kubernetes.io/cluster/{name}": "shared"}, "k8s-elb-"),
        "neighbour's load balancer": make.load_balancer(neighbour),
        "neighbour's instance": make.instance(neighbour),
        "load balancer that a neighbour also claims": make.load_balancer(owned | neighbour),
        "longer name's load balancer": make.load_balancer({"elbv2.k8s.aws/cluster": f"{name}2"}),
        "longer name's disk": make.disk({f"kubernetes.io/cluster/{name}2": "owned"}),
        "namesake's instance": namesake.instance(owned),
        "namesake's load balancer": namesake.load_balancer(owned),
        "namesake's group": namesake.group(owned, "k8s-elb-"),
        "CloudFormation's load balancer": make.load_balancer(owned | {"aws:cloudformation:stack-name": "edge"}),
        "Terraform's node group": make.group(owned, f"{name}-node-"),
        "address that no controller made": make.address(owned),
        "untagged load balancer": make.load_balancer({}),
        "untagged disk": make.disk({}),
        "retained disk": retained,
        "disk that no volume named": make.disk(owned),
        "snapshot": make.snapshot(owned, retained),
    }
    return Planted(cloud, ids)
