"""When AWS refuses a delete because something uses the resource, the blocker names that user."""

import pytest

from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.sandbox.clouds.aws.calls import AwsError
from tests.support.aws import attach, find, under_the_released_policy

CONTROLLER = {"elbv2.k8s.aws/cluster": "ci-1"}


def refusal(finding):
    """It is a blocker with a remedy, and is tried again as soon as a passing fault would be."""
    with pytest.raises(BlockedError) as raised:
        finding.act()
    assert isinstance(raised.value, TransientError)
    assert raised.value.remedy
    return raised.value


def serve_endpoints_through(account, balancer):
    answer = account.client("ec2").create_vpc_endpoint_service_configuration(NetworkLoadBalancerArns=[balancer])
    return answer["ServiceConfiguration"]["ServiceId"]


def test_a_use_that_began_after_the_inventory_is_named_with_the_released_policy(account, ours, connect):
    make, ec2 = ours.network, account.client("ec2")
    joined, referred, targets = make.group(CONTROLLER), make.group(CONTROLLER), make.target_group(CONTROLLER)
    disk, interface = ours.create("disk", "data"), make.interface(ours.owned)
    address = make.address(ours.owned | {"kubernetes.io/service-name": "shop/web"})
    under_the_released_policy(account)
    found = find(connect(), doomed_disks={disk})
    stranger, theirs, database = make.instance({}), make.group({}), make.interface({}, [joined], "RDSNetworkInterface")
    attach(account, disk, stranger)
    ec2.attach_network_interface(NetworkInterfaceId=interface, InstanceId=stranger, DeviceIndex=1)
    ec2.associate_address(AllocationId=address, NetworkInterfaceId=database)
    users = {
        joined: f"NetworkInterface {database} (RDSNetworkInterface)",
        address: f"NetworkInterface {database} (RDSNetworkInterface)",
        referred: f"the rule {make.rule(theirs, referred)} of SecurityGroup {theirs}",
        targets: f"a listener or rule of LoadBalancer {make.load_balancer({}, [], targets)}",
        disk: f"Instance {stranger}",
        interface: f"Instance {stranger}",
    }

    assert {id: refusal(found[id]).reason.partition("; AWS refused")[0] for id in users} == {
        id: f"it is used by {user}" for id, user in users.items()
    }
    assert f"{database} (RDSNetworkInterface), which is not" in find(connect())[joined].problem


def test_a_user_that_no_inventory_shows_is_named_and_once_it_lets_go_the_resource_goes(account, ours, connect, clean):
    make, ec2, elbv2 = ours.network, account.client("ec2"), account.client("elbv2")
    group, served, targeted = make.group(CONTROLLER), make.load_balancer(CONTROLLER), make.load_balancer(CONTROLLER)
    service, vpc = serve_endpoints_through(account, served), account.cloud("other").vpc_id
    serve_endpoints_through(account, make.load_balancer({}))
    ec2.associate_security_group_vpc(GroupId=group, VpcId=vpc)
    answer = elbv2.create_target_group(Name="front", TargetType="alb", Protocol="TCP", Port=80, VpcId=ours.vpc_id)
    front = answer["TargetGroups"][0]["TargetGroupArn"]
    elbv2.register_targets(TargetGroupArn=front, Targets=[{"Id": targeted}])
    found = find(connect())

    assert refusal(found[served]).reason.startswith(f"it is used by the VPC endpoint service {service};")
    assert refusal(found[targeted]).reason.startswith(f"it is used by TargetGroup {front};")
    assert refusal(found[group]).reason.startswith(f"it is used by the VPC {vpc};")

    ec2.delete_vpc_endpoint_service_configurations(ServiceIds=[service])
    ec2.disassociate_security_group_vpc(GroupId=group, VpcId=vpc)
    elbv2.deregister_targets(TargetGroupArn=front, Targets=[{"Id": targeted}])
    assert clean(connect()) == {}


def test_without_evidence_no_user_is_named_and_the_clouds_own_words_stand(account, ours, connect):
    balancer, group = ours.network.load_balancer(CONTROLLER), ours.network.group(CONTROLLER)
    serve_endpoints_through(account, balancer)
    found = find(connect())
    under_the_released_policy(account)

    blocker = refusal(found[balancer])
    assert blocker.reason.startswith(
        "AWS refused elasticloadbalancing:DeleteLoadBalancer: ResourceInUse: Load balancer"
    )
    assert "ec2:DescribeVpcEndpointServiceConfigurations" in blocker.remedy

    def check(call):
        if call.operation == "DeleteSecurityGroup":
            raise AwsError("DependencyViolation", "It has a dependent object.")

    account.faults.check = check
    with pytest.raises(TransientError, match=r"^ec2:DeleteSecurityGroup: DependencyViolation: It has a dependent"):
        found[group].act()
