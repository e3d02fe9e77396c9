"""The stand-in for EKS refuses what EKS refuses."""

import pytest
from botocore.exceptions import ClientError

from tests.support.eks import NAME, eks_cluster
from tests.support.waiting import eventually


def test_parts_and_protection_hold_a_cluster_and_profiles_go_one_at_a_time(sandbox):
    eks, api = eks_cluster(sandbox, deletionProtection=True), sandbox.aws.client("eks")
    (instance,) = eks.add_node_group()
    eks.add_fargate_profile("one")
    eks.add_fargate_profile("two")
    sandbox.aws.eks.latency = 1

    with pytest.raises(ClientError, match="InvalidRequestException"):
        api.delete_cluster(name=NAME)
    eks.item.described["deletionProtection"] = False
    with pytest.raises(ClientError, match="ResourceInUseException"):
        api.delete_cluster(name=NAME)
    api.delete_nodegroup(clusterName=NAME, nodegroupName="workers")
    api.delete_fargate_profile(clusterName=NAME, fargateProfileName="one")
    with pytest.raises(ClientError, match="ResourceInUseException"):
        api.delete_fargate_profile(clusterName=NAME, fargateProfileName="two")

    eventually(lambda: len(eks.item.parts) == 1)
    assert instance not in sandbox.aws.ids()
    eks.delete()
    assert eks.security_group in sandbox.aws.ids()
    with pytest.raises(ClientError, match="ResourceNotFoundException"):
        api.list_nodegroups(clusterName=NAME)
