"""Load balancers. A classic one is known by its name, and the others by their ARNs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kube_teardown.clouds.aws import users
from kube_teardown.clouds.aws.balancing import BalancingKind, in_batches, is_classic, with_tags
from kube_teardown.clouds.aws.kind import Calls, Command, Filters, Json, User
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.resources import Role

PROTECTION = "deletion_protection.enabled"


class _Api(NamedTuple):
    service: str
    list_key: str
    id_key: str
    vpc_key: str

    def describe(self, aws: Calls, ids: list[str]) -> list[Json]:
        """Not paged: AWS refuses a page size together with ids."""
        return list(aws.call(self.service, "describe_load_balancers", **{f"{self.id_key}s": ids})[self.list_key])


CLASSIC = _Api("elb", "LoadBalancerDescriptions", "LoadBalancerName", "VPCId")
NEWER = _Api("elbv2", "LoadBalancers", "LoadBalancerArn", "VpcId")


class LoadBalancers(BalancingKind):
    name = "LoadBalancer"
    role = Role.LOAD_BALANCER
    read_actions = (
        "elasticloadbalancing:DescribeLoadBalancers",
        "elasticloadbalancing:DescribeLoadBalancerAttributes",
        "elasticloadbalancing:DescribeTags",
    )
    delete_actions = ("elasticloadbalancing:DeleteLoadBalancer",)

    def find(self, aws: Calls, filters: Filters) -> Iterator[AwsResource]:
        for api in (CLASSIC, NEWER):
            yield from self._read(aws, api, aws.pages(api.service, "describe_load_balancers", api.list_key))

    def read_again(self, aws: Calls, known: Collection[AwsResource], filters: Filters) -> Iterator[AwsResource]:
        for api in (CLASSIC, NEWER):
            ids = (each.id for each in known if is_classic(each) == (api is CLASSIC))
            yield from self._read(aws, api, in_batches(ids, partial(api.describe, aws)))

    def _read(self, aws: Calls, api: _Api, listed: Iterable[Json]) -> Iterator[AwsResource]:
        for id, its_tags, item in with_tags(aws, api.service, {item[api.id_key]: item for item in listed}):
            yield AwsResource(
                self.name,
                id,
                its_tags,
                item.get(api.vpc_key),
                item.get("DNSName", ""),
                uses=tuple(item.get("SecurityGroups", ())),
                members=tuple(each["InstanceId"] for each in item.get("Instances", ())),
                created_at=item.get("CreatedTime"),
                variant=item.get("Type", "classic"),
            )

    def link(self, found: Inventory, cluster_name: str) -> Iterator[AwsResource]:
        """Completes the ARN in what is attached to a load balancer: its interfaces show only the ARN's end."""
        arns = {id.partition(":loadbalancer/")[2]: id for id in found if ":loadbalancer/" in id}
        for resource in found.values():
            if any(id in arns for id in resource.attached_to):
                yield replace(resource, attached_to=tuple(arns.get(id, id) for id in resource.attached_to))

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        if is_classic(resource):
            aws.call("elb", "delete_load_balancer", LoadBalancerName=resource.id)
        else:
            aws.call("elbv2", "delete_load_balancer", LoadBalancerArn=resource.id)

    def unprotect_command(self, aws: Calls, resource: AwsResource) -> Command | None:
        if is_classic(resource):
            return None
        answer = aws.call("elbv2", "describe_load_balancer_attributes", LoadBalancerArn=resource.id)
        if {"Key": PROTECTION, "Value": "true"} not in answer["Attributes"]:
            return None
        off = f"Key={PROTECTION},Value=false"
        return ["elbv2", "modify-load-balancer-attributes", "--load-balancer-arn", resource.id, "--attributes", off]

    def delete_command(self, resource: AwsResource) -> Command:
        if is_classic(resource):
            return ["elb", "delete-load-balancer", "--load-balancer-name", resource.id]
        return ["elbv2", "delete-load-balancer", "--load-balancer-arn", resource.id]

    def users(self, aws: Calls, resource: AwsResource) -> Iterator[User]:
        yield from users.endpoint_services_of(aws, resource.id)
        yield from users.groups_targeting(aws, resource.id)


KIND = LoadBalancers()
