import pytest

from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import RefusedError


@pytest.fixture
def same_name(account):
    cloud = account.cloud("ci-1")
    cloud.create("instance", "node")
    return cloud


def test_the_one_vpc_that_shows_the_tag_is_taken_and_described(ours, connect):
    cloud = connect(vpc_id=None)
    assert cloud.locate(Evidence()) is None
    ours.create("load-balancer", "shop/web")
    assert cloud.locate(Evidence()) == ours.vpc_id
    assert all(word in cloud.describe() for word in (ours.vpc_id, ours.account_id, "TargetGroup"))


def test_a_tag_in_two_vpcs_is_refused_unless_something_says_which(ours, same_name, connect):
    node = ours.provider_id(ours.create("instance", "node"))
    with pytest.raises(RefusedError, match="several VPCs"):
        connect(vpc_id=None).find(Evidence())
    assert connect().locate(Evidence()) == ours.vpc_id
    assert connect(vpc_id=None).locate(Evidence(network=ours.vpc_id)) == ours.vpc_id
    assert connect(vpc_id=None).locate(Evidence(machines={node})) == ours.vpc_id


def test_a_cluster_with_the_same_name_is_not_taken_for_one_that_has_already_gone(ours, same_name, connect):
    node = ours.create("instance", "node")
    ours.delete("instance", node)
    with pytest.raises(RefusedError, match="with the same name"):
        connect(vpc_id=None).find(Evidence(nodes={ours.provider_id(node)}))


def test_a_vpc_that_the_evidence_contradicts_is_refused(ours, same_name, connect):
    node = ours.provider_id(ours.create("instance", "node"))
    for evidence in (Evidence(network=ours.vpc_id), Evidence(nodes={node})):
        with pytest.raises(RefusedError, match=ours.vpc_id):
            connect(vpc_id=same_name.vpc_id).find(evidence)


def test_a_vpc_that_does_not_exist_does_not_read_as_nothing_left(ours, connect):
    with pytest.raises(RefusedError, match="There is no vpc-0bad"):
        connect(vpc_id="vpc-0bad", account_id=ours.account_id).find(Evidence())


def test_a_noted_vpc_counts_as_deleted_only_in_a_confirmed_account(ours, connect):
    with pytest.raises(RefusedError, match="accountId"):
        connect(vpc_id=None).find(Evidence(network="vpc-0dead"))
    cloud = connect(vpc_id=None, account_id=ours.account_id)
    assert cloud.find(Evidence(network="vpc-0dead")) == []
    assert "no longer exists" in cloud.describe()
