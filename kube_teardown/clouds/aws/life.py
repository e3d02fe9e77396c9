"""The signs that a cluster of some name lives in a region. Every call must succeed: a denial shows nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from ipaddress import ip_address, ip_network

from kube_teardown.clouds.aws import kinds, tags, targets
from kube_teardown.clouds.aws.eks_identity import may_be_a_name
from kube_teardown.clouds.aws.kind import Calls, Json
from kube_teardown.clouds.aws.kinds.target_group import TargetGroups
from kube_teardown.clouds.aws.ownership import clusters_named
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.aws.survey import Survey
from kube_teardown.clouds.errors import GoneError
from kube_teardown.clouds.resources import Role
from kube_teardown.errors import BlockedError, RefusedError

ACTIONS = ("autoscaling:DescribeAutoScalingGroups", "eks:DescribeCluster", "eks:ListClusters")
"""What only the signs of life need."""
EVIDENCE = (
    "no EKS cluster, instance or Auto Scaling group has this name, no disk is attached, and nothing is behind a load "
    "balancer"
)
HIBERNATED = "a cluster that is hibernated, with no instance and no Auto Scaling group, looks dead too"
BY_RULE = "the rule"
"""How the weakest sign begins: a dead cluster leaves the same, if another shared its nodes' security group."""
PREFIX_LENGTHS = {4: (32, 28), 6: (128, 80)}
"""An interface holds single addresses, and blocks of these sizes."""


def refuse_if_in_eks(aws: Calls, name: str, region: str) -> None:
    if not may_be_a_name(name):
        return
    try:
        state = aws.call("eks", "describe_cluster", name=name)["cluster"].get("status", "")
    except GoneError as error:
        if str(error).startswith("eks:DescribeCluster: ResourceNotFoundException:"):
            return
        raise BlockedError(f"EKS did not say whether it has a cluster {name} ({error})") from None
    raise RefusedError(
        f"EKS has a cluster {name} in {region} ({state}), so that name is alive. Its target is eks/{region}/{name}."
    )


def sign_of(aws: Calls, survey: Survey, name: str, region: str) -> str:
    """Life in any VPC counts: a free disk shows no VPC, and a cluster's load balancers need not be in its own."""
    refuse_if_in_eks(aws, name, region)
    return Signs(aws, survey).of([name]).get(name, "")


def refusal(name: str, region: str, sign: str) -> RefusedError:
    way = "revoke the rule" if sign.startswith(BY_RULE) else "end it or take the cluster's tags off it"
    return RefusedError(
        f"A cluster {name} may be alive in {region}: {sign}. This target is only for a name under which nothing "
        f"lives, in any VPC. If that is a remnant, {way}, and run again."
    )


def doubts(survey: Survey, name: str) -> list[str]:
    """Lines for `not_checked`, about a name that shows no sign of life."""
    neighbours = {other for each in survey.marked.get(name, ()) for other in survey.living_in.get(each.vpc, ())}
    if neighbours and _is_only_a_controllers(survey, name):
        return [f"that {name} is not just the load balancer controller's name for {min(neighbours)}, which runs there"]
    return []


def _is_only_a_controllers(survey: Survey, name: str) -> bool:
    return not any(name in clusters_named(each, but=tags.BALANCER_CONTROLLER) for each in survey.marked.get(name, ()))


def in_eks(aws: Calls) -> set[str]:
    """Includes the clusters that are only registered there, as DescribeCluster does."""
    return {str(name) for name in aws.pages("eks", "list_clusters", "clusters", include=["all"])}


class Signs:
    """All signs but an EKS cluster. Ask after the survey, so that a cluster which began during it is seen."""

    def __init__(self, aws: Calls, survey: Survey):
        self._aws, self._survey = aws, survey
        self._found = {id: each for id, each in survey.listed.items() if not each.gone}

    def of(self, names: Collection[str]) -> dict[str, str]:
        """Returns one sign for each name that has any. Targets take a call for each group, so they come last."""
        signs = {name: sign for name, sign in self._in_lists() if name in names}
        groups = {each: ours for each in self._found if (ours := self._served(each, names) - signs.keys())}
        with ThreadPoolExecutor(8) as pool:
            for id, target in zip(groups, pool.map(self._live_target, groups), strict=True):
                if target:
                    signs |= dict.fromkeys(groups[id], f"its {self._found[id]} has the target {target}")
        return signs

    def _in_lists(self) -> Iterator[tuple[str, str]]:
        """Yields names with their signs, the plainest last."""
        yield from self._admitted_by_nodes()
        for name, marked in self._survey.marked.items():
            for each in marked:
                holders = (*each.attached_to, each.made_by)
                if kinds.of(each).role is Role.DISK and (holder := min(each.attached_to, default=each.lent_to)):
                    yield name, f"its {each} is attached to {holder}"
                elif kinds.of(each).name_tag == tags.CNI and (holder := self._instance_among(holders)):
                    yield name, f"its {each} serves Instance {holder}"
        for group in self._aws.pages(
            "autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups", MaxRecords=100
        ):
            title = f"the Auto Scaling group {group['AutoScalingGroupName']}"
            for id in (*group.get("LoadBalancerNames", ()), *group.get("TargetGroupARNs", ())):
                yield from ((name, f"{title} is behind its {self._found[id]}") for name in self._fronts.get(id, ()))
            yield from ((name, f"{title} is tagged for it") for name in tags.clusters_served(tags.of(group)))
        for each in kinds.with_role(Role.INSTANCE, self._found):
            sign = f"{each} in {each.vpc} is tagged for it" + (", and is still shutting down" if each.going else "")
            yield from ((name, sign) for name in tags.clusters_served(each.tags))

    def _admitted_by_nodes(self) -> Iterator[tuple[str, str]]:
        """A living cluster's load balancer controller may go by another name, and have no target just now."""
        nodes = {each.id for each in kinds.with_role(Role.INSTANCE, self._found) if tags.clusters_served(each.tags)}
        groups = {id for each in self._found.values() if not nodes.isdisjoint(each.attached_to) for id in each.uses}
        for rule in (each for each in kinds.with_role(Role.RULE, self._found) if each.parent in groups):
            for group in (self._found[id] for id in rule.uses if id in self._found):
                if (name := group.tags.get(tags.BALANCER_CONTROLLER)) and _is_only_a_controllers(self._survey, name):
                    yield name, f"{BY_RULE} {rule.id} in {rule.parent}, which a cluster's node uses, admits its {group}"

    @cached_property
    def _fronts(self) -> dict[str, set[str]]:
        """For each load balancer and target group, the names on it. A group also has those of its load balancers."""
        names: dict[str, set[str]] = defaultdict(set)
        for each in self._found.values():
            if each.kind == TargetGroups.name or kinds.of(each).role is Role.LOAD_BALANCER:
                for id in (id for id in (each.id, *each.attached_to) if id in self._found):
                    names[each.id] |= clusters_named(self._found[id])
        return names

    def _served(self, id: str, names: Collection[str]) -> set[str]:
        return {name for name in self._fronts.get(id, ()) if name in names}

    def _live_target(self, id: str) -> str:
        front = self._found[id]
        if front.kind != TargetGroups.name:
            return self._instance_among(front.members)
        return next((each["Target"]["Id"] for each in targets.serving(self._aws, id) if self._exists(each, front)), "")

    def _exists(self, described: Json, group: AwsResource) -> bool:
        """What cannot be looked up, such as a function or an address outside the VPC, is taken to exist."""
        id = described["Target"]["Id"]
        if id.startswith("i-") or ":loadbalancer/" in id:
            return id in self._found
        is_outside = described["Target"].get("AvailabilityZone") == "all"
        if id.startswith("arn:") or is_outside or described.get("TargetHealth", {}).get("State") == "healthy":
            return True
        blocks = (ip_network((id, length), strict=False) for length in PREFIX_LENGTHS[ip_address(id).version])
        return any((group.vpc, block) in self._addresses for block in blocks)

    @cached_property
    def _addresses(self) -> set[tuple[str | None, object]]:
        """Those of the interfaces that are in use, each with its VPC."""
        used = (each for each in self._found.values() if each.is_in_use)
        return {(each.vpc, ip_network(address, strict=False)) for each in used for address in each.addresses}

    def _instance_among(self, ids: Iterable[str]) -> str:
        return next((id for id in ids if id.startswith("i-") and id in self._found), "")
