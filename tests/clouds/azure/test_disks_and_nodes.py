"""Disks, routes and machines."""

import pytest

from kube_teardown.errors import TransientError
from kube_teardown.sandbox.clouds.azure import ids
from tests.clouds.azure.story import KEEP, RETAINED, Story, name_of, names
from tests.support.seen import says


@pytest.mark.parametrize("spelt", [str, str.lower, str.upper])
def test_only_a_handle_deletes_a_disk_however_it_is_spelt(azure, shop, spelt):
    doomed, kept, unnamed = shop.disk("doomed_disks", spelt=spelt), shop.disk("kept_disks", spelt=spelt), shop.disk()
    cloud = shop.connect()

    shop.clean(cloud, delete_orphan_disks=True, delete_retained=True)

    assert {doomed, kept, unnamed} & azure.ids() == {kept, unnamed}
    assert (shop.keep_tag(kept), shop.keep_tag(unnamed)) == ("true", None)
    assert says(cloud.not_permitted(), "free disks", name_of(unnamed))


def test_a_disk_goes_from_the_group_in_its_handle_and_its_namesake_stays(azure, shop):
    azure.add_group("Data")
    ours, namesake = shop.network.add_disk("data", group="Data"), shop.network.add_disk("data")
    elsewhere, cloud = namesake.replace(azure.subscription_id, "0" * 8 + azure.subscription_id[8:]), shop.connect()

    shop.clean(cloud, doomed_disks={ours, elsewhere})

    assert {ours, namesake} & azure.ids() == {namesake}
    assert says(cloud.not_permitted(), "no disk of this subscription")


def test_a_kept_volume_wins_over_a_doomed_one_that_spells_the_disk_otherwise(azure, shop):
    disk = shop.disk("doomed_disks")

    shop.clean(kept_disks={disk.lower()})

    assert disk in azure.ids()


def test_a_retained_disk_is_tagged_and_left_over_until_the_option_is_given(azure, shop):
    disk = shop.disk(*RETAINED)
    tags = shop.resources[disk]["tags"]

    assert shop.clean()[disk].left_over
    assert shop.resources[disk]["tags"] == tags | {KEEP: "retain"}
    shop.clean(delete_retained=True)
    assert disk not in azure.ids()


def test_a_disk_that_a_claim_was_waiting_for_is_known_by_the_claims_uid(azure, shop):
    doomed, kept = shop.disk(), shop.disk()
    claims, volumes = {ids.name_of(doomed).removeprefix("pvc-")}, {ids.name_of(kept)}

    found = shop.clean(doomed_claims=claims, kept_disks=volumes)
    assert ("--delete-orphan-disks" in found[doomed].reason, found[doomed].left_over) == (True, True)

    shop.clean(doomed_claims=claims, kept_disks=volumes, delete_orphan_disks=True)
    assert {doomed, kept} & azure.ids() == {kept}


def test_a_keep_tag_spares_a_disk_even_if_it_comes_after_the_look(azure, shop):
    disk, cloud = shop.disk("doomed_disks"), shop.connect()
    delete = shop.find(cloud)[disk].act
    shop.tag(disk)

    with pytest.raises(TransientError, match="has changed"):
        delete()

    assert shop.clean(cloud)[disk].action == "keep"
    assert (list(cloud.spared()), disk in azure.ids()) == ([disk.lower()], True)


def test_a_disk_on_a_neighbours_machine_stays(azure, shop):
    disk = shop.disk("doomed_disks")
    shop.network.attach(disk, shop.neighbour().machine.id)

    assert "not known as one of the cluster's machines" in shop.clean()[disk].reason
    assert not any("/disks/" in call.path for call in azure.writes())


def test_a_tag_that_is_denied_holds_nothing_up_and_its_command_is_given(shop):
    disk, cloud = shop.disk(*RETAINED), shop.connect()
    shop.account.principal.deny("Microsoft.Resources/tags/write")

    assert not shop.clean(cloud)[disk].outstanding
    assert says(cloud.not_permitted(), "a later run", f"az tag update --resource-id {disk} ", f"{KEEP}=retain")


@pytest.mark.parametrize("in_scale_set", [False, True])
def test_a_machine_that_would_take_a_kept_disk_along_is_a_veto(shop, in_scale_set):
    shop.account.in_scale_set = in_scale_set
    machine, ending = shop.node(), {"machines": shop.noted["nodes"], "nodes_are_pending": True}
    shop.network.attach(shop.disk(*RETAINED), machine.id, "Detach")
    shop.network.attach(shop.disk("doomed_disks"), machine.id, "Delete")
    assert not shop.find(**ending).having("veto")

    shop.network.attach(disk := shop.disk(*RETAINED), machine.id, "Delete")

    found = shop.find(**ending)[machine.id]
    assert name_of(disk) in found.veto
    assert "dataDisks[2].deleteOption=Detach" in found.remedy
    assert not shop.find(nodes_stay=True, nodes_are_pending=True).having("veto")


def test_a_machine_with_a_keep_tag_is_a_veto(shop):
    shop.tag(shop.machine.id)

    assert shop.find(machines=shop.noted["nodes"], nodes_are_pending=True).having("veto") == names(shop.machine.id)


@pytest.mark.parametrize("named_by_a_machine", [False, True])
def test_a_machine_is_never_ended_and_keeps_its_route_and_disk(azure, shop, named_by_a_machine):
    shop.network.attach(disk := shop.disk("doomed_disks"), shop.machine.id)

    found = shop.clean(machines=shop.noted["nodes"] if named_by_a_machine else set())

    assert found.having("left_over") == names(shop.machine.id, disk)
    assert (found[shop.machine.route].action, azure.writes()) == ("keep", [])


def test_routes_stay_while_their_nodes_do(azure, shop):
    gone = shop.node()
    shop.resources.delete(gone.id)

    assert shop.clean(nodes_stay=True) == {}
    assert {gone.route, shop.machine.route} & azure.ids() == {shop.machine.route}


@pytest.mark.parametrize("in_scale_set", [False, True])
@pytest.mark.parametrize("in_tree", [False, True])
def test_the_routes_of_many_nodes_go_under_either_name(azure, shop, in_tree, in_scale_set):
    shop.account.in_tree, shop.account.in_scale_set = in_tree, in_scale_set
    routes = {shop.node().route for _ in range(5)}
    shop.end_nodes()

    assert (shop.clean(), routes & azure.ids()) == ({}, set())


@pytest.mark.parametrize("differs_in", ["pods", "hop", "machine", "network"])
def test_a_namesakes_route_stays(azure, shop, differs_in):
    name, ours = ids.name_of(shop.machine.route), shop.resources[shop.machine.route]["properties"]
    far = Story(azure.cloud("far"))
    shop.end_nodes()
    pods = "10.99.0.0/24" if differs_in == "pods" else ours["addressPrefix"]
    hop = "10.0.9.9" if differs_in == "hop" else ours["nextHopIpAddress"]
    if differs_in == "machine":
        assert shop.neighbour().machine.ip == hop
    if differs_in == "network":
        far.resources.delete(far.machine.route)
    route = (far if differs_in == "network" else shop).network.add_route(name, pods, hop)

    shop.clean(shop.connect(other_resource_groups=[far.account.resource_group]))

    assert route in azure.ids()


def test_with_no_sign_of_the_network_a_route_is_only_named(azure, shop):
    shop.end_nodes()

    assert "nothing shows" in shop.clean(network=None)[shop.machine.route].reason
    assert azure.writes() == []
