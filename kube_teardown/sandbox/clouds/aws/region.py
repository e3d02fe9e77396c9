"""What AWS does in a region and moto does not: it refuses to delete what is in use or protected."""

import time
from collections.abc import Iterator
from typing import Any

from moto.ec2.models import ec2_backends
from moto.ec2.models.tags import TagBackend
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends

from kube_teardown.sandbox.clouds.aws.associations import Associations
from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call


class Region:
    """Reads and changes moto's own objects, so the caller holds the layer's lock."""

    def __init__(self, account_id: str, name: str):
        self.ec2: Any = ec2_backends[account_id][name]
        self._elb: Any = elb_backends[account_id][name]
        self.classic: dict[str, Any] = self._elb.load_balancers
        self.elbv2: Any = elbv2_backends[account_id][name]
        self.associations = Associations()
        self._spot_requests: dict[str, Any] = self.ec2.spot_instance_requests
        self._balancer_interfaces: dict[str, Any] = {}
        self._lingering: dict[str, float] = {}
        self.ec2.describe_tags = self._describe_tags
        self._create_balancer: Any = self.elbv2.create_load_balancer
        vars(self.elbv2)["create_load_balancer"] = self._create_typed
        self._target_health: Any = self.elbv2.describe_target_health
        vars(self.elbv2)["describe_target_health"] = self._checked_health

    def before(self, call: Call) -> None:
        for interface, until in list(self._lingering.items()):
            if until <= time.monotonic():
                del self._lingering[interface]
                self._drop_interface(interface)
        self._refuse(call)
        self._refuse_for_network(call)

    def end_lingering(self) -> None:
        self._lingering = dict.fromkeys(self._lingering, 0)

    def _refuse(self, call: Call) -> None:
        match call.operation:
            case "DeleteSecurityGroup" if any(self._users_of(group := call.params.get("GroupId", ""))):
                raise AwsError("DependencyViolation", f"resource {group} has a dependent object")
            case "DeleteLoadBalancer" if self._protected(arn := call.params.get("LoadBalancerArn", "")):
                raise AwsError("OperationNotPermitted", f"Deletion protection is enabled on {arn}")
            case "DeleteLoadBalancer" if self._serves_another(arn := call.params.get("LoadBalancerArn", "")):
                raise AwsError("ResourceInUse", f"Load balancer '{arn}' is currently associated with another service")
            case "DeleteTargetGroup" if self._forwarded_to(arn := call.params["TargetGroupArn"]):
                raise AwsError("ResourceInUse", f"Target group '{arn}' is currently in use by a listener or a rule")
            case "DescribeTags" if len(call.listed("ResourceArns") + call.listed("LoadBalancerNames")) > 20:
                raise AwsError("ValidationError", "At most 20 resources can be described in a call")
            case "DescribeLoadBalancers" if "PageSize" in call.params and call.listed("LoadBalancerArns"):
                raise AwsError("ValidationError", "Pagination is not supported when specifying load balancers")
            case "DeleteNetworkInterface" if self._attached(interface := call.params["NetworkInterfaceId"]):
                raise AwsError("InvalidNetworkInterface.InUse", f"Interface {interface} is in use")
            case "ReleaseAddress" if self._associated(address := call.params.get("AllocationId")):
                raise AwsError("InvalidIPAddress.InUse", f"Address {address} is in use")
            case "CancelSpotInstanceRequests" if {*call.listed("SpotInstanceRequestId")} - {*self._spot_requests}:
                raise AwsError("InvalidSpotInstanceRequestID.NotFound", "The request does not exist")

    def _refuse_for_network(self, call: Call) -> None:
        subnet, vpc = call.params.get("SubnetId"), call.params.get("VpcId")
        match call.operation:
            case "DeleteSubnet" if any(self._in_subnet(subnet)):
                raise AwsError("DependencyViolation", f"The subnet '{subnet}' has dependencies and cannot be deleted.")
            case "DetachInternetGateway" if any(self._public_in(vpc)):
                raise AwsError("DependencyViolation", f"Network {vpc} has some mapped public address(es).")
            case "DeleteVpc" if any(self._in_vpc(vpc)):
                raise AwsError("DependencyViolation", f"The vpc '{vpc}' has dependencies and cannot be deleted.")

    def after(self, call: Call, linger: float) -> None:
        match call.operation:
            case "CreateLoadBalancer":
                self._give_interfaces()
                self._give_health_checks()
            case "DeleteLoadBalancer":
                self._after_balancer(call.params.get("LoadBalancerArn") or call.params["LoadBalancerName"], linger)
            case "TerminateInstances":
                for instance in call.listed("InstanceId"):
                    self._after_instance(instance)
                self._serve_spot_requests()
            case "RequestSpotInstances":
                self._serve_spot_requests()
            case "DeleteNetworkInterface":
                self._drop_interface(call.params["NetworkInterfaceId"])

    def ids(self) -> set[str]:
        """Returns the ids of everything that exists in the region."""
        groups = list(self._groups())
        return {
            *(i.id for i in self.ec2.all_instances() if i.state != "terminated"),
            *self._spot_requests,
            *self.ec2.volumes,
            *self.ec2.snapshots,
            *self.ec2.enis,
            *(address.allocation_id for address in self.ec2.addresses),
            *(group.id for group in groups),
            *(rule.id for group in groups for rule in (*group.ingress_rules, *group.egress_rules)),
            *self.classic,
            *self.elbv2.load_balancers,
            *self.elbv2.target_groups,
        }

    def _describe_tags(self, filters: dict[str, list[str]] | None = None) -> Any:
        """moto scans every tag in the region to render one resource, which makes each list quadratic."""
        ids, few = (filters or {}).get("resource-id", []), TagBackend()
        exact = len(ids) == 1 and not set(ids[0]) & set("*?")
        few.tags = {ids[0]: self.ec2.tags.get(ids[0], {})} if exact else self.ec2.tags
        return few.describe_tags(filters)

    def _create_typed(self, **settings: Any) -> Any:
        """moto gives every load balancer the ARN of an application load balancer."""
        balancer = self._create_balancer(**settings)
        if settings.get("loadbalancer_type") == "network":
            old, balancer.arn = balancer.arn, balancer.arn.replace(":loadbalancer/app/", ":loadbalancer/net/")
            for by_arn in (self.elbv2.load_balancers, self.elbv2.tagging_service.tags):
                if old in by_arn:
                    by_arn[balancer.arn] = by_arn.pop(old)
        return balancer

    def _checked_health(self, arn: str, targets: list[dict[str, Any]]) -> Any:
        """moto calls every address healthy. No pod runs in the sandbox's VPCs, so nothing answers there."""
        described = self._target_health(arn, targets)
        for each in described:
            if each.status == "healthy" and each.instance_id.startswith("10."):
                each.status = "unhealthy"
        return described

    def _groups(self) -> Iterator[Any]:
        for in_vpc in self.ec2.groups.values():
            yield from in_vpc.values()

    def _users_of(self, group_id: str) -> Iterator[bool]:
        yield self.associations.has(group_id)
        for group in self._groups():
            for rule in (*group.ingress_rules, *group.egress_rules):
                yield group.id != group_id and (rule.source_group or {}).get("GroupId") == group_id
        for interface in self.ec2.enis.values():
            yield any(group.id == group_id for group in interface.group_set)
        for instance in self.ec2.all_instances():
            yield instance.state != "terminated" and any(g.id == group_id for g in instance.security_groups)
        for balancer in (*self.classic.values(), *self.elbv2.load_balancers.values()):
            yield group_id in (balancer.security_groups or ())

    def _in_subnet(self, subnet_id: str | None) -> Iterator[bool]:
        yield from (interface.subnet.id == subnet_id for interface in self.ec2.enis.values())
        yield from (subnet_id in balancer.subnets for balancer in self.classic.values())
        yield from (
            each.id == subnet_id for balancer in self.elbv2.load_balancers.values() for each in balancer.subnets
        )

    def _public_in(self, vpc_id: str | None) -> Iterator[bool]:
        for balancer in (*self.classic.values(), *self.elbv2.load_balancers.values()):
            yield balancer.vpc_id == vpc_id and balancer.scheme != "internal"
        yield from (bool(address.eni) and address.eni.subnet.vpc_id == vpc_id for address in self.ec2.addresses)

    def _in_vpc(self, vpc_id: str | None) -> Iterator[bool]:
        """moto itself looks for subnets and route tables."""
        yield from (group.vpc_id == vpc_id and group.name != "default" for group in self._groups())
        yield from (bool(each.vpc) and each.vpc.id == vpc_id for each in self.ec2.internet_gateways.values())

    def _protected(self, arn: str) -> bool:
        balancer = self.elbv2.load_balancers.get(arn)
        return bool(balancer) and balancer.attrs.get("deletion_protection.enabled") == "true"

    def _serves_another(self, arn: str) -> bool:
        """Whether it is behind an endpoint service, or is the target of another load balancer."""
        services, groups = self.ec2.configurations.values(), self.elbv2.target_groups.values()
        return any(arn in s.network_load_balancer_arns for s in services) or any(arn in g.targets for g in groups)

    def _forwarded_to(self, arn: str) -> bool:
        group = self.elbv2.target_groups.get(arn)
        return bool(group) and any(
            balancer.listeners for id, balancer in self.elbv2.load_balancers.items() if id in group.load_balancer_arns
        )

    def _attached(self, interface_id: str) -> bool:
        interface = self.ec2.enis.get(interface_id)
        return bool(interface) and interface.status == "in-use"

    def _associated(self, allocation_id: str | None) -> bool:
        return any(a.allocation_id == allocation_id and a.association_id for a in self.ec2.addresses)

    def _give_interfaces(self) -> None:
        for key, balancer in (self.classic | self.elbv2.load_balancers).items():
            if key not in self._balancer_interfaces:
                interface = self.ec2.create_network_interface(
                    balancer.subnets[0],
                    None,
                    group_ids=list(balancer.security_groups or ()),
                    description=f"ELB {key.partition(':loadbalancer/')[2] or key}",
                )
                interface.requester_managed, interface.status = True, "in-use"
                self._balancer_interfaces[key] = interface

    def _give_health_checks(self) -> None:
        """AWS's default. Kubernetes' controller crashes on a classic load balancer that has none."""
        for name, balancer in self.classic.items():
            if not balancer.health_check:
                port = balancer.listeners[0].instance_port
                self._elb.configure_health_check(
                    name, timeout=5, healthy_threshold=10, unhealthy_threshold=2, interval=30, target=f"TCP:{port}"
                )

    def _after_balancer(self, key: str, linger: float) -> None:
        if interface := self._balancer_interfaces.pop(key, None):
            self._lingering[interface.id] = time.monotonic() + linger
        for group in self.elbv2.target_groups.values():
            group.load_balancer_arns = [arn for arn in group.load_balancer_arns if arn != key]

    def _after_instance(self, instance_id: str) -> None:
        for interface in list(self.ec2.enis.values()):
            if interface.instance and interface.instance.id == instance_id:
                if int(interface.device_index) == 0:
                    self._drop_interface(interface.id)
                else:
                    interface.instance = interface.attachment_id = None
                    interface.status = "available"

    def _serve_spot_requests(self) -> None:
        """An instance names its request, and a persistent request replaces an instance that has ended."""
        for request in self._spot_requests.values():
            if request.type == "persistent" and request.instance.state == "terminated":
                request.instance = request.launch_instance()
            request.instance.spot_instance_request_id = request.id

    def _drop_interface(self, interface_id: str) -> None:
        self.ec2.enis.pop(interface_id, None)
        for address in self.ec2.addresses:
            if address.eni and address.eni.id == interface_id:
                address.eni = address.instance = address.association_id = None
