"""Disks, routes and instances."""

import uuid

import pytest

from kube_teardown.clouds.errors import InUseError
from kube_teardown.clouds.gcp import inventory, marks
from kube_teardown.clouds.marks import mark
from kube_teardown.errors import TransientError
from tests.clouds.gcp.story import KEEP, Story, deletes, left_over, name_of

HANDLES = (
    "{id}",
    "{name}",
    "projects/UNSPECIFIED/zones/europe-west1-b/disks/{name}",
    "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/{name}",
)
RETAINED = ("kept_disks", "retained_disks")


def namesake(story, disk):
    return story.server.insert(story.home.in_zone("disks", name_of(disk), "europe-west1-c"))


@pytest.mark.parametrize("handle", HANDLES)
def test_a_handle_in_any_spelling_proves_its_disk(google, shop, handle):
    doomed, kept, retained = (
        shop.disk(*notes, handle=handle) for notes in (["doomed_disks"], ["kept_disks"], RETAINED)
    )
    google.set_labels(kept, {"team": "shop"})
    unnamed = shop.disk()
    shop.end_nodes()

    found = shop.clean(delete_orphan_disks=True)

    assert {doomed, kept, retained, unnamed} & google.ids() == {kept, retained, unnamed}
    assert (set(found), left_over(found)) == ({kept, retained}, {retained})
    assert google.get(kept)["labels"] == {"team": "shop", KEEP: "true"}
    assert google.get(retained)["labels"] == {KEEP: "retain"}

    shop.clean(delete_retained=True)

    assert {kept, retained} & google.ids() == {kept}


def test_a_regional_disk_goes_and_a_zonal_one_of_its_name_stays(google, shop):
    disk = google.insert(shop.home.in_region("disks", "data"))
    other = namesake(shop, disk)
    shop.noted["doomed_disks"].add(disk)

    shop.clean(nodes_stay=True)

    assert {disk, other} & google.ids() == {other}


@pytest.mark.parametrize("notes", [["doomed_disks"], RETAINED])
def test_a_name_that_is_found_in_several_places_proves_nothing(google, shop, notes):
    disk = shop.disk(*notes, handle="{name}")
    both = {disk, namesake(shop, disk)}
    shop.end_nodes()

    found = shop.clean(delete_retained=True, delete_orphan_disks=True)

    assert left_over(found) == both
    assert not any(google.get(id).get("labels") for id in both)


def test_a_namesake_is_not_taken_for_a_disk_that_has_gone(google, shop):
    disk = shop.disk("doomed_disks", handle="{name}")
    shop.noted["marks"].add(mark(marks.ZONES, marks.digest(name_of(disk)), "europe-west1", "europe-west1-b"))
    other = namesake(shop, disk)
    google.delete(disk)
    bucket = google.insert(shop.home.in_zone("disks", "uploads"))
    shop.noted["doomed_disks"].add("uploads")
    shop.end_nodes()

    assert shop.clean() == {}
    assert {other, bucket} <= google.ids()


def test_a_disk_in_another_project_is_named_and_its_namesake_stays(google, shop):
    disk, cloud = (
        shop.disk("doomed_disks", handle="projects/other-project/zones/europe-west1-b/disks/{name}"),
        shop.connect(),
    )

    assert disk not in shop.clean(cloud)
    assert "other-project" in cloud.not_permitted()[0]


@pytest.mark.parametrize(
    "evidence",
    [lambda _: {"keep_volumes": True}, lambda _: {"more_kept_disks": True}, lambda id: {"released_disks": {id}}],
)
def test_a_doomed_disk_stays_for_the_shared_policys_reasons(google, shop, evidence):
    disk = shop.disk("doomed_disks")

    assert shop.clean(delete_orphan_disks=True, **evidence(disk))[disk].action == "keep"


def test_a_label_keeps_a_disk_and_spares_its_volume(google, shop):
    disk, cloud = shop.disk("doomed_disks"), shop.connect()
    google.set_labels(disk, {KEEP: "true"})

    assert KEEP in shop.clean(cloud, delete_retained=True)[disk].reason
    assert list(cloud.spared()) == [name_of(disk)]


@pytest.mark.parametrize("asked", [False, True])
def test_an_orphan_goes_only_on_request_and_with_proof(google, shop, asked):
    pending, labelled, by_name, stranger = (shop.disk() for _ in range(4))
    gke = {"goog-k8s-cluster-name": "shop", "goog-k8s-cluster-location": "europe-west1"}
    for id in (shop.instance, by_name):
        google.set_labels(id, gke)
    google.set_labels(stranger, gke | {"goog-k8s-cluster-location": "us-east1"})
    google.set_labels(labelled, {"cluster-id-gke-io": shop.home.kube_system_uid})
    shop.noted["doomed_claims"].add(name_of(pending).removeprefix("pvc-"))

    found = shop.clean(delete_orphan_disks=asked, nodes_stay=True)

    assert left_over(found) == ({by_name} if asked else {by_name, pending, labelled})
    assert stranger in google.ids()


def test_the_disk_that_a_kept_claim_waited_for_is_kept(google, shop):
    disk = google.insert(
        shop.home.in_zone("disks", f"gke-shop-{(volume := f'pvc-{uuid.uuid4()}')}"),
        description=f'{{"kubernetes.io/created-for/pv/name": "{volume}"}}',
    )

    shop.clean(kept_disks=frozenset({volume}), delete_orphan_disks=True)

    assert google.get(disk)["labels"] == {KEEP: "true"}


def test_a_disk_that_a_stranger_has_attached_is_never_deleted(google, shop):
    doomed, retained, cloud = shop.disk("doomed_disks"), shop.disk(*RETAINED), shop.connect()
    strangers = [shop.neighbour().instance for _ in range(2)]
    for disk, instance in zip((doomed, retained), strangers, strict=True):
        shop.attach(disk, instance)

    found = shop.clean(cloud, delete_retained=True, nodes_stay=True)

    assert strangers[0] in found[doomed].problem
    assert (found[retained].action, deletes(google)) == ("keep", [])
    assert strangers[1] in cloud.spared()[name_of(retained)]


def test_a_route_stays_while_its_node_does(google, shop):
    gone, routes = shop.node(), shop.account.machines.routes
    google.delete(gone)

    found = shop.clean(nodes_stay=True)

    assert set(routes.values()) & google.ids() == {routes[shop.instance]}
    assert (set(found), left_over(found)) == ({shop.instance, routes[shop.instance]}, set())


def test_a_route_without_a_noted_uid_is_only_named(google, shop):
    shop.account.machines.add_route(shop.instance, str(uuid.uuid4()))
    shop.end_nodes()

    assert list(shop.clean()) == [shop.account.machines.routes[shop.instance]]


def test_an_instance_is_awaited_in_a_plan_and_reported_if_it_outlives_its_machine(google, shop):
    shop.noted["machines"] |= shop.noted["nodes"]

    planned, found = shop.find(nodes_are_pending=True), shop.clean()

    assert [each.action for each in planned.values()] == ["delete", "wait"]
    assert (left_over(found), deletes(google)) == ({shop.instance}, [])


@pytest.mark.parametrize("ending", ["machines", "ending_with_control_plane"])
def test_a_kept_disk_that_would_go_with_its_machine_is_a_veto(shop, ending):
    shop.attach(disk := shop.disk(*RETAINED), shop.instance, autoDelete=True)

    assert not shop.find(nodes_stay=True)[shop.instance].veto
    assert disk in shop.find(nodes_are_pending=True, **{ending: shop.noted["nodes"]})[shop.instance].veto


def test_a_machine_that_is_only_stopping_keeps_its_veto(shop):
    shop.attach(disk := shop.disk(*RETAINED), shop.instance, autoDelete=True)
    shop.server.patch(shop.instance, status="STOPPING")

    assert disk in shop.find(nodes_are_pending=True, machines=shop.noted["nodes"])[shop.instance].veto


def test_a_label_that_is_denied_is_named_and_holds_up_nothing(google, shop):
    disk, cloud = shop.disk("kept_disks"), shop.connect()
    shop.account.key.deny("compute.disks.setLabels")

    shop.clean(cloud)

    (line,) = cloud.not_permitted()
    assert f"add-labels {name_of(disk)} --labels={KEEP}=true --zone=europe-west1-b --project=sandbox-1" in line
    assert "not allowed to compute.disks.setLabels" in line


def test_labels_that_someone_sets_meanwhile_are_not_lost(google, shop):
    disk, cloud = shop.disk("kept_disks"), shop.connect()
    stale = shop.find(cloud)[disk]
    google.set_labels(disk, {"team": "shop"})

    with pytest.raises(TransientError, match="setLabels"):
        stale.act()
    shop.clean(cloud)

    assert google.get(disk)["labels"] == {"team": "shop", KEEP: "true"}


@pytest.mark.parametrize("labelled", [2, 1])
def test_a_multi_zone_handle_proves_a_disk_in_each_zone_if_all_have_the_drivers_label(google, shop, labelled):
    disk = shop.disk("doomed_disks", handle=f"projects/{shop.home.project}/zones/multi-zone/disks/{{name}}")
    both = [disk, namesake(shop, disk)]
    for id in both[:labelled]:
        google.set_labels(id, {"goog-gke-multi-zone": "true"})

    found = shop.clean(nodes_stay=True)

    assert set(both) & google.ids() == left_over(found) == (set() if labelled == 2 else set(both))


def test_a_route_stays_if_its_instance_is_in_a_project_that_is_not_listed(google, shop):
    route, far = shop.account.machines.routes[shop.instance], Story(google.cloud("far")).instance
    google.patch(route, nextHopInstance=far)

    assert far in shop.clean(nodes_stay=True)[route].reason


@pytest.mark.parametrize(("fields", "words"), [({"deletionProtection": True}, "protection"), ({}, KEEP)])
def test_a_machine_that_is_protected_or_labelled_is_a_veto(google, shop, fields, words):
    google.patch(shop.instance, **fields)
    google.set_labels(shop.instance, {} if fields else {KEEP: "true"})

    assert not shop.find(nodes_stay=True)[shop.instance].veto
    assert words in shop.find(nodes_are_pending=True, machines=shop.noted["nodes"])[shop.instance].veto


@pytest.mark.parametrize("is_ours", [True, False])
def test_an_instance_that_autopilot_hides_is_not_taken_for_a_deleted_one(google, shop, is_ours, monkeypatch):
    disk, hidden = shop.disk("doomed_disks"), shop.account.machines.add_instance("gk3-shop-pool-1-x7kq")
    shop.attach(disk, hidden)
    shop.noted["nodes"] |= {shop.account.provider_id(hidden)} if is_ours else set()
    take = inventory.take
    monkeypatch.setattr(inventory, "take", lambda *args: {id: r for id, r in take(*args).items() if id != hidden})

    finding = shop.find(nodes_stay=True)[disk]

    if is_ours:
        with pytest.raises(InUseError, match="gk3-shop"):
            finding.act()
    else:
        assert (finding.act, hidden in finding.problem) == (None, True)
