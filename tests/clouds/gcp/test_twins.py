"""A cluster that was restored from our etcd has our UIDs. Only the machines that it serves give it away."""

import pytest

from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.gcp.disks import OWNER_LABEL
from kube_teardown.sandbox.clouds.gcp import links
from tests.clouds.gcp.story import INTERNAL, deletes, left_over

READ_ENDPOINTS = "compute.networkEndpointGroups.get"


@pytest.fixture
def twin(shop):
    twin = shop.neighbour(restored=True)
    twin.home.kube_system_uid = shop.home.kube_system_uid
    return twin


def endpoints_of(google, story, rule):
    (group,) = (id for id in story.parts(rule) if "/networkEndpointGroups/" in id)
    return google.store.members(links.parse(group))


def reads_of_endpoints(google):
    return [call for call in google.calls if call.action == READ_ENDPOINTS]


@pytest.mark.parametrize("by_link", [False, True])
def test_its_ingress_stays_whole_and_is_named(google, shop, twin, by_link):
    rule = twin.ingress("shop/site", tls=[{"secretName": "site"}])
    if by_link:
        endpoints_of(google, twin, rule)[:] = [{"instance": links.BASE + twin.instance}]
    shop.end_nodes()

    found = shop.clean()

    assert twin.parts(rule) <= google.ids()
    assert rule in left_over(found)
    assert twin.instance in found[rule].reason


@pytest.mark.parametrize("sign", ["ingress", "service"])
def test_once_it_shows_its_idle_load_balancers_and_its_disks_stay_too(google, shop, twin, sign):
    getattr(twin, sign)("shop/live")
    idle = twin.ingress("idle/site", defaultBackend={"service": {"name": "none", "port": {"number": 80}}})
    endpoints_of(google, twin, idle).clear()
    internal = twin.service("shop/api", INTERNAL)
    shop.noted["marks"] |= {each for each in twin.noted["marks"] if each.startswith("service")}
    disk = twin.disk()
    google.set_labels(disk, {OWNER_LABEL: shop.home.kube_system_uid})
    shop.end_nodes()

    found = shop.clean(delete_orphan_disks=True)

    assert twin.parts(idle, internal) | {disk} <= google.ids()
    assert {idle, internal, disk} <= left_over(found)


def test_endpoints_on_our_own_machines_are_no_sign(google, shop):
    shop.neighbour().ingress("shop/site")
    rule = shop.ingress("shop/site")

    shop.clean(nodes_stay=True)

    assert reads_of_endpoints(google)
    assert not shop.parts(rule) & google.ids()


def test_endpoints_are_not_read_where_all_machines_are_ours(google, shop):
    rule = shop.ingress("shop/site")
    assert endpoints_of(google, shop, rule)

    shop.clean(nodes_stay=True)

    assert (reads_of_endpoints(google), rule in google.ids()) == ([], False)


def test_nothing_goes_while_the_endpoints_may_not_be_read(google, shop, twin):
    twin.ingress("shop/site")
    shop.account.key.deny(READ_ENDPOINTS)

    with pytest.raises(DeniedError) as raised:
        shop.clean()

    assert (READ_ENDPOINTS in raised.value.remedy, deletes(google)) == (True, [])
