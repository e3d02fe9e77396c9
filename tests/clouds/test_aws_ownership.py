"""Each property starts from a resource that would be deleted, so that none holds by chance."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_teardown.clouds.aws.ownership import Cluster, judge
from kube_teardown.clouds.aws.resources import Kind, Resource

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
names = st.lists(st.sampled_from("ciCI12-._"), min_size=1, max_size=6).map("".join)
DELETABLE = sorted(set(Kind) - {Kind.SNAPSHOT, Kind.RULE})
BALANCING = [Kind.LOAD_BALANCER, Kind.TARGET_GROUP, Kind.GROUP]


@st.composite
def owned(draw, kinds=DELETABLE):
    name, kind = draw(names), draw(st.sampled_from(kinds))
    marks = [{f"kubernetes.io/cluster/{name}": "owned"}]
    if kind in BALANCING:
        marks += [{"elbv2.k8s.aws/cluster": name}]
    if kind == Kind.ADDRESS:
        marks = [marks[0] | {"kubernetes.io/service-name": "shop/web"}]
    if kind == Kind.INTERFACE:
        marks += [{"cluster.k8s.amazonaws.com/name": name}]
    noise = draw(st.dictionaries(st.sampled_from(["Name", "team", "karpenter.sh/discovery"]), names | st.just(name)))
    in_no_vpc = kind in (Kind.VOLUME, Kind.ADDRESS)
    resource = Resource(kind, "id", draw(st.sampled_from(marks)) | noise, None if in_no_vpc else "vpc-1", "k8s-elb-a")
    noted = frozenset({"id"} if draw(st.booleans()) else ())
    return resource, Cluster(
        name,
        "vpc-1",
        machines=noted if kind == Kind.INSTANCE else frozenset(),
        doomed_disks=noted if kind == Kind.VOLUME else frozenset(),
        delete_orphan_disks=not noted or draw(st.booleans()),
    )


def action(resource, cluster, tags=None):
    verdict = judge(replace(resource, tags={**resource.tags, **(tags or {})}), cluster)
    assert verdict is None or verdict.action == "delete" or verdict.reason
    return verdict and verdict.action


@quick
@given(owned())
def test_what_a_controller_made_for_the_cluster_is_deleted(case):
    assert action(*case) == "delete"


@quick
@given(owned(), st.sampled_from(["shared", "Owned", "owned ", "true"]) | names.filter(lambda v: v != "owned"))
def test_any_value_but_owned_keeps_it_whatever_else_it_carries(case, value):
    assert action(*case, {f"kubernetes.io/cluster/{case[1].name}": value}) == "keep"


@quick
@given(owned(), names)
def test_a_name_that_only_looks_like_ours_is_not_ours(case, extra):
    resource, cluster = case
    for other in {cluster.name + extra, extra + cluster.name, cluster.name[:-1], cluster.name.swapcase()}:
        if other != cluster.name:
            assert action(resource, replace(cluster, name=other)) in (None, "keep")


@quick
@given(owned(), st.sampled_from(["vpc-1", None]))
def test_nothing_in_another_vpc_is_ours(case, ours):
    assert action(replace(case[0], vpc="vpc-2"), replace(case[1], vpc=ours)) == "keep"


@quick
@given(owned(), st.sampled_from(["owned", "shared", ""]))
def test_what_another_cluster_also_claims_is_kept(case, value):
    assert action(*case, {"kubernetes.io/cluster/a-neighbour": value}) == "keep"


@pytest.mark.parametrize(
    "key",
    [
        "aws:cloudformation:stack-id",
        "aws:autoscaling:groupName",
        "aws:ec2spot:fleet-request-id",
        "sigs.k8s.io/cluster-api-provider-aws/role",
        "aws:eks:cluster-name",
        "owned-by.kubermatic.k8c.io/{}",
    ],
)
@settings(quick, max_examples=25)
@given(owned())
def test_what_has_another_manager_is_kept(key, case):
    assert action(*case, {key.format(case[1].name): case[1].name}) == "keep"


@quick
@given(
    owned(),
    st.sampled_from(["KubernetesCluster", "karpenter.sh/discovery", "ebs.csi.aws.com/cluster", "Name"]),
)
def test_our_name_in_some_other_tag_is_only_reported(case, key):
    assert action(replace(case[0], tags={key: case[1].name}), case[1]) == "keep"


@quick
@given(owned([Kind.VOLUME]), st.sampled_from([{"keep_volumes": True}, {"kept_disks": {"id"}}]))
def test_keeping_a_disk_wins_over_every_reason_to_delete_it(case, choice):
    assert action(case[0], replace(case[1], **choice)) == "keep"


@quick
@given(owned([Kind.SNAPSHOT]))
def test_a_snapshot_is_always_kept(case):
    assert action(*case) == "keep"
