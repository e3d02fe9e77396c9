"""The tags that say which cluster or controller a resource belongs to, whatever its kind."""

from collections.abc import Iterable, Mapping
from typing import Any

Tags = Mapping[str, str]

CLUSTER = "kubernetes.io/cluster/"
KUBERMATIC = "owned-by.kubermatic.k8c.io/"
CLUSTER_API = "sigs.k8s.io/cluster-api-provider-aws/"
BALANCER_CONTROLLER = "elbv2.k8s.aws/cluster"
CNI = "cluster.k8s.amazonaws.com/name"
CNI_CREATED = "node.k8s.amazonaws.com/createdAt"
CNI_INSTANCE = "node.k8s.amazonaws.com/instance_id"
DISK_DRIVERS = ("ebs.csi.aws.com/cluster", "ebs.csi.eks.amazonaws.com/cluster")
"""Their value is `true`, whichever cluster made the disk."""
AUTO_MODE = "eks:eks-cluster-name"
AUTO_MODE_CONTROLLER = ("service.eks.amazonaws.com/", "ingress.eks.amazonaws.com/")
"""How the other tags of EKS Auto Mode's load balancer controller begin."""
EKS = "aws:eks:cluster-name"
OF_EKS_NODES = (EKS, "eks:cluster-name", AUTO_MODE)
EKSCTL = ("alpha.eksctl.io/cluster-name", "eksctl.cluster.k8s.io/v1alpha1/cluster-name")
KARPENTER = "karpenter.sh/nodepool"
NODE_ROLE = "kubernetes.io/role/node"
GARDENERS = "1"
"""The value of the tag CLUSTER on all that Gardener makes: on a worker, but also on a bastion."""
SERVICE = "kubernetes.io/service-name"
AUTO_SCALING = "aws:autoscaling:groupName"
SPOT_FLEET = "aws:ec2spot:fleet-request-id"

NAME_IN_KEY = (CLUSTER, KUBERMATIC, f"{CLUSTER_API}cluster/")
NAME_IN_VALUE = (
    *(BALANCER_CONTROLLER, CNI, EKS, "eks:cluster-name", AUTO_MODE, "KubernetesCluster"),
    *("ebs.csi.aws.com/cluster-name", "ingress.k8s.aws/cluster", "karpenter.k8s.aws/cluster"),
    *EKSCTL,
)
DISCOVERY = "karpenter.sh/discovery"
AUTOSCALER = "k8s.io/cluster-autoscaler/"
"""Followed by a cluster's name, or by one of the autoscaler's settings."""
MADE_FOR = (
    SERVICE,
    "service.k8s.aws/stack",
    "ingress.k8s.aws/stack",
    "gateway.k8s.aws.alb/stack",
    "gateway.k8s.aws.nlb/stack",
    *(f"{prefix}stack" for prefix in AUTO_MODE_CONTROLLER),
)
MANAGERS = {
    "aws:cloudformation:": "CloudFormation",
    AUTO_SCALING: "an Auto Scaling group",
    SPOT_FLEET: "a Spot Fleet",
    CLUSTER_API: "Cluster API's AWS provider",
    KUBERMATIC: "Kubermatic",
    "crossplane-kind": "Crossplane",
    "services.k8s.aws/controller-version": "an ACK controller",
}


def of(item: Mapping[str, Any], key: str = "Tags") -> dict[str, str]:
    """Reads the list of tags in one item of an answer from AWS."""
    return {tag["Key"]: tag.get("Value") or "" for tag in item.get(key, ())}


def clusters(tags: Tags, name_tags: Iterable[str] = NAME_IN_VALUE) -> set[str]:
    """Returns the cluster names in the tags' keys, and in the values of `name_tags`."""
    in_keys = {key.removeprefix(prefix) for key in tags for prefix in NAME_IN_KEY if key.startswith(prefix)}
    return in_keys | {tags[key] for key in name_tags if key in tags}


def clusters_served(tags: Tags) -> set[str]:
    """Returns the clusters that an instance or a group of them may belong to, by marks that prove no ownership too."""
    in_keys = {key.removeprefix(AUTOSCALER) for key in tags if key.startswith(AUTOSCALER)} - {"enabled"}
    return in_keys | clusters(tags, (*NAME_IN_VALUE, DISCOVERY))


def made_for(tags: Tags) -> frozenset[str]:
    """Returns the Service, Ingress, group of Ingresses or Gateway that a controller made the resource for."""
    return frozenset(tags[key].lower() for key in MADE_FOR if tags.get(key))


def is_auto_modes(tags: Tags, cluster_name: str) -> bool:
    """Whether Auto Mode's load balancer controller made it. The name alone is also on nodes, and on users' own."""
    return tags.get(AUTO_MODE) == cluster_name and any(key.startswith(AUTO_MODE_CONTROLLER) for key in tags)


def is_a_cluster_systems(tags: Tags) -> bool:
    """Whether the system that made the cluster made it, and deletes it with the cluster."""
    return any(key.startswith((CLUSTER_API, KUBERMATIC)) for key in tags)


def manager(tags: Tags) -> str | None:
    """Returns the name of what manages the resource from outside the cluster."""
    return next((name for prefix, name in MANAGERS.items() if any(key.startswith(prefix) for key in tags)), None)
