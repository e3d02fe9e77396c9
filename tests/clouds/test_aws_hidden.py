"""EC2 hides what EKS Auto Mode manages from a list that does not ask for it."""

from kube_teardown.sandbox.clouds.aws.managed import MANAGED


def test_hidden_resources_are_seen_and_left_to_their_service(account, ours, connect, clean):
    tags = ours.owned | {MANAGED: "eks"}
    hidden = instance, _, _ = ours.network.instance(tags), ours.network.disk(tags), ours.network.interface(tags)
    ec2, by_tag = account.client("ec2"), [{"Name": "tag-key", "Values": [MANAGED]}]
    assert not ec2.describe_instances(Filters=[{"Name": "instance-id", "Values": [instance]}])["Reservations"]
    assert not ec2.describe_volumes(Filters=by_tag)["Volumes"]
    assert not ec2.describe_network_interfaces(Filters=by_tag)["NetworkInterfaces"]

    nodes = frozenset([ours.provider_id(instance)])
    found = clean(connect(), nodes=nodes, running=nodes, delete_orphan_disks=True)

    assert {id: found[id].action for id in hidden} == dict.fromkeys(hidden, "keep")
    assert all("an AWS service manages it" in found[id].reason for id in hidden)
    assert set(hidden) <= account.ids()
