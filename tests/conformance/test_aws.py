"""Kubernetes' own AWS controllers make the load balancers, groups, rules and disks. moto's state is the judge."""

import pytest

from kube_teardown.sandbox.controllers.aws_controllers import AwsControllers
from tests.support.order import assert_order
from tests.support.seen import left

pytestmark = [pytest.mark.usefixtures("aws_controllers_program"), pytest.mark.without_prefect]


def in_aws(sandbox):
    ec2, elb, elbv2 = map(sandbox.aws.client, ("ec2", "elb", "elbv2"))
    instances = [each for group in ec2.describe_instances()["Reservations"] for each in group["Instances"]]
    interfaces = ec2.describe_network_interfaces()["NetworkInterfaces"]
    return {
        "instances": {each["InstanceId"] for each in instances if each["State"]["Name"] != "terminated"},
        "classic": {each["LoadBalancerName"] for each in elb.describe_load_balancers()["LoadBalancerDescriptions"]},
        "network": {each["LoadBalancerArn"] for each in elbv2.describe_load_balancers()["LoadBalancers"]},
        "target groups": {each["TargetGroupArn"] for each in elbv2.describe_target_groups()["TargetGroups"]},
        "groups": {each["GroupName"] for each in ec2.describe_security_groups()["SecurityGroups"]},
        "rules": {
            (rule["GroupId"], rule["SecurityGroupRuleId"], rule.get("Description"))
            for rule in ec2.describe_security_group_rules()["SecurityGroupRules"]
        },
        "interfaces": {each["NetworkInterfaceId"] for each in interfaces},
        "disks": {each["VolumeId"] for each in ec2.describe_volumes()["Volumes"]},
    }


def disk_of(cluster, claim):
    volume = cluster.workload.get("PersistentVolumeClaim", claim)["spec"]["volumeName"]
    return cluster.workload.get("PersistentVolume", volume)["spec"]["awsElasticBlockStore"]["volumeID"].split("/")[-1]


def populated(sandbox, record):
    """The cluster, its controllers, and all that a teardown should leave in AWS."""
    cluster = sandbox.cluster("ci-1", record, aws=True)
    empty = in_aws(sandbox)
    cluster.add_machines(2)
    controllers = AwsControllers(cluster)
    cluster.cloud.network.rule(controllers.nodes_group, cluster.cloud.network.group({}, "bastion-"))
    users_own = in_aws(sandbox)

    controllers.add_claim("shop/uploads")
    controllers.add_claim("shop/ledger", retain=True)
    controllers.add_load_balancer("shop/web")
    controllers.add_load_balancer("shop/api", network=True)
    controllers.settle()

    made = {kind: ids - users_own[kind] for kind, ids in in_aws(sandbox).items()}
    assert [len(made[kind]) for kind in ("classic", "network", "target groups", "groups", "disks")] == [1, 1, 1, 1, 2]
    assert [rule for rule in made["rules"] if rule[0] == controllers.nodes_group]
    assert left(cluster) == left(cluster, "instance"), "a stand-in made something"
    stays = users_own if record == "context" else empty | {kind: users_own[kind] for kind in ("groups", "rules")}
    return cluster, controllers, stays | {"disks": stays["disks"] | {disk_of(cluster, "shop/ledger")}}


def deletions_by(sandbox, access_key_id):
    operations = {call.operation for call in sandbox.aws.calls if call.access_key_id == access_key_id}
    return {operation for operation in operations if operation.startswith(("Delete", "Revoke", "Terminate"))}


def test_the_controllers_remove_all_that_they_made_but_the_retained_disk(sandbox, teardown):
    cluster, controllers, stays = populated(sandbox, "managed")

    result = teardown("delete", cluster.target, "--yes", "--timeout", "2m")

    assert (result.exit_code, result.step("cloud")["state"]) == (0, "done")
    assert in_aws(sandbox) == stays
    assert deletions_by(sandbox, controllers.access_key_id) >= {"DeleteLoadBalancer", "DeleteVolume"}
    assert not deletions_by(sandbox, cluster.cloud.access_key_id)
    assert_order(cluster)


def test_with_the_controllers_dead_the_cloud_step_removes_what_they_made(sandbox, teardown):
    cluster, controllers, stays = populated(sandbox, "context")
    controllers.stop()
    cloud = cluster.cloud
    env = {"AWS_ACCESS_KEY_ID": cloud.access_key_id, "AWS_SECRET_ACCESS_KEY": cloud.secret_access_key}
    aws = "--aws-region", cloud.region, "--aws-cluster-name", cluster.name
    finalizers = "service.kubernetes.io/load-balancer-cleanup", "kubernetes.io/pv-protection"
    force = [f"--remove-finalizer={name}" for name in finalizers]

    result = teardown("delete", cluster.target, "--yes", "--timeout", "2m", *aws, *force, env=env)

    assert result.exit_code == 0
    assert in_aws(sandbox) == stays
