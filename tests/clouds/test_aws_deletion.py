import json
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kube_teardown.clouds.aws import kinds, life, targets, users
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.sandbox.clouds.aws.calls import AwsError
from tests.support.aws import attach, find

CNI = {"cluster.k8s.amazonaws.com/name": "ci-1"}
CONTROLLER = {"elbv2.k8s.aws/cluster": "ci-1"}


def protect(account, balancer, value="true"):
    attributes = [{"Key": "deletion_protection.enabled", "Value": value}]
    account.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=balancer, Attributes=attributes)


def answer_with(account, operation, code, when=lambda call: True):
    def check(call):
        if call.operation == operation and when(call):
            raise AwsError(code, "As the test asked.")

    account.faults.check = check


def declared_actions():
    """Those that a plan needs, and those that only a deletion needs."""
    every_kind = kinds.by_name().values()
    reads = {"sts:GetCallerIdentity", "ec2:DescribeVpcs"}.union(*(kind.read_actions for kind in every_kind))
    return reads, set().union(*(kind.delete_actions for kind in every_kind))


def test_leftovers_go_and_every_decoy_stays(account, ours, connect, clean):
    leftovers, decoys = ours.leave_leftovers(), ours.plant_decoys()
    disk, node = ours.create("disk", "data"), ours.create("instance", "node")
    before = account.ids()
    account.page_by(2)
    account.linger(0.5)

    left = clean(
        connect(vpc_id=None),
        nodes={ours.provider_id(node)},
        doomed_disks={f"aws://eu-central-1a/{disk}"},
        kept_disks={decoys["retained disk"]},
    )

    assert leftovers.alive() == {}
    assert ours.inventory() == []
    assert decoys.alive() == decoys
    assert {id for id in before - account.ids() if id.startswith("sg-")} == {
        leftovers["group"],
        leftovers["classic group"],
    }
    assert all(finding.action == "keep" and finding.reason for finding in left.values())
    unrelated = {name for name in decoys if name.startswith(("untagged", "neighbour's"))}
    assert {name for name, id in decoys.items() if id not in left} == unrelated


def test_finding_writes_nothing_and_lists_all_that_will_go(account, ours, connect):
    leftovers = ours.leave_leftovers()
    account.calls.clear()
    found = find(connect())
    assert {name for name, finding in found.items() if finding.action == "delete"} > set(leftovers.values())
    assert all(call.operation.startswith(("Describe", "Get")) for call in account.calls)


def test_a_protected_load_balancer_blocks_only_what_it_holds(account, ours, connect, clean):
    leftovers, cloud = ours.leave_leftovers(), connect()
    protect(account, leftovers["load balancer"])

    blocker = clean(cloud)[leftovers["load balancer"]]

    assert leftovers.alive().keys() == {"load balancer", "target group", "group"}
    assert blocker.problem == "it has deletion protection"
    command = shlex.split(blocker.remedy.partition(":  ")[2])
    assert command[:5] == [
        "aws",
        "elbv2",
        "modify-load-balancer-attributes",
        "--load-balancer-arn",
        blocker.name,
    ]
    protect(account, blocker.name, "false")
    assert clean(cloud) == {}


def test_protection_that_comes_after_the_plan_is_still_named(account, ours, connect):
    node, cloud = ours.create("instance", "node"), connect()
    planned = find(cloud)[node]
    account.client("ec2").modify_instance_attribute(InstanceId=node, DisableApiTermination={"Value": True})
    with pytest.raises(BlockedError, match="OperationNotPermitted"):
        planned.act()
    assert "--no-disable-api-termination" in find(cloud)[node].remedy


def test_a_group_waits_for_a_deleted_load_balancers_interfaces_with_its_rules_intact(account, ours, connect):
    leftovers, cloud = ours.leave_leftovers(), connect()
    account.linger(60)
    find(cloud)[leftovers["classic load balancer"]].act()

    found = find(cloud)

    group, rule = found[leftovers["classic group"]], found[leftovers["foreign rule"]]
    assert (group.outstanding, group.act, group.problem, rule.act) == (True, None, "", None)
    assert leftovers["classic load balancer"] in group.reason


def test_a_group_that_a_stranger_uses_is_a_blocker_and_keeps_its_rules(account, ours, connect, clean):
    make = ours.network
    group = make.group(CONTROLLER)
    stranger, rule = make.instance({}, [group]), make.rule(make.group({}), group)
    assert stranger in clean(connect())[group].problem
    assert {group, stranger, rule} <= account.ids()


def test_only_the_rule_that_refers_to_our_group_is_revoked(account, ours, connect, clean):
    make = ours.network
    group, foreign = make.group(CONTROLLER), make.group({})
    revoked = {make.rule(foreign, group), make.rule(foreign, group, egress=True)}
    other = make.rule(foreign, make.group({}))
    clean(connect())
    assert account.ids() & {group, foreign, other, *revoked} == {foreign, other}


def test_a_use_that_began_after_the_inventory_is_retried_with_the_clouds_message(ours, connect):
    group = ours.network.group(CONTROLLER)
    finding = find(connect())[group]
    ours.network.interface({}, [group])
    with pytest.raises(TransientError, match=f"DependencyViolation.*{group}"):
        finding.act()


@pytest.mark.parametrize("kept_by", ["name", "address", "option"])
def test_a_kept_load_balancer_keeps_what_it_needs(account, ours, connect, clean, kept_by):
    make, tags = ours.network, CONTROLLER | {"ingress.k8s.aws/stack": "shop/web"}
    backend, attached, spare = make.group(CONTROLLER), make.target_group(CONTROLLER), make.target_group(tags)
    balancer, rule = make.load_balancer(tags, [backend], attached), make.rule(make.group({}), backend)
    other = ours.create("load-balancer", "shop/other")
    evidence = {
        "name": {"kept_load_balancers": {"shop/web"}},
        "address": {"kept_load_balancers": {ours.address(balancer).upper()}},
        "option": {"keep_load_balancers": True},
    }
    left = clean(connect(), **evidence[kept_by])
    assert {backend, attached, spare, balancer, rule} <= account.ids()
    assert not any(finding.outstanding for finding in left.values())
    assert (other in account.ids()) == (kept_by == "option")


def test_orphan_disks_go_when_asked_but_never_a_kept_one(ours, connect, clean):
    orphan, kept = ours.create("disk", "orphan"), ours.create("disk", "kept")
    assert "--delete-orphan-disks" in clean(connect(), kept_disks={kept})[orphan].reason
    clean(connect(), kept_disks={kept}, delete_orphan_disks=True)
    assert ours.inventory() == [("disk", kept)]


def test_beside_a_cluster_with_the_same_name_only_the_disks_that_the_record_names_go(account, ours, connect, clean):
    doomed, unnamed = ours.create("disk", "doomed"), ours.create("disk", "unnamed")
    address = ours.network.address(ours.owned)
    account.cloud("ci-1").create("instance", "theirs")
    clean(connect(), doomed_disks={doomed}, delete_orphan_disks=True)
    assert account.ids() & {doomed, unnamed, address} == {unnamed, address}


def test_a_doomed_disk_with_no_tag_is_reported_and_not_deleted(account, ours, connect, clean):
    disk = ours.network.disk({})
    assert "no ownership tag" in clean(connect(), doomed_disks={disk})[disk].reason
    assert disk in account.ids()


def test_a_disk_waits_for_our_instance_and_is_never_taken_from_a_stranger(account, ours, connect, clean):
    waiting, borrowed = ours.create("disk", "waiting"), ours.create("disk", "borrowed")
    stranger = ours.network.instance({})
    attach(account, waiting, ours.create("instance", "node"))
    attach(account, borrowed, stranger)
    assert find(connect(), doomed_disks={waiting})[waiting].act is None
    assert stranger in clean(connect(), doomed_disks={waiting, borrowed})[borrowed].problem
    assert ours.inventory() == [("disk", borrowed)]


def test_an_instance_that_would_take_a_kept_disk_with_it_is_a_blocker(account, ours, connect, clean):
    node = ours.create("instance", "node")
    (root,) = [id for id in account.ids() if id.startswith("vol-")]
    assert root in clean(connect(), kept_disks={root})[node].problem
    assert {node, root} <= account.ids()


def test_where_the_nodes_stay_only_karpenters_go(account, ours, connect, clean):
    make = ours.network
    node, interface, api = make.instance(ours.owned), make.interface(CNI), make.load_balancer(ours.owned)
    account.client("ec2").attach_network_interface(NetworkInterfaceId=interface, InstanceId=node, DeviceIndex=1)
    karpenters = make.instance(ours.owned | {"karpenter.sh/nodepool": "a", "aws:eks:cluster-name": "ci-1"})
    left = clean(connect(), nodes_stay=True)
    assert account.ids() & {node, interface, api, karpenters} == {node, interface, api}
    assert node in left[interface].reason


@pytest.mark.parametrize("value", ["", "1"], ids=["kubermatic", "gardener"])
def test_a_machine_systems_instance_goes_only_if_a_machine_named_it(account, ours, connect, clean, value):
    tag = {"kubernetes.io/cluster/ci-1": value}
    named, unnamed, balancer = ours.network.instance(tag), ours.network.instance(tag), ours.network.load_balancer(tag)
    left = clean(connect(), machines={ours.provider_id(named)})
    assert (left[unnamed].action, left[balancer].action) == ("keep" if value else "wait", "keep")
    assert bool(left[unnamed].problem) == (not value)
    assert account.ids() & {named, unnamed} == {unnamed}


def test_what_would_not_survive_a_hosted_workers_end_is_a_veto_though_no_node_names_it(account, ours, connect):
    tag, ec2 = {"kubernetes.io/cluster/ci-1": "1"}, account.client("ec2")
    plain, guarded, holder = (ours.network.instance(tag | {"kubernetes.io/role/node": "1"}) for _ in range(3))
    bastion, disk = ours.network.instance(tag), ours.network.disk({"kube-teardown.dev/keep": "true"})
    for each in (guarded, bastion):
        ec2.modify_instance_attribute(InstanceId=each, DisableApiTermination={"Value": True})
    ec2.attach_volume(VolumeId=disk, InstanceId=holder, Device="/dev/sdf")
    mapping = {"DeviceName": "/dev/sdf", "Ebs": {"DeleteOnTermination": True}}
    ec2.modify_instance_attribute(InstanceId=holder, BlockDeviceMappings=[mapping])

    found = find(connect(), nodes_stay=True, is_hosted=True)

    assert {id for id, finding in found.items() if finding.veto} == {guarded, holder}
    assert not any(finding.act for finding in found.values())
    assert ("goes with the control plane" in found[plain].reason, "not owned" in found[bastion].reason) == (True, True)


def test_a_spot_request_is_cancelled_before_its_instance_ends_and_a_neighbours_stays(account, ours, connect, clean):
    theirs = ours.network.spot_instance({"kubernetes.io/cluster/prod": "owned"})
    doubtful = ours.network.spot_instance({"kubernetes.io/cluster/ci-1": ""})
    before = account.ids()
    for type in ("persistent", "one-time"):
        ours.network.spot_instance(ours.owned, type)

    remedy = clean(connect())[doubtful[0]].remedy

    assert {id for id in account.ids() if id.startswith(("i-", "sir-"))} == {*theirs, *doubtful} <= before
    assert f"--spot-instance-request-ids {doubtful[1]} --region {ours.region} && aws ec2 terminate-instances" in remedy


def test_the_published_policy_is_what_the_code_declares():
    statements = json.loads((Path(__file__).parents[2] / "deploy" / "aws-policy.json").read_text())["Statement"]
    reads, deletes = declared_actions()
    assert {each["Sid"]: set(each["Action"]) for each in statements if each["Sid"] != "Dns"} == {
        "Look": reads | {targets.ACTION},
        "Delete": deletes,
        "Price": {"pricing:GetProducts"},
        "Explain": set(users.ACTIONS),
        "Keep": {kind.tag_action for kind in kinds.by_name().values()},
        "Life": set(life.ACTIONS),
    }


def test_a_teardown_calls_exactly_what_the_kinds_declare_and_can_repeat_every_act(account, ours, connect):
    leftovers, cloud = ours.leave_leftovers(), connect()
    ours.network.rule(ours.network.group({}), leftovers["group"], egress=True)
    ours.create("instance", "node")
    ours.network.spot_instance(ours.owned)
    disk = ours.create("disk", "data")

    for _ in range(5):
        if not (ready := [finding for finding in find(cloud, doomed_disks={disk}).values() if finding.act]):
            break
        for finding in 2 * ready:
            finding.act()

    assert (leftovers.alive(), ours.inventory()) == ({}, [])
    called = {call.action for call in account.calls if call.access_key_id == ours.access_key_id}
    assert called == set.union(*declared_actions())


def test_an_address_that_no_controller_made_is_kept(account, ours, connect, clean):
    address = ours.network.address(ours.owned)
    assert "no controller made it" in clean(connect())[address].reason
    assert address in account.ids()


def test_an_interface_that_a_live_node_may_be_about_to_attach_is_kept(account, ours, connect, clean):
    born = (datetime.now(UTC) - timedelta(minutes=age) for age in (1, 6))
    young, old = (ours.network.interface(CNI | {"node.k8s.amazonaws.com/createdAt": f"{t:%FT%TZ}"}) for t in born)
    clean(connect(), nodes_stay=True)
    assert account.ids() & {young, old} == {young}
    assert clean(connect()) == {}


def test_a_load_balancer_that_also_serves_another_cluster_is_kept(account, ours, connect, clean):
    theirs = ours.network.target_group({"elbv2.k8s.aws/cluster": "prod"})
    balancer = ours.network.load_balancer(CONTROLLER, [], theirs)
    assert "the cluster prod" in clean(connect())[balancer].reason
    assert {balancer, theirs} <= account.ids()


def test_the_rules_of_a_network_load_balancer_go_with_it_and_those_of_a_kept_one_stay(account, ours, connect, clean):
    ec2, group = account.client("ec2"), ours.network.group({}, "nodes-")
    doomed, kept = (ours.create("load-balancer", f"shop/{name}") for name in ("doomed", "kept"))
    described = [f"client={doomed.split('/')[-2]}", f"client={kept.split('/')[-2]}", "mtu"]
    for port, description in enumerate(described, start=1):
        ranges = [{"CidrIp": "0.0.0.0/0", "Description": f"kubernetes.io/rule/nlb/{description}"}]
        permission = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": ranges}
        ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[permission])

    def open_ports():
        return sorted(
            r["FromPort"] for r in ec2.describe_security_group_rules()["SecurityGroupRules"] if r.get("Description")
        )

    clean(connect(), kept_load_balancers={"shop/kept"})
    assert open_ports() == [2, 3]
    account.client("elbv2").remove_tags(ResourceArns=[kept], TagKeys=["kube-teardown.dev/keep"])
    protection = {"Key": "deletion_protection.enabled", "Value": "true"}
    account.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=kept, Attributes=[protection])
    assert [finding for finding in connect().find(Evidence()) if finding.verb == "revoke"] == []
    protection["Value"] = "false"
    account.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=kept, Attributes=[protection])
    clean(connect())
    assert open_ports() == []


def test_an_address_that_has_passed_to_another_account_counts_as_released(account, ours, connect):
    tags = ours.owned | {"kubernetes.io/service-name": "shop/web"}
    released, held = ours.network.address(tags), ours.network.address(tags)
    found = find(connect())
    account.client("ec2").release_address(AllocationId=released)
    answer_with(account, "ReleaseAddress", "AuthFailure")

    found[released].act()

    with pytest.raises(BlockedError, match="rejected the credentials for ec2:ReleaseAddress"):
        found[held].act()


def test_a_page_that_is_throttled_is_asked_for_again_without_the_pages_before_it(account, ours, connect):
    disks = {ours.create("disk", name) for name in "abc"}
    account.page_by(1)
    throttled = [True]
    answer_with(
        account, "DescribeVolumes", "Throttling", lambda c: "NextToken" in c.params and throttled and throttled.pop()
    )

    assert find(connect()).keys() == disks
    asked = ["NextToken" in call.params for call in account.calls if call.operation == "DescribeVolumes"]
    assert asked == [False, True, True, True]
