"""Whose a resource is. Nothing is deleted unless `judge` says so, but for the rules that hold our groups."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from kube_teardown.clouds.aws.resources import Kind, Resource
from kube_teardown.report import Action

CLUSTER = "kubernetes.io/cluster/"
KUBERMATIC = "owned-by.kubermatic.k8c.io/"
CLUSTER_API = "sigs.k8s.io/cluster-api-provider-aws/"
BALANCER_CONTROLLER = "elbv2.k8s.aws/cluster"
CNI = "cluster.k8s.amazonaws.com/name"
EKS = "aws:eks:cluster-name"
KARPENTER = "karpenter.sh/nodepool"
SERVICE = "kubernetes.io/service-name"
CNI_CREATED = "node.k8s.amazonaws.com/createdAt"
CNI_PATIENCE = timedelta(minutes=5)
"""The CNI makes an interface first and attaches it later. Its own cleaner waits this long."""
SIGNS = ("kube-teardown.dev/keep", "kube-teardown.dev/protect")

NAME_IN_KEY = (CLUSTER, KUBERMATIC, f"{CLUSTER_API}cluster/")
NAME_IN_VALUE = (
    BALANCER_CONTROLLER,
    CNI,
    EKS,
    "eks:cluster-name",
    "eks:eks-cluster-name",
    "KubernetesCluster",
)
MADE_FOR = (
    SERVICE,
    "service.k8s.aws/stack",
    "ingress.k8s.aws/stack",
    "gateway.k8s.aws.alb/stack",
    "gateway.k8s.aws.nlb/stack",
)
MANAGERS = {
    "aws:cloudformation:": "CloudFormation",
    "aws:autoscaling:groupName": "an Auto Scaling group",
    "aws:ec2spot:fleet-request-id": "a Spot Fleet",
    CLUSTER_API: "Cluster API's AWS provider",
    KUBERMATIC: "Kubermatic",
}
# Every group that can be ours was made for a load balancer.
BALANCING = (Kind.LOAD_BALANCER, Kind.TARGET_GROUP, Kind.GROUP)


@dataclass(frozen=True)
class Cluster:
    """The record's evidence in AWS's own ids, and what the inventory adds to it."""

    name: str
    vpc: str | None
    has_namesake: bool = False
    nodes: frozenset[str] = frozenset()
    machines: frozenset[str] = frozenset()
    control_plane: frozenset[str] = frozenset()
    nodes_stay: bool = False
    keep_load_balancers: bool = False
    kept_load_balancers: frozenset[str] = frozenset()
    """In lower case."""
    keep_volumes: bool = False
    doomed_disks: frozenset[str] = frozenset()
    kept_disks: frozenset[str] = frozenset()
    kept_volume_names: frozenset[str] = frozenset()
    released_disks: frozenset[str] = frozenset()
    delete_orphan_disks: bool = False
    doomed_load_balancers: frozenset[str] = frozenset()
    """In lower case."""
    controllers_at_work: bool = False
    ending: frozenset[str] = frozenset()
    """The instances that the teardown leads a machine controller to end."""


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str = ""
    doubtful: bool = False
    """It may be ours, and only a person can say."""


def judge(resource: Resource, cluster: Cluster) -> Verdict | None:
    """None for what has nothing to do with the cluster."""
    noted = resource.id in cluster.machines or resource.id in cluster.doomed_disks
    if noted and resource.going:
        return Verdict("wait", "AWS is deleting it")
    if verdict := _under_another_name(resource, cluster):
        return verdict
    if not (noted or _mentions(resource, cluster)):
        return _near_miss(resource, cluster)
    for objection in (_someone_elses, _chosen_to_stay, _still_needed, _unmarked, _in_doubt):
        if reason := objection(resource, cluster):
            return Verdict("keep", reason)
    if resource.tags.get(CLUSTER + cluster.name) == "" and not noted:
        return Verdict("wait", "it carries the cluster's tag, but none of the cluster's machines named it", True)
    return Verdict("delete")


def tag_keys(name: str) -> list[str]:
    """The keys under which a resource can name the cluster, as an EC2 filter."""
    return [
        f"{CLUSTER}{name}*",
        *(prefix + name for prefix in NAME_IN_KEY),
        *NAME_IN_VALUE,
        "karpenter.sh/discovery",
        *SIGNS,
    ]


def clusters_named(resource: Resource, but: str = "") -> set[str]:
    in_keys = {key.removeprefix(p) for key in resource.tags for p in NAME_IN_KEY if key.startswith(p)}
    return in_keys | {resource.tags[key] for key in NAME_IN_VALUE if key in resource.tags and key != but}


def made_for(resource: Resource) -> set[str]:
    """The Service, Ingress, group of Ingresses or Gateway that its controller made it for."""
    return {resource.tags[key].lower() for key in MADE_FOR if resource.tags.get(key)}


def why_spared(resource: Resource) -> str | None:
    """What holds whoever would delete it: we, or a controller that we lead to."""
    for key in SIGNS:
        if resource.tags.get(key, "false").strip().lower() != "false":
            return f"{resource} has the tag {key}"
    if resource.shared_with:
        return f"{resource} also serves a target group of the cluster {resource.shared_with}"
    return None


def spared(resources: Collection[Resource]) -> dict[str, str]:
    """By disk or address. A controller deletes the groups that it made with their load balancer: their tags count."""
    reasons = {r.id.lower(): why for r in resources if r.kind == Kind.VOLUME and (why := why_spared(r))}
    parts = [r for r in resources if r.kind in BALANCING and why_spared(r)]
    for balancer in (r for r in resources if r.kind == Kind.LOAD_BALANCER):
        for part in parts:
            is_its_own = (balancer.id in part.attached_to or part.id in balancer.uses) and _is_a_controllers(part)
            if part is balancer or is_its_own:
                reasons[balancer.name.lower()] = why_spared(part) or ""
    return reasons


def _is_a_controllers(group: Resource) -> bool:
    return bool(made_for(group)) or group.name.startswith("k8s-elb-")


def _under_another_name(resource: Resource, cluster: Cluster) -> Verdict | None:
    """A load balancer controller has a cluster name of its own. An address links it to us, but proves no ownership."""
    named, doomed = clusters_named(resource), cluster.doomed_load_balancers
    if cluster.name in named or resource.kind not in BALANCING:
        return None
    whose = f"the cluster name {min(named)}" if named else "no cluster's name"
    if resource.kind != Kind.LOAD_BALANCER or resource.name.lower() not in doomed:
        if (
            resource.vpc == cluster.vpc
            and BALANCER_CONTROLLER in resource.tags
            and (ours := made_for(resource) & doomed)
        ):
            return Verdict("keep", f"it was made for {min(ours)}, as one of ours was, but has {whose}")
        return None
    reason = f"it has the address of a Service, Ingress or Gateway that is deleted, but {whose}"
    if why_spared(resource) or _manager(resource) or not (named or made_for(resource)):
        return Verdict("keep", why_spared(resource) or f"{reason}, and no controller of the cluster made it")
    return (
        Verdict("wait", "its controller deletes it") if cluster.controllers_at_work else Verdict("wait", reason, True)
    )


def _manager(resource: Resource) -> str | None:
    return next((name for prefix, name in MANAGERS.items() if any(k.startswith(prefix) for k in resource.tags)), None)


def _mentions(resource: Resource, cluster: Cluster) -> bool:
    return (
        cluster.name in clusters_named(resource)
        or cluster.name in resource.tags.values()
        or resource.id in cluster.nodes
        or resource.id in cluster.ending
        or resource.id in cluster.kept_disks
    )


def _near_miss(resource: Resource, cluster: Cluster) -> Verdict | None:
    longer = sorted(name for name in clusters_named(resource) if name.startswith(cluster.name))
    return Verdict("keep", f"it belongs to the cluster {longer[0]}, not {cluster.name}") if longer else None


def _someone_elses(resource: Resource, cluster: Cluster) -> str | None:
    tags = resource.tags
    if resource.vpc and resource.vpc != cluster.vpc:
        return f"it is in {resource.vpc}, which is not the cluster's VPC"
    value = tags.get(CLUSTER + cluster.name, "owned")
    if value != "owned" and (value or resource.kind != Kind.INSTANCE):
        return f"its tag {CLUSTER}{cluster.name} is {value or 'empty'}, not owned"
    if others := clusters_named(resource) - {cluster.name}:
        return f"the cluster {min(others)} claims it"
    if manager := _manager(resource):
        return f"{manager} manages it"
    if EKS in tags and not (resource.kind == Kind.INSTANCE and KARPENTER in tags):
        return "EKS manages it"
    return "an AWS service manages it" if resource.managed else None


def _chosen_to_stay(resource: Resource, cluster: Cluster) -> str | None:
    if resource.kind == Kind.SNAPSHOT:
        return "snapshots are always kept"
    if reason := why_spared(resource):
        return reason
    is_awaited = not cluster.kept_volume_names.isdisjoint(resource.tags.values())
    if resource.kind == Kind.VOLUME and (cluster.keep_volumes or resource.id in cluster.kept_disks or is_awaited):
        return "its volume is kept"
    if resource.id in cluster.released_disks:
        return "its volume went and left it behind, as when someone rescues a disk; if it should go, delete it yourself"
    if resource.kind in BALANCING and cluster.keep_load_balancers:
        return "load balancers are kept"
    if resource.kind == Kind.ADDRESS and cluster.keep_load_balancers and made_for(resource):
        return "load balancers are kept"
    kept = (made_for(resource) | {resource.name.lower()}) & cluster.kept_load_balancers
    if kept and resource.kind not in (Kind.INSTANCE, Kind.VOLUME):
        return f"the load balancer of {min(kept)} is kept"
    return None


def _still_needed(resource: Resource, cluster: Cluster) -> str | None:
    if resource.id in cluster.control_plane:
        return "it runs the control plane, which is Cluster API's to delete"
    if resource.kind == Kind.INSTANCE and cluster.nodes_stay and KARPENTER not in resource.tags:
        return "the cluster's nodes stay, but for Karpenter's"
    if (cluster.nodes_stay or cluster.control_plane) and not resource.attached_to and _is_new(resource):
        return "it is less than five minutes old, and a node that stays may be about to attach it"
    return None


def _is_new(interface: Resource) -> bool:
    try:
        return datetime.now(UTC) - datetime.fromisoformat(interface.tags[CNI_CREATED]).astimezone(UTC) < CNI_PATIENCE
    except (KeyError, ValueError):
        return False


def _unmarked(resource: Resource, cluster: Cluster) -> str | None:
    tags = resource.tags
    if resource.kind in BALANCING and tags.get(BALANCER_CONTROLLER) == cluster.name:
        return None
    if resource.kind == Kind.INTERFACE and tags.get(CNI) == cluster.name:
        return None
    if CLUSTER + cluster.name not in tags:
        if resource.id in cluster.doomed_disks or resource.id in cluster.machines:
            return "it has no ownership tag, so only its controller may delete it; if it stays, delete it yourself"
        return "it has no ownership tag of this cluster"
    by_controller = SERVICE in tags or (resource.kind == Kind.GROUP and resource.name.startswith("k8s-elb-"))
    if resource.kind == Kind.GROUP and not by_controller:
        return "no controller made it; Terraform and the like tag their groups as owned too"
    if resource.kind == Kind.ADDRESS and not made_for(resource):
        return "no controller made it, and an address that is released cannot be had back"
    if resource.kind in BALANCING and (cluster.nodes_stay or cluster.control_plane) and not by_controller:
        return "no controller made it, and the cluster's API may need it; if it outlives that, delete it yourself"
    return None


def _in_doubt(resource: Resource, cluster: Cluster) -> str | None:
    if resource.id in cluster.doomed_disks or resource.id in cluster.machines:
        return None
    if resource.kind == Kind.VOLUME and not cluster.delete_orphan_disks:
        return "no Delete volume named it; --delete-orphan-disks deletes such disks"
    if resource.vpc is None and cluster.has_namesake:
        return f"it is in no VPC, and another cluster in this region is also named {cluster.name}"
    return None
