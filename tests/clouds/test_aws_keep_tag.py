"""The tag that a kept resource gets, what later runs make of it, and --delete-retained."""

import pytest

from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError
from tests.support.aws import KEEP, attach, find, keep_tags

CONTROLLER = {"elbv2.k8s.aws/cluster": "ci-1"}
PROD = {"kubernetes.io/cluster/prod": "owned"}
RETAIN, TRUE = {KEEP: "retain"}, {KEEP: "true"}


def test_a_kept_disk_gets_the_stronger_of_its_tag_and_its_reason(account, ours, connect, clean):
    make, owned = ours.network, ours.owned
    retained, pinned, foreign = make.disk(owned), make.disk(owned | TRUE), make.disk(owned | PROD)
    static, raised, rescued, spelled_twice = (
        make.disk({}),
        make.disk(owned | RETAIN),
        make.disk(owned),
        make.disk(owned),
    )
    arrived = make.disk({"ebs.csi.aws.com/cluster": "true", "CSIVolumeName": "pvc-1"})
    make.disk(owned)
    by_retain = {retained, pinned, foreign, spelled_twice}
    kept = by_retain | {static, raised, rescued, f"aws://{make.zone}/{spelled_twice}", "pvc-1"}
    evidence = {"kept_disks": kept, "retained_disks": by_retain, "doomed_disks": {rescued}}
    before, cloud = keep_tags(account), connect()

    planned = find(cloud, **evidence)[retained]
    assert (planned.action, planned.reason.rpartition("; ")[2]) == ("keep", f"it gets the tag {KEEP}=retain")
    assert keep_tags(account) == before
    clean(cloud, **evidence)

    chosen = dict.fromkeys((pinned, static, raised, rescued, spelled_twice, arrived), "true")
    assert (keep_tags(account), cloud.not_permitted()) == ({retained: "retain"} | chosen, [])
    assert not any(finding.act for finding in find(connect(), **evidence).values())
    clean(connect(), delete_orphan_disks=True)
    assert {id for id in account.ids() if id.startswith("vol-")} == {retained, foreign, *chosen}


@pytest.mark.parametrize("kept_by", ["name", "option"])
def test_a_kept_load_balancer_is_tagged_with_its_parts_and_nothing_foreign_is(account, ours, connect, clean, kept_by):
    make = ours.network
    web, shared = (CONTROLLER | {"service.k8s.aws/stack": f"shop/{name}"} for name in ("web", "shared"))
    service = ours.owned | {"kubernetes.io/service-name": "shop/web"}
    group, classic_group, targets = make.group(web), make.group(ours.owned, "k8s-elb-"), make.target_group(web)
    balancer = make.load_balancer(web, [group], targets)
    address = make.address(service, make.interface({}))
    make.address(service)  # In no VPC, so it may be the namesake's.
    parts = {group, classic_group, targets, address, make.classic_load_balancer(service, [classic_group])}
    protection = [{"Key": "deletion_protection.enabled", "Value": "true"}]
    account.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=balancer, Attributes=protection)
    make.load_balancer(shared, [make.group(shared)], make.target_group(PROD))
    make.load_balancer(web | PROD)
    make.group(ours.owned, "nodes-")
    account.cloud("ci-1").network.load_balancer(web)
    names = {"kept_load_balancers": {"shop/web", "shop/shared"}}

    left = clean(connect(), **(names if kept_by == "name" else {"keep_load_balancers": True}))

    assert keep_tags(account) == dict.fromkeys({balancer, *parts}, "true")
    assert not any(finding.veto for finding in left.values())
    before = account.ids()
    clean(connect())
    assert account.ids() == before


def test_keeping_all_volumes_does_not_tag_the_disk_that_a_node_ends_with(account, ours, connect, clean):
    node, root, data = ours.create("instance", "node"), ours.create("disk", "root"), ours.create("disk", "data")
    attach(account, root, node, ends_with_it=True)
    clean(connect(), keep_volumes=True, nodes_stay=True)
    assert keep_tags(account) == {data: "true"}


def test_a_tag_that_does_not_fit_is_reported_and_bad_credentials_are_not_excused(account, ours, connect, clean):
    full, other = ours.network.disk(ours.owned | {str(n): "" for n in range(49)}), ours.create("disk", "data")
    cloud = connect()
    clean(cloud, kept_disks={full})
    (line,) = cloud.not_permitted()
    assert all(words in line for words in ("TagLimitExceeded", f"aws ec2 create-tags --resources {full}"))

    finding = find(cloud, kept_disks={other})[other]
    account.keys.expire(ours.access_key_id)
    with pytest.raises(BlockedError, match="rejected the credentials"):
        finding.act()


def test_retain_means_only_what_a_retain_volume_means(account, ours, connect):
    make = ours.network
    disk, pinned, mismatched, taken = (make.disk(ours.owned | tag) for tag in (RETAIN, TRUE, RETAIN, RETAIN))
    balancer, node, cloud = make.load_balancer(CONTROLLER | RETAIN), ours.create("instance", "node"), connect()
    attach(account, taken, node, ends_with_it=True)

    def vetoed(**evidence):
        return {id for id, finding in find(cloud, **evidence).items() if finding.veto}

    assert vetoed(doomed_disks={mismatched}) == {mismatched, node}
    assert cloud.spared().keys() == {pinned, ours.address(balancer)}
    assert vetoed(doomed_disks={mismatched}, delete_retained=True) == set()
    hosted = {"is_hosted": True, "nodes_stay": True, "is_unseen": True}
    assert vetoed(**hosted) == {pinned}
    assert vetoed(**hosted, kept_disks={pinned, disk}) == set()


def test_delete_retained_deletes_only_what_retain_alone_keeps_and_is_provably_ours(account, ours, connect, clean):
    make, owned = ours.network, ours.owned
    noted, tagged, on_our_node = make.disk(owned), make.disk(owned | RETAIN), make.disk(owned | RETAIN)
    attach(account, on_our_node, ours.create("instance", "node"))
    lent, static = make.disk(owned | RETAIN), make.disk(owned | RETAIN)
    attach(account, lent, make.instance({}))
    marks = (owned | TRUE, owned | RETAIN | {"kube-teardown.dev/protect": "true"}, owned | PROD, RETAIN)
    others = {make.disk(tags) for tags in marks}
    unnamed = {make.disk(owned), make.disk(PROD | RETAIN), make.snapshot(owned | RETAIN, noted)}
    retained = {noted, lent, *others}
    evidence = {"kept_disks": retained | {static}, "retained_disks": retained, "delete_retained": True}

    left = clean(connect(), **evidence)

    assert account.ids() & {noted, tagged, on_our_node} == set()
    assert {lent, static, *others, *unnamed} <= account.ids()
    assert not any(finding.outstanding for finding in left.values())


def test_delete_retained_yields_to_keeping_all_volumes_and_to_a_cluster_with_the_same_name(account, ours, connect):
    disk = ours.network.disk(ours.owned | RETAIN)
    assert find(connect(), delete_retained=True)[disk].action == "delete"
    assert find(connect(), delete_retained=True, keep_volumes=True)[disk].action == "keep"
    account.cloud("ci-1").create("instance", "theirs")
    assert find(connect(), delete_retained=True)[disk].action == "keep"


def test_with_delete_retained_the_first_look_spares_what_others_have_a_share_in(account, ours, connect):
    make, cloud = ours.network, connect()
    node, namesakes = make.instance({}), account.cloud("ci-1").create("instance", "theirs")
    holders = {"node": node, "tagged": make.instance(ours.owned), "stranger": make.instance({}), "namesake": namesakes}
    disks = {name: make.disk({}) for name in holders}
    for name, instance in holders.items():
        attach(account, disks[name], instance)
    marks = {"pinned": TRUE, "prod's": PROD, "shared": {"kubernetes.io/cluster/ci-1": "shared"}, "retained": RETAIN}
    disks |= {name: make.disk(tags) for name, tags in marks.items()}

    def spared(**evidence):
        cloud.locate(Evidence(nodes={ours.provider_id(node)}, **evidence))
        return {name for name, id in disks.items() if id in cloud.spared()}

    assert spared() == {"pinned"}
    assert spared(delete_retained=True) == {"pinned", "prod's", "shared", "stranger", "namesake"}
