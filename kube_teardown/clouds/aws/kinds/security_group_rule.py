"""Security group rules that refer to one of the cluster's groups, or were made for its network load balancers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.kind import AwsKind, Calls, Filters, filters_for
from kube_teardown.clouds.aws.kinds.security_group import groups_among
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope, Inventory
from kube_teardown.clouds.resources import Role

NLB_RULE = "kubernetes.io/rule/nlb/"
"""How Kubernetes' cloud provider describes a rule for a network load balancer: client=NAME, health=NAME or mtu."""
NLB_ARN = ":loadbalancer/net/"


class SecurityGroupRules(AwsKind):
    name = "SecurityGroupRule"
    role = Role.RULE
    read_actions = ("ec2:DescribeSecurityGroupRules",)
    delete_actions = ("ec2:RevokeSecurityGroupEgress", "ec2:RevokeSecurityGroupIngress")

    def find(self, aws: Calls, filters: Filters) -> Iterable[AwsResource]:
        """Lists nothing: no tag makes a rule the cluster's."""
        return ()

    def find_users(self, aws: Calls, ours: Collection[AwsResource]) -> Iterator[AwsResource]:
        """Lists the whole region's rules, since EC2 has no filter for a rule's peer or description."""
        groups = groups_among(ours)
        if not groups and not any(NLB_ARN in resource.id for resource in ours):
            return
        for rule in self._list(aws):
            if groups.intersection(rule.uses) or rule.name.startswith(NLB_RULE):
                yield rule

    def read_again(self, aws: Calls, known: Collection[AwsResource], filters: Filters) -> Iterator[AwsResource]:
        for by_group in filters_for("group-id", {rule.parent for rule in known}):
            yield from self._list(aws, Filters=by_group)

    def _list(self, aws: Calls, **params: Filters) -> Iterator[AwsResource]:
        for item in aws.pages("ec2", "describe_security_group_rules", "SecurityGroupRules", **params):
            id, group, description = item["SecurityGroupRuleId"], item["GroupId"], item.get("Description", "")
            peer = item.get("ReferencedGroupInfo", {}).get("GroupId")
            uses = (peer,) if peer and peer != group else ()
            yield AwsResource(self.name, id, name=description, uses=uses, parent=group, egress=item["IsEgress"])

    def link(self, found: Inventory, cluster_name: str) -> Iterator[AwsResource]:
        """Gives each rule of a network load balancer the ARNs of those that it serves, if all of them are listed.

        A rule that has outlived them all gets their names, and the VPC of its group if that is tagged for the cluster.
        """
        arns = {id.split("/")[-2]: id for id in found if NLB_ARN in id}
        rules = [rule for rule in found.values() if rule.kind == self.name and rule.name.startswith(NLB_RULE)]
        in_group: dict[str, set[str]] = defaultdict(set)
        for rule in rules:
            in_group[rule.parent] |= _balancer_named(rule)
        for rule in rules:
            # The rule for MTU discovery names none, and serves every load balancer of its group.
            names = _balancer_named(rule) or in_group[rule.parent]
            if names.isdisjoint(arns) and not rule.uses:
                group = found.get(rule.parent)
                whose = tags.clusters(group.tags) if group else set()
                vpc = group.vpc if group and (cluster_name in whose if cluster_name else whose) else None
                yield replace(rule, outlived=frozenset(names), vpc=vpc)
            elif names <= arns.keys():
                yield replace(rule, serves=tuple(arns[name] for name in sorted(names)))

    def is_proven(self, resource: AwsResource, scope: AwsScope) -> bool:
        """Whether it has outlived load balancers that the teardown deleted. Their addresses begin with their names."""
        hosts = (address.partition(".")[0] for address in scope.doomed_load_balancers if ".elb." in address)
        return bool(resource.outlived and resource.outlived <= {host.rpartition("-")[0] for host in hosts})

    def is_linked(self, resource: AwsResource, scope: AwsScope) -> bool:
        return self.is_proven(resource, scope) or bool(resource.vpc and resource.vpc == scope.vpc)

    def why_unmarked(self, resource: AwsResource, scope: AwsScope) -> str:
        return f"it opens {resource.parent} for a load balancer that is gone, and nothing shows whose that was"

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        operation = "revoke_security_group_egress" if resource.egress else "revoke_security_group_ingress"
        aws.call("ec2", operation, GroupId=resource.parent, SecurityGroupRuleIds=[resource.id])


def _balancer_named(rule: AwsResource) -> set[str]:
    return {rule.name.partition("=")[2]} - {""}


KIND = SecurityGroupRules()
