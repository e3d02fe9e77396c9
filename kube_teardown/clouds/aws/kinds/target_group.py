"""Target groups, which go after their load balancers."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.balancing import BalancingKind, in_batches, with_tags
from kube_teardown.clouds.aws.kind import Calls, Filters, Json, User
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.resources import Role


class TargetGroups(BalancingKind):
    name = "TargetGroup"
    role = Role.BALANCER_PART
    read_actions = ("elasticloadbalancing:DescribeTargetGroups", "elasticloadbalancing:DescribeTags")
    delete_actions = ("elasticloadbalancing:DeleteTargetGroup",)
    blocks_when_borrowed = True

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        return self._read(aws, aws.pages("elbv2", "describe_target_groups", "TargetGroups"))

    def read_again(self, aws: Calls, known: Collection[AwsResource], filters: Filters) -> Iterator[AwsResource]:
        def describe(arns: list[str]) -> list[Json]:
            return list(aws.call("elbv2", "describe_target_groups", TargetGroupArns=arns)["TargetGroups"])

        return self._read(aws, in_batches((each.id for each in known), describe))

    def _read(self, aws: Calls, listed: Iterable[Json]) -> Iterator[AwsResource]:
        for id, its_tags, item in with_tags(aws, "elbv2", {item["TargetGroupArn"]: item for item in listed}):
            balancers = tuple(item.get("LoadBalancerArns", ()))
            yield AwsResource(self.name, id, its_tags, item.get("VpcId"), attached_to=balancers)

    def link(self, found: Inventory, cluster_name: str) -> Iterator[AwsResource]:
        """Marks each load balancer that also serves a target group of another cluster."""
        for group in (resource for resource in found.values() if resource.kind == self.name):
            for balancer in (found[id] for id in group.attached_to if id in found):
                if others := tags.clusters(group.tags) - tags.clusters(balancer.tags) - {cluster_name}:
                    yield replace(balancer, shared_with=min(others))

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        aws.call("elbv2", "delete_target_group", TargetGroupArn=resource.id)

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        for item in aws.call("elbv2", "describe_target_groups", TargetGroupArns=[resource.id])["TargetGroups"]:
            for balancer in item.get("LoadBalancerArns", ()):
                remedy = "Delete the listener or rule that forwards to it, or point that at another target group."
                yield User(f"a listener or rule of LoadBalancer {balancer}", remedy)


KIND = TargetGroups()
