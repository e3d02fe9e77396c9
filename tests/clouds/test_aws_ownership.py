"""Each test starts from every shape of resource that would be deleted, so that none passes by chance."""

from dataclasses import replace
from itertools import product

import pytest

from kube_teardown.clouds.aws.ownership import Cluster, judge
from kube_teardown.clouds.aws.resources import Kind, Resource

NAMES = ["c", "ci-1", "CI.2_", "1-"]
DELETABLE = sorted(set(Kind) - {Kind.SNAPSHOT, Kind.RULE})


def marks(kind, name):
    owned = {f"kubernetes.io/cluster/{name}": "owned"}
    yield owned | {"kubernetes.io/service-name": "shop/web"} if kind == Kind.ADDRESS else owned
    if kind in (Kind.LOAD_BALANCER, Kind.TARGET_GROUP, Kind.GROUP):
        yield {"elbv2.k8s.aws/cluster": name}
    if kind == Kind.INTERFACE:
        yield {"cluster.k8s.amazonaws.com/name": name}


def owned(kinds=DELETABLE):
    for name, kind in product(NAMES, kinds):
        noises = [{}, {"Name": name, "karpenter.sh/discovery": name}, {"team": "c", "karpenter.sh/discovery": "ci-12"}]
        named = {Kind.INSTANCE: {"machines": {"id"}}, Kind.VOLUME: {"doomed_disks": {"id"}}}.get(kind, {})
        choices = [{"delete_orphan_disks": True}, named, named | {"delete_orphan_disks": True}]
        vpc = None if kind in (Kind.VOLUME, Kind.ADDRESS) else "vpc-1"
        for mark, noise, choice in product(marks(kind, name), noises, choices):
            yield Resource(kind, "id", mark | noise, vpc, "k8s-elb-a"), Cluster(name, "vpc-1", **choice)


def action(resource, cluster, tags=None):
    verdict = judge(replace(resource, tags={**resource.tags, **(tags or {})}), cluster)
    assert verdict is None or verdict.action == "delete" or verdict.reason
    return verdict and verdict.action


def test_what_a_controller_made_for_the_cluster_is_deleted():
    assert {action(r, c) for r, c in owned()} == {"delete"}


@pytest.mark.parametrize("value", ["shared", "Owned", "owned ", "true", "ci-1"])
def test_any_value_but_owned_keeps_it_whatever_else_it_carries(value):
    assert {action(r, c, {f"kubernetes.io/cluster/{c.name}": value}) for r, c in owned()} == {"keep"}


def test_a_name_that_only_looks_like_ours_is_not_ours():
    for resource, cluster in owned():
        name = cluster.name
        for other in {f"{name}2", f"{name}-c", f"c{name}", name[:-1], name.swapcase()} - {name}:
            assert action(resource, replace(cluster, name=other)) in (None, "keep")


@pytest.mark.parametrize("ours", ["vpc-1", None])
def test_nothing_in_another_vpc_is_ours(ours):
    assert {action(replace(r, vpc="vpc-2"), replace(c, vpc=ours)) for r, c in owned()} == {"keep"}


@pytest.mark.parametrize("value", ["owned", "shared", ""])
def test_what_another_cluster_also_claims_is_kept(value):
    assert {action(r, c, {"kubernetes.io/cluster/a-neighbour": value}) for r, c in owned()} == {"keep"}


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
def test_what_has_another_manager_is_kept(key):
    assert {action(r, c, {key.format(c.name): c.name}) for r, c in owned()} == {"keep"}


@pytest.mark.parametrize("key", ["KubernetesCluster", "karpenter.sh/discovery", "ebs.csi.aws.com/cluster", "Name"])
def test_our_name_in_some_other_tag_is_only_reported(key):
    assert {action(replace(r, tags={key: c.name}), c) for r, c in owned()} == {"keep"}


@pytest.mark.parametrize("choice", [{"keep_volumes": True}, {"kept_disks": {"id"}}])
def test_keeping_a_disk_wins_over_every_reason_to_delete_it(choice):
    assert {action(r, replace(c, **choice)) for r, c in owned([Kind.VOLUME])} == {"keep"}


def test_a_snapshot_is_always_kept():
    assert {action(r, c) for r, c in owned([Kind.SNAPSHOT])} == {"keep"}


def test_what_is_in_no_vpc_is_kept_beside_a_cluster_with_the_same_name():
    assert {action(r, replace(c, has_namesake=True)) for r, c in owned([Kind.ADDRESS])} == {"keep"}
