"""Asks what uses a resource that AWS would not delete. Each kind says which of these questions apply to it.

What is found is someone else's, so its remedy says what to change and gives no command.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from kube_teardown.clouds.aws import targets
from kube_teardown.clouds.aws.kind import Calls, Json, User
from kube_teardown.clouds.errors import DeniedError, InUseError, UsedByError
from kube_teardown.errors import BlockedError, TransientError

ACTIONS = ("ec2:DescribeSecurityGroupVpcAssociations", "ec2:DescribeVpcEndpointServiceConfigurations")
"""What only these questions need."""
MOST_NAMED = 3


def explained(refusal: InUseError, users: Iterable[User]) -> TransientError:
    """Adds the users to AWS's refusal. Where none is found, AWS's own words stand."""
    found: list[User] = []
    try:
        for user in users:
            found.append(user)  # One at a time, so that a denial does not lose the earlier answers.
    except DeniedError as denial:
        if not found:
            return UsedByError(f"AWS refused {refusal}", f"To have its user named: {denial.remedy}")
    except (BlockedError, TransientError):
        pass  # The refusal matters more than why it could not be explained.
    if not found:
        return refusal
    named = sorted(set(found))[:MOST_NAMED]
    more = f" and {rest} more" if (rest := len(set(found)) - len(named)) else ""
    remedies = [*dict.fromkeys(user.remedy for user in named), "Or, to keep it, remove the cluster's tags from it."]
    titles = ", ".join(user.title for user in named)
    return UsedByError(f"it is used by {titles}{more}; AWS refused {refusal}", "\n".join(remedies))


def about_interface(item: Json) -> str:
    """Says whose an interface is. For a service's, such as a database's, only these fields tell."""
    requester = item.get("RequesterId") if item.get("RequesterManaged") else None
    return ", ".join(filter(None, (item.get("Description"), requester and f"requested by {requester}")))


def interfaces(aws: Calls, filter: str, value: str) -> list[Json]:
    """Includes those that EC2 hides because a service manages them."""
    filters = [{"Name": filter, "Values": [value]}]
    ask = partial(aws.pages, "ec2", "describe_network_interfaces", "NetworkInterfaces", Filters=filters)
    try:
        return list(ask(IncludeManagedResources=True))
    except TransientError:  # An older botocore does not know that parameter.
        return list(ask())


def interface_title(item: Json) -> str:
    about, instance = about_interface(item), item.get("Attachment", {}).get("InstanceId")
    title = f"NetworkInterface {item['NetworkInterfaceId']}" + (f" ({about})" if about else "")
    return f"{title} of Instance {instance}" if instance else title


def members_of(aws: Calls, group: str) -> Iterator[User]:
    for item in interfaces(aws, "group-id", group):
        whose = "what made" if item.get("RequesterManaged") else "the interface"
        yield User(interface_title(item), f"Take the group off {whose} {item['NetworkInterfaceId']}.")


def rules_referring_to(aws: Calls, group: str) -> Iterator[User]:
    for item in aws.pages("ec2", "describe_security_group_rules", "SecurityGroupRules"):
        if item.get("ReferencedGroupInfo", {}).get("GroupId") == group != item["GroupId"]:
            rule = item["SecurityGroupRuleId"]
            yield User(f"the rule {rule} of SecurityGroup {item['GroupId']}", f"Revoke {rule}.")


def vpcs_associated_with(aws: Calls, group: str) -> Iterator[User]:
    filters = [{"Name": "group-id", "Values": [group]}]
    operation, key = "describe_security_group_vpc_associations", "SecurityGroupVpcAssociations"
    for item in aws.pages("ec2", operation, key, Filters=filters):
        if item["State"] not in ("association-failed", "disassociated"):
            yield User(f"the VPC {item['VpcId']}", f"Disassociate the group from {item['VpcId']}.")


def endpoint_services_of(aws: Calls, balancer: str) -> Iterator[User]:
    for item in aws.pages("ec2", "describe_vpc_endpoint_service_configurations", "ServiceConfigurations"):
        if balancer in (*item.get("NetworkLoadBalancerArns", ()), *item.get("GatewayLoadBalancerArns", ())):
            service = item["ServiceId"]
            remedy = f"Delete {service}, which cuts off its endpoints, or give it another load balancer."
            yield User(f"the VPC endpoint service {service}", remedy)


def groups_targeting(aws: Calls, balancer: str) -> Iterator[User]:
    """An application load balancer can be the target of a network one."""
    for item in aws.pages("elbv2", "describe_target_groups", "TargetGroups"):
        group = item["TargetGroupArn"]
        if item.get("TargetType") == "alb" and balancer in targets.of(aws, group):
            yield User(f"TargetGroup {group}", "Deregister it from that target group.")
