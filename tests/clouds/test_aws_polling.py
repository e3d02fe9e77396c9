"""While the step waits, it reads by id. What changes meanwhile must still spare what it would have spared."""

import math

import pytest

from kube_teardown.clouds import polling
from kube_teardown.errors import TransientError
from kube_teardown.sandbox.clouds.aws.network import tag_list
from tests.support.aws import KEEP, attach, find
from tests.support.direct import running
from tests.support.setups import on_aws

CONTROLLER = {"elbv2.k8s.aws/cluster": "ci-1", "service.k8s.aws/stack": "lost/api"}


def look(cloud, **evidence):
    return find(cloud, may_poll=True, **evidence)


def inventories(account):
    """Nothing but a whole inventory lists snapshots."""
    return sum(call.operation == "DescribeSnapshots" for call in account.calls)


def tag_to_keep(account, id):
    account.client("ec2").create_tags(Resources=[id], Tags=tag_list({KEEP: "true"}))


def serve_a_neighbour(account, ours, balancer):
    theirs = ours.network.target_group({"elbv2.k8s.aws/cluster": "prod"})
    forward = [{"Type": "forward", "TargetGroupArn": theirs}]
    account.client("elbv2").create_listener(LoadBalancerArn=balancer, Protocol="TCP", Port=80, DefaultActions=forward)


@pytest.fixture
def waiting(account, ours, connect):
    """A connection, and a group and a rule that wait for the interface of a deleted load balancer."""
    group = ours.network.group(CONTROLLER, "k8s-lost-")
    rule = ours.network.rule(ours.network.group({}, "nodes-"), group)
    balancer, cloud = ours.network.load_balancer(CONTROLLER, [group]), connect()
    account.linger(math.inf)
    look(cloud)[balancer].act()
    assert not any(each.act for each in look(cloud).values())
    return cloud, group, rule


def test_a_poll_is_one_filtered_call_for_each_kind_that_is_awaited(account, waiting):
    cloud, group, rule = waiting
    before = len(account.calls)

    assert {name for name, each in look(cloud).items() if each.outstanding} >= {group, rule}

    calls = account.calls[before:]
    assert sorted(call.operation for call in calls) == [
        "DescribeNetworkInterfaces",
        "DescribeSecurityGroupRules",
        "DescribeSecurityGroups",
    ]
    assert {call.params["Filter.1.Name"] for call in calls} == {"group-id"}


def test_the_last_inventory_finds_what_came_meanwhile(account, ours, waiting, clean):
    cloud, group, rule = waiting
    late = ours.network.target_group(CONTROLLER)
    account.end_lingering()

    assert clean(cloud) == {}
    assert account.ids().isdisjoint({group, rule, late})
    assert inventories(account) == 3


def test_a_keep_tag_that_comes_during_the_wait_is_obeyed(account, waiting, clean):
    cloud, group, rule = waiting
    tag_to_keep(account, group)
    account.end_lingering()

    assert clean(cloud)[group].action == "keep"
    assert {group, rule} <= account.ids()


def test_a_stranger_that_joins_a_group_during_the_wait_keeps_its_rules(account, ours, waiting, clean):
    cloud, group, rule = waiting
    stranger = ours.network.instance({}, [group])
    account.end_lingering()

    assert stranger in clean(cloud)[group].problem
    assert rule in account.ids()


def test_a_refusal_leads_to_an_inventory_that_finds_the_new_rule(account, ours, waiting):
    cloud, group, rule = waiting
    late = ours.network.rule(ours.network.group({}, "others-"), group)
    account.end_lingering()
    look(cloud)[rule].act()

    with pytest.raises(TransientError):
        look(cloud)[group].act()

    assert look(cloud)[late].act


def test_an_instance_is_ended_only_on_a_whole_inventory(account, ours, waiting):
    """Its disk has no tag at first, so no inventory has listed that."""
    cloud, node, disk = waiting[0], ours.create("instance", "node"), ours.network.disk({})
    attach(account, disk, node, ends_with_it=True)
    evidence = {"nodes": {ours.provider_id(node)}}
    assert look(cloud, **evidence)[node].act

    tag_to_keep(account, disk)
    found = look(cloud, **evidence)[node]

    assert (found.act, found.veto) == (None, f"ending it would delete {disk}, which is kept")


def test_a_load_balancer_that_comes_to_serve_a_neighbour_is_not_deleted(account, ours, connect):
    balancer, cloud = ours.network.load_balancer(CONTROLLER), connect()
    assert look(cloud)[balancer].act

    serve_a_neighbour(account, ours, balancer)

    assert look(cloud)[balancer].action == "keep"


def test_a_network_load_balancers_rules_are_revoked_only_on_a_whole_inventory(account, ours, connect):
    balancer, cloud = ours.network.load_balancer(CONTROLLER), connect()
    source = {"CidrIp": "0.0.0.0/0", "Description": f"kubernetes.io/rule/nlb/client={balancer.split('/')[-2]}"}
    permission = {"IpProtocol": "tcp", "FromPort": 80, "ToPort": 80, "IpRanges": [source]}
    made = account.client("ec2").authorize_security_group_ingress(
        GroupId=ours.network.group({}, "nodes-"), IpPermissions=[permission]
    )
    rule = made["SecurityGroupRules"][0]["SecurityGroupRuleId"]
    assert look(cloud)[rule].act

    serve_a_neighbour(account, ours, balancer)

    assert rule not in look(cloud)


def test_a_load_balancer_that_joins_a_group_during_the_wait_is_named(ours, waiting):
    cloud, group, _ = waiting
    stranger = ours.network.load_balancer({}, [group])

    assert stranger in look(cloud)[group].problem


def test_new_evidence_or_age_leads_to_an_inventory(account, ours, waiting, monkeypatch):
    cloud, disk = waiting[0], ours.network.disk({})
    assert disk in look(cloud, doomed_disks={disk})

    late = ours.network.target_group(CONTROLLER)
    monkeypatch.setattr(polling, "TRUST_SECONDS", 0)
    assert late not in look(cloud, doomed_disks={disk})
    assert late in look(cloud, doomed_disks={disk})


def test_the_step_takes_an_inventory_at_its_start_and_its_end(sandbox):
    cluster = on_aws(sandbox)
    leftovers, aws = cluster.cloud.leave_leftovers(), sandbox.aws
    aws.linger(math.inf)

    def since_the_first_delete():
        operations = [call.operation for call in aws.calls]
        return operations[operations.index("DeleteLoadBalancer") :] if "DeleteLoadBalancer" in operations else []

    with running(cluster) as run:
        run.until(lambda: since_the_first_delete().count("DescribeSecurityGroups") > 3)
        aws.end_lingering()
        report = run.wait()

    assert (report.exit_code, leftovers.alive()) == (0, {})
    assert since_the_first_delete().count("DescribeSnapshots") == 2  # The second is the run's last look.
