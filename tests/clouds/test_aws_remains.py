"""What controllers leave under tags of their own or none, and which of all that stays is left over."""

from kube_teardown.clouds.aws.kinds.security_group import BACKEND, MANAGED
from kube_teardown.clouds.protocol import Evidence
from tests.support.aws import KEEP, attach, find

AUTO_MODE = {"eks:eks-cluster-name": "ci-1"}
DRIVER = {"ebs.csi.aws.com/cluster": "true"}


def test_auto_modes_load_balancers_go_with_their_parts_unless_kept(account, ours, connect, clean):
    make = ours.network

    def stack(kind, name, cluster="ci-1"):
        tags = {"eks:eks-cluster-name": cluster, f"{kind}.eks.amazonaws.com/stack": name}
        group, targets = make.group(tags), make.target_group(tags)
        return {group, targets, make.load_balancer(tags, [group], targets), make.target_group(tags)}

    going = stack("service", "shop/web") | stack("ingress", "shop/site") | {make.group(AUTO_MODE, description=BACKEND)}
    staying = stack("ingress", "shop/kept") | stack("service", "shop/web", "prod")
    staying |= {make.group(AUTO_MODE), make.load_balancer(AUTO_MODE)}

    clean(connect(), kept_load_balancers={"shop/kept"}, nodes_stay=True)

    assert account.ids() & (going | staying) == staying


def test_the_cloud_providers_group_of_a_network_load_balancer_is_known_by_its_description(
    account, ours, connect, clean
):
    make = ours.network
    lost, pinned = (make.group(ours.owned | tags, "k8s-shop-web-", MANAGED) for tags in ({}, {KEEP: "true"}))
    balancer, cloud = make.load_balancer(ours.owned, [pinned]), connect()
    others = {make.group(ours.owned, "k8s-nodes-"), make.group({}, "k8s-shop-web-", MANAGED)}
    cloud.locate(Evidence())
    assert ours.address(balancer) in cloud.spared()
    clean(cloud)
    assert account.ids() & {lost, pinned, *others} == {pinned, *others}


def test_a_rule_that_outlived_its_load_balancer_is_revoked_if_that_was_ours_and_else_named(
    account, ours, connect, clean
):
    make, ec2 = ours.network, account.client("ec2")
    nodes, theirs = make.group(ours.owned, "nodes-"), make.group({})
    alive = make.load_balancer({}).split("/")[-2]

    def rule(group, port, description):
        ranges = [{"CidrIp": "0.0.0.0/0", "Description": f"kubernetes.io/rule/nlb/{description}"}]
        permission = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": ranges}
        answer = ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[permission])
        return answer["SecurityGroupRules"][0]["SecurityGroupRuleId"]

    ours_was, unknown = rule(nodes, 1, "client=a1"), rule(nodes, 2, "health=a2")
    untouched = {rule(nodes, 3, f"client={alive}"), rule(nodes, 4, "mtu"), rule(theirs, 1, "client=a3")}

    left = clean(connect(), doomed_load_balancers={"shop/web", f"a1-0f0f.elb.{ours.region}.amazonaws.com"})

    assert account.ids() & {ours_was, unknown, *untouched} == {unknown, *untouched}
    assert [id for id in left if id.startswith("sgr-")] == [unknown]


def test_an_interface_that_names_only_its_instance_goes_if_that_was_ours(account, ours, connect, clean):
    make, prod = ours.network, {"kubernetes.io/cluster/prod": "owned"}
    ended, theirs, theirs_ended, staying = (make.instance(tags) for tags in (ours.owned, prod, prod, ours.owned))
    account.client("ec2").terminate_instances(InstanceIds=[ended, theirs_ended])

    def interface(instance, description="aws-K8S-", network=make, **tags):
        return network.interface({"node.k8s.amazonaws.com/instance_id": instance} | tags, [], description)

    going = {interface(ended), interface("i-0a1")}
    named = {
        interface("i-0f0"),
        interface("i-0a1", "a licensed address"),
        interface("i-0a1", **prod),
        interface("i-0a1", network=account.cloud("other").network),
    }
    unrelated = {interface(theirs), interface(theirs_ended)}
    of_a_live_node, evidence = interface(staying), {"machines": {ours.provider_id("i-0a1")}}

    left = clean(connect(), nodes_stay=True, **evidence)

    assert account.ids() & {*going, *named, *unrelated, of_a_live_node} == {*named, *unrelated, of_a_live_node}
    assert {id for id in left if id.startswith("eni-")} == named
    assert find(connect(), **evidence)[of_a_live_node].action == "delete"


def test_free_disks_that_name_no_cluster_are_counted_once_and_never_deleted(account, ours, connect, clean):
    make, cloud = ours.network, connect()
    nameless = {make.disk(DRIVER), make.disk({"ebs.csi.eks.amazonaws.com/cluster": "true"})}
    doomed, attached = make.disk(DRIVER), make.disk(DRIVER)
    attach(account, attached, make.instance({}))
    for tags in ({}, DRIVER | {"kubernetes.io/cluster/prod": "owned"}, DRIVER | {KEEP: "true"}, DRIVER | ours.owned):
        make.disk(tags)
    evidence = {"doomed_disks": {doomed}, "delete_orphan_disks": True}

    find(cloud, **evidence)
    (planned,) = cloud.not_permitted()
    find(cloud, **evidence)
    assert cloud.not_permitted() == []
    clean(cloud, **evidence)

    assert f"name no cluster: 2, such as {min(nameless)}" in planned
    assert (cloud.not_permitted(), nameless <= account.ids()) == ([planned], True)


def test_left_over_is_what_may_bill_and_nobody_chose_to_keep(account, ours, connect):
    make, owned = ours.network, ours.owned
    node, retained, static, doomed = make.instance(owned), make.disk(owned), make.disk(owned), make.disk({})
    nodes_own, on_node = make.disk(owned), make.interface({})
    for disk in (retained, nodes_own):
        attach(account, disk, node)
    account.client("ec2").attach_network_interface(NetworkInterfaceId=on_node, InstanceId=node, DeviceIndex=1)
    untagged, scaled = make.load_balancer({}), make.instance(owned | {"aws:autoscaling:groupName": "workers"})
    apis = make.load_balancer(owned | {"aws:cloudformation:stack-name": "api"})
    counted = {retained, untagged, make.disk(owned), make.disk(owned | {KEEP: "retain"}), make.address(owned)}
    counted |= {
        make.snapshot(owned, static),
        make.load_balancer({"KubernetesCluster": "ci-1", "service.k8s.aws/stack": "a/b"}),
    }
    for tags in ({KEEP: "true"}, {"kubernetes.io/cluster/prod": "owned"}, {"kubernetes.io/cluster/ci-1": "shared"}):
        make.disk(owned | tags)
    make.address(owned, on_node)
    make.address(owned | {"sigs.k8s.io/cluster-api-provider-aws/role": "apiserver"})
    make.group(owned, "nodes-")
    make.load_balancer(owned | {"kubernetes.io/service-name": "shop/kept"})
    evidence = {
        "kept_disks": {retained, static},
        "retained_disks": {retained},
        "doomed_disks": {doomed},
        "kept_load_balancers": {"shop/kept"},
        "doomed_load_balancers": {ours.address(untagged)},
    }

    def left_over(**more):
        return {id for id, finding in find(connect(), **evidence | more).items() if finding.left_over}

    assert left_over(nodes_stay=True, controllers_at_work=True) == counted
    assert left_over(nodes_stay=True) == counted | {doomed}
    assert left_over() > counted | {doomed, scaled, apis}


def test_what_only_mentions_the_name_is_not_left_over_while_a_stranger_uses_it(account, ours, connect):
    make, mention = ours.network, {"alpha.eksctl.io/cluster-name": "ci-1"}
    free, in_use = make.address(mention), make.disk(DRIVER | mention)
    make.address(mention, make.interface({}))  # As a NAT gateway's is.
    attach(account, in_use, make.instance({}))
    neighbours = make.disk(DRIVER | {"kubernetes.io/created-for/pvc/namespace": "ci-1"})

    found = find(connect())

    assert ({id for id, finding in found.items() if finding.left_over}, neighbours in found) == ({free}, False)
