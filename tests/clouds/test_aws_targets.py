from kube_teardown.clouds.aws import targets


def test_a_groups_targets_are_told_apart_from_a_group_that_is_gone_or_cannot_be_asked(account, ours, connect):
    elbv2, cloud = account.client("elbv2"), connect()
    group, gone = ours.network.target_group({}), ours.network.target_group({})
    serving, leaving = ours.network.instance({}), ours.network.instance({})
    elbv2.register_targets(TargetGroupArn=group, Targets=[{"Id": serving}, {"Id": leaving}])
    elbv2.deregister_targets(TargetGroupArn=group, Targets=[{"Id": leaving}])
    elbv2.delete_target_group(TargetGroupArn=gone)

    assert (cloud.targets(group), cloud.targets(gone)) == ([serving], [])
    elsewhere = (group.replace(ours.region, "us-west-1"), group.replace(ours.account_id, "000000000001"), "web", "")
    assert [cloud.targets(arn) for arn in elsewhere] == [None] * 4
    account.faults.denied.add(targets.ACTION)
    assert cloud.targets(group) is None
