"""The cloud's tests mean something only if the sandbox refuses what AWS refuses."""

import time

import pytest
from botocore.exceptions import ClientError

from kube_teardown.sandbox.clouds.aws import AwsSandbox


@pytest.fixture(scope="module")
def aws_server():
    with AwsSandbox() as server:
        yield server


@pytest.fixture
def server(aws_server):
    return aws_server


@pytest.fixture
def cloud(server):
    server.reset()
    return server.cloud("ci-1")


@pytest.mark.parametrize("kind", ["load-balancer", "disk", "instance", "bucket", "user"])
def test_what_is_made_is_listed_until_it_is_deleted(cloud, kind):
    id = cloud.create(kind, "shop/web")
    assert cloud.inventory() == [(kind, id)]
    cloud.delete(kind, id)
    cloud.delete(kind, id)
    assert cloud.inventory() == []


@pytest.mark.parametrize("user", ["rule", "interface", "instance", "load_balancer", "classic_load_balancer"])
def test_a_group_in_use_cannot_be_deleted(server, cloud, user):
    make = cloud.network
    group = make.group({})
    if user == "rule":
        make.rule(make.group({}), group)
    else:
        getattr(make, user)({}, [group])
    with pytest.raises(ClientError, match="DependencyViolation"):
        server.client("ec2").delete_security_group(GroupId=group)


def test_a_deleted_load_balancer_holds_its_group_for_a_while(server, cloud):
    group = cloud.network.group({})
    server.linger(1)
    cloud.delete("load-balancer", cloud.network.load_balancer({}, [group]))
    with pytest.raises(ClientError, match="DependencyViolation"):
        server.client("ec2").delete_security_group(GroupId=group)
    time.sleep(1)
    server.client("ec2").delete_security_group(GroupId=group)


def test_a_protected_load_balancer_cannot_be_deleted(server, cloud):
    arn = cloud.create("load-balancer", "shop/web")
    attributes = [{"Key": "deletion_protection.enabled", "Value": "true"}]
    server.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=arn, Attributes=attributes)
    with pytest.raises(ClientError, match="OperationNotPermitted"):
        cloud.delete("load-balancer", arn)


def test_a_network_load_balancer_has_the_arn_of_one(server, cloud):
    arn = cloud.create("load-balancer", "shop/web")
    assert ":loadbalancer/net/" in arn
    assert server.client("elbv2").describe_tags(ResourceArns=[arn])["TagDescriptions"][0]["Tags"]


def test_tags_are_described_twenty_at_a_time(server, cloud):
    arn = cloud.create("load-balancer", "shop/web")
    server.client("elbv2").describe_tags(ResourceArns=[arn] * 20)
    with pytest.raises(ClientError, match="At most 20"):
        server.client("elbv2").describe_tags(ResourceArns=[arn] * 21)


def test_every_list_is_paged(server, cloud):
    for _ in range(2):
        cloud.leave_leftovers()
        cloud.plant_decoys()
    server.page_by(1)
    for service, lists in {
        "ec2": "instances volumes snapshots network_interfaces security_groups security_group_rules vpcs",
        "elb": "load_balancers",
        "elbv2": "load_balancers target_groups",
    }.items():
        for name in lists.split():
            assert len(list(server.client(service).get_paginator(f"describe_{name}").paginate())) > 1, name


def test_a_reset_forgets_everything(server, cloud):
    cloud.create("disk", "data")
    server.reset()
    assert server.client("ec2").describe_volumes()["Volumes"] == []
