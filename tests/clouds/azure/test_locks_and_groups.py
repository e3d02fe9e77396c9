"""Locks, and resource groups that go with the cluster."""

import pytest

from kube_teardown.errors import BlockedError
from kube_teardown.sandbox.clouds.azure import AzureAccount
from kube_teardown.sandbox.clouds.azure.network import Network
from tests.clouds.azure.story import RETAINED, Story, name_of, names
from tests.support.seen import says

CLUSTER_API = {"sigs.k8s.io_cluster-api-provider-azure_cluster_Shop": "owned"}
AKS = "/subscriptions/0/resourcegroups/ops/providers/Microsoft.ContainerService/managedClusters/shop"


@pytest.fixture
def doomed(shop):
    """The evidence for a group that Kubermatic deletes."""
    return {"doomed_groups": {shop.account.resource_group}}


@pytest.mark.parametrize("level", ["CanNotDelete", "ReadOnly"])
@pytest.mark.parametrize("scope", ["resource", "group", "subscription"])
def test_a_lock_is_a_veto_and_is_never_lifted(azure, shop, level, scope):
    disk = shop.disk("doomed_disks")
    on = {"resource": disk, "group": shop.network.group, "subscription": f"/subscriptions/{azure.subscription_id}"}
    lock = azure.add_lock(on[scope], level)

    found = shop.clean()[disk]

    assert (f"the {level} lock do-not-delete" in found.veto, found.is_protected, azure.writes()) == (True, True, [])
    assert found.remedy.endswith(f"az lock delete --ids {lock}")
    shop.resources.delete(lock)
    shop.clean()
    assert disk not in azure.ids()


def test_a_lock_on_something_else_stops_nothing(azure, shop):
    disk = shop.network.add_disk("data-2")
    azure.add_lock(shop.network.add_disk("data"))

    assert not shop.clean(doomed_disks={disk}).having("problem")
    assert disk not in azure.ids()


@pytest.mark.parametrize(("level", "is_blocked"), [("CanNotDelete", False), ("ReadOnly", True)])
def test_only_a_read_only_lock_stops_the_update_of_what_is_shared(azure, shop, level, is_blocked):
    shop.neighbour().service("shop/web")
    ours = shop.service("shop/web")
    for id in (ours.balancer, shop.network.security_group):
        azure.add_lock(id, level)

    assert bool(shop.clean().having("veto")) == is_blocked
    assert ours.parts & azure.ids() == (ours.parts if is_blocked else set())


def test_a_lock_on_a_machine_that_is_to_end_is_a_veto(azure, shop):
    azure.add_lock(shop.machine.id)

    assert shop.find(machines=shop.noted["nodes"], nodes_are_pending=True).having("veto") == names(shop.machine.id)


def test_a_lock_that_may_not_be_listed_is_a_blocker_when_azure_names_it(azure, shop):
    azure.add_lock(disk := shop.disk("doomed_disks"))
    shop.account.principal.deny("Microsoft.Authorization/locks/read")
    cloud = shop.connect()

    with pytest.raises(BlockedError, match="ScopeLocked") as raised:
        shop.find(cloud, nodes_are_pending=True)[disk].act()

    assert "az lock list" in raised.value.remedy
    assert says(cloud.not_permitted(), "Microsoft.Authorization/locks/read")


def test_any_lock_in_a_group_that_is_to_go_is_a_veto(azure, shop, doomed):
    lock = azure.add_lock(shop.network.virtual_network)
    assert not shop.find().having("veto")

    (veto,) = (each for each in shop.find(**doomed).values() if each.veto)

    assert (veto.kind, veto.outstanding, veto.remedy.endswith(lock)) == ("ResourceGroup", True, True)


@pytest.mark.parametrize(
    ("group", "evidence", "system", "is_ours"),
    [
        ({}, {"doomed_groups": {"KUBERNETES-shop"}}, "Kubermatic", True),
        ({"tags": {"cluster": "Shop"}}, {}, "Kubermatic", False),
        ({"tags": CLUSTER_API}, {"ending_system": "cluster-api", "ending_name": "shop"}, "Cluster API", True),
        ({"tags": CLUSTER_API}, {"ending_system": "cluster-api", "ending_name": "other"}, "Cluster API", False),
        ({"tags": CLUSTER_API}, {}, "Cluster API", False),
        ({"managedBy": AKS}, {"ending_system": "cluster-api", "ending_name": "shop"}, "AKS", True),
        ({"managedBy": AKS}, {}, "AKS", False),
    ],
)
def test_a_kept_disk_that_would_go_with_its_group_is_named_and_a_veto_if_we_start_that(
    shop, group, evidence, system, is_ours
):
    with shop.resources.editing(shop.network.group) as body:
        body |= group
    disk = shop.disk(*RETAINED)

    found = shop.find(**evidence)[disk]

    assert f"{system} deletes the resource group kubernetes-shop" in (found.veto if is_ours else found.reason)
    assert (bool(found.veto), found.action) == (is_ours, "wait" if is_ours else "keep")


def test_a_shoots_group_goes_with_the_shoot(azure):
    network = Network(azure.resources, azure.add_group("shoot--ops--shop"))
    shoot = Story(AzureAccount(azure, network, owns_group=True))
    disk = shoot.disk(*RETAINED)

    assert "Gardener deletes" in shoot.find(ending_system="gardener")[disk].veto
    assert not shoot.find().having("veto")


def test_a_kept_disk_in_another_group_or_in_one_that_stays_is_safe(azure, shop, doomed):
    azure.add_group("Data")
    outside, inside = shop.network.add_disk("data", group="Data"), shop.disk()

    assert "resource group" not in shop.find(kept_disks={inside})[inside].reason
    shop.resources.delete(inside)
    assert not shop.find(kept_disks={outside}, **doomed).having("veto")


def test_all_else_that_is_to_stay_in_such_a_group_is_a_veto_too(shop, doomed):
    network, kept = shop.network, shop.service("shop/web", fate="kept")
    snapshot = network.add_snapshot("backup", network.add_disk("scratch"))
    shop.tag(tagged := network.add_address("reserved"))
    shop.tag(retained := network.add_disk("earlier"), "retain")
    share = f"{shop.account.resource_group}#account#share###shop"

    vetoes = shop.find(kept_disks={share}, nodes_are_pending=True, **doomed).having("veto")

    assert vetoes == {*names(snapshot, tagged, retained, *kept.parts), share}


@pytest.mark.parametrize(("tag", "option"), [(None, "delete_orphan_disks"), ("retain", "delete_retained")])
def test_a_disk_that_no_volume_names_goes_with_its_group_only_by_the_right_option(shop, doomed, tag, option):
    disk, options = shop.disk(), {"delete_orphan_disks": True, "delete_retained": True}
    if tag:
        shop.tag(disk, tag)

    refused = shop.find(**doomed, **options | {option: False})[disk]

    assert (bool(refused.veto), f"--{option.replace('_', '-')}" in refused.remedy) == (True, True)
    assert not shop.find(**doomed, **{option: True}).having("veto")


def test_the_plan_says_whose_machines_go_with_the_group(shop, doomed):
    other, cloud = shop.neighbour().machine, shop.connect()

    shop.find(cloud, **doomed)

    assert f"no Node names: 1, such as {name_of(other.id).rpartition('/')[2]}" in cloud.describe()


@pytest.mark.parametrize("in_scale_set", [False, True])
def test_a_neighbours_disk_and_load_balancer_are_vetoes_that_no_option_lifts(shop, doomed, in_scale_set):
    neighbour, options = shop.neighbour(in_scale_set), {"delete_orphan_disks": True, "delete_retained": True}
    shop.network.attach(disk := neighbour.disk(), neighbour.machine.id)
    theirs = neighbour.service("shop/web")
    shop.service("shop/web")

    found = shop.find(nodes_are_pending=True, **doomed, **options)

    assert found.having("veto") == names(disk, theirs.balancer)
    assert all(name_of(neighbour.machine.id) in found[id].veto for id in (disk, theirs.balancer))
    assert "--delete-" not in found[disk].remedy
    assert not shop.find().having("veto")
    for id in (neighbour.machine.id, disk):
        shop.resources.delete(id)
    assert not shop.find(**doomed).having("veto")


def test_what_was_never_noted_does_not_go_with_the_group_unasked(shop, doomed):
    """As with --workload-gone on the first run, while the machines still exist."""
    shop.network.attach(disk := shop.disk(), shop.machine.id)
    made = shop.service("shop/web")
    shop.noted.clear()

    assert shop.find(**doomed).having("veto") == names(disk)
    assert not shop.find(**doomed, delete_orphan_disks=True).having("veto")
    kept = shop.find(**doomed, delete_orphan_disks=True, keep_volumes=True, keep_load_balancers=True)
    assert kept.having("veto") == names(disk, made.balancer)
    assert kept[made.balancer].remedy.endswith(f"az resource delete --ids {made.balancer}")


def test_a_keep_tag_on_the_group_or_on_anyones_machine_in_it_is_a_veto(shop, doomed):
    shop.tag(other := shop.neighbour().machine.id)
    shop.tag(shop.machine.id)
    shop.tag(shop.network.group)

    found = shop.clean(**doomed)

    assert found.having("veto") == {*names(other, shop.machine.id), shop.account.resource_group.lower()}
    assert all(each.outstanding and each.remedy for each in found.values() if each.veto)
    assert not shop.find().having("veto")
