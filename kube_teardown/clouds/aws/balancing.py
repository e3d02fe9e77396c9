"""What load balancers and target groups have in common."""

from collections.abc import Callable, Iterable, Iterator

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Command, Json
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope
from kube_teardown.clouds.errors import GoneError

IDS_PER_CALL = 20


class BalancingKind(AwsKind):
    name_tag = tags.BALANCER_CONTROLLER
    tag_action = "elasticloadbalancing:AddTags"

    def is_proven(self, resource: AwsResource, scope: AwsScope) -> bool:
        return super().is_proven(resource, scope) or tags.is_auto_modes(resource.tags, scope.name)

    def why_unproven(self, resource: AwsResource, scope: AwsScope) -> str | None:
        if scope.has_staying_instances and tags.SERVICE not in resource.tags:
            return "no controller made it, and the cluster's API may need it; if it outlives that, delete it yourself"
        return None

    def tag(self, aws: Calls, resource: AwsResource, key: str, value: str) -> None:
        service, ids = ("elb", "LoadBalancerNames") if is_classic(resource) else ("elbv2", "ResourceArns")
        aws.call(service, "add_tags", Tags=[{"Key": key, "Value": value}], **{ids: [resource.id]})

    def tag_command(self, resource: AwsResource) -> Command:
        if is_classic(resource):
            return ["elb", "add-tags", "--load-balancer-names", resource.id]
        return ["elbv2", "add-tags", "--resource-arns", resource.id]


def is_classic(resource: AwsResource) -> bool:
    return not resource.id.startswith("arn:")


def with_tags(aws: Calls, service: str, items: dict[str, Json]) -> Iterator[tuple[str, tags.Tags, Json]]:
    """Yields each item's id and tags, and the item. It leaves out what has gone since it was listed."""
    asked, answered = ("LoadBalancerNames", "LoadBalancerName") if service == "elb" else ("ResourceArns", "ResourceArn")
    for each in in_batches(items, lambda ids: aws.call(service, "describe_tags", **{asked: ids})["TagDescriptions"]):
        yield each[answered], tags.of(each), items[each[answered]]


def in_batches(ids: Iterable[str], describe: Callable[[list[str]], list[Json]]) -> Iterator[Json]:
    """Yields what `describe` answers for those that exist."""
    ids = list(ids)
    batches = [ids[start : start + IDS_PER_CALL] for start in range(0, len(ids), IDS_PER_CALL)]
    while batches:
        batch = batches.pop()
        try:
            yield from describe(batch)
        except GoneError:
            # One that has gone fails the whole batch.
            batches += [[id] for id in batch] if len(batch) > 1 else []
