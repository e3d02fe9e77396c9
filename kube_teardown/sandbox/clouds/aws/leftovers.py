"""What a broken cluster leaves behind, and what looks like it and must be spared."""

from kube_teardown.sandbox.clouds.aws.network import Network


def leftovers(make: Network, name: str, owned: dict[str, str]) -> dict[str, str]:
    """Makes what a teardown must delete. The group that holds the foreign rule must stay, and is not among the ids."""
    controller = {"elbv2.k8s.aws/cluster": name, "service.k8s.aws/stack": "lost/api"}
    classic_group, group = make.group(owned, "k8s-elb-"), make.group(controller, "k8s-lost-api-")
    make.rule(classic_group, group)
    make.rule(group, classic_group)
    target_group = make.target_group(controller)
    interface = make.interface({"cluster.k8s.amazonaws.com/name": name}, [group], "aws-K8S-i-0123456789abcdef0")
    return {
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


def decoys(make: Network, other_vpc: Network, name: str, owned: dict[str, str]) -> dict[str, str]:
    """Makes what a teardown must spare. `other_vpc` gets a cluster with the same name, so tags no longer show ours."""
    neighbour = {"kubernetes.io/cluster/neighbour": "owned"}
    retained = make.disk(owned | {"ebs.csi.aws.com/cluster": "true"})
    return {
        "shared group": make.group({f"kubernetes.io/cluster/{name}": "shared"}, "k8s-elb-"),
        "neighbour's load balancer": make.load_balancer(neighbour),
        "neighbour's instance": make.instance(neighbour),
        "load balancer that a neighbour also claims": make.load_balancer(owned | neighbour),
        "longer name's load balancer": make.load_balancer({"elbv2.k8s.aws/cluster": f"{name}2"}),
        "longer name's disk": make.disk({f"kubernetes.io/cluster/{name}2": "owned"}),
        "instance of a cluster with the same name": other_vpc.instance(owned),
        "load balancer of a cluster with the same name": other_vpc.load_balancer(owned),
        "group of a cluster with the same name": other_vpc.group(owned, "k8s-elb-"),
        "CloudFormation's load balancer": make.load_balancer(owned | {"aws:cloudformation:stack-name": "edge"}),
        "Terraform's node group": make.group(owned, f"{name}-node-"),
        "address that no controller made": make.address(owned),
        "untagged load balancer": make.load_balancer({}),
        "untagged disk": make.disk({}),
        "retained disk": retained,
        "disk that no volume named": make.disk(owned),
        "snapshot": make.snapshot(owned, retained),
    }
