"""A cluster that was restored from our etcd has our UIDs. Only the machines that it serves give it away."""

import math

import pytest

from kube_teardown.clouds.gcp.disks import OWNER_LABEL
from kube_teardown.clouds.gcp.twins import UNSEEN
from kube_teardown.errors import RefusedError
from kube_teardown.sandbox.clouds.gcp import links
from tests.clouds.gcp.story import KEEP, Story, deletes
from tests.support.seen import disk_of, says, writes

pytestmark = pytest.mark.without_prefect

READ_ENDPOINTS = "compute.networkEndpointGroups.get"


def twin_of(account):
    copy = account.sandbox.cloud(account.home.name, account)
    copy.home.uid = copy.home.provider_uid = account.home.uid
    copy.home.kube_system_uid = account.home.kube_system_uid
    return Story(copy)


def endpoints_of(story, rule):
    (group,) = (id for id in story.parts(rule) if "/networkEndpointGroups/" in id)
    return story.server.store.members(links.parse(group))


def look_first(story, **evidence):
    """As `preflight` does. Returns what was not checked, and whether any endpoints were asked for."""
    cloud = story.connect()
    cloud.locate(story.evidence(**{"nodes_were_just_read": True} | evidence))
    return cloud.not_permitted(), any(call.action == READ_ENDPOINTS for call in story.server.calls)


@pytest.fixture
def cluster(sandbox):
    cluster = sandbox.cluster("ci-1", cloud="gcp", latency=0)
    cluster.add_machines(1)
    cluster.add_claim("shop/data")
    return cluster


def test_the_run_is_refused_until_load_balancers_and_volumes_are_kept(sandbox, cluster, teardown):
    google, twin = sandbox.gcp, twin_of(cluster.cloud)
    rule, disk = twin.ingress("shop/site", tls=[{"secretName": "site"}]), twin.disk()
    google.set_labels(disk, {OWNER_LABEL: twin.home.kube_system_uid})
    theirs = twin.parts(rule) | {disk, disk_of(cluster, "shop/data")}

    for keeping in ([], ["--keep-load-balancers"], ["--keep-volumes"]):
        refused = teardown("delete", cluster.target, "--yes", *keeping)
        assert (refused.exit_code, twin.instance in refused.report["message"]) == (4, True)
    assert (writes(sandbox), deletes(google)) == ([], [])
    result = teardown("delete", cluster.target, "--yes", "--keep-load-balancers", "--keep-volumes")

    assert (result.exit_code, cluster.record(), theirs - google.ids()) == (0, None, set())


def test_a_role_that_may_not_read_endpoints_is_told_so_and_a_labelled_disk_still_stays(sandbox, cluster, teardown):
    google, disk = sandbox.gcp, disk_of(cluster, "shop/data")
    twin_of(cluster.cloud).ingress("shop/site")
    google.set_labels(disk, {KEEP: "true"})
    cluster.cloud.key.deny(READ_ENDPOINTS)

    result = teardown("delete", cluster.target, "--yes")

    assert (result.exit_code, disk in google.ids()) == (0, True)
    assert says(result.report["not_checked"], UNSEEN, READ_ENDPOINTS)


def test_a_cluster_that_has_lost_its_nodes_is_refused_too(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", cloud="gcp", latency=0)
    (twin := twin_of(cluster.cloud)).ingress("shop/site")

    refused = teardown("plan", cluster.target)

    assert (refused.exit_code, twin.instance in refused.report["message"]) == (4, True)


def test_one_strangers_endpoint_among_ours_is_a_sign_also_by_its_url(shop):
    twin = twin_of(shop.account)
    endpoints_of(shop, shop.ingress("shop/site")).append({"instance": links.BASE + twin.instance})

    with pytest.raises(RefusedError, match=twin.instance):
        look_first(shop)


def test_a_group_that_cannot_be_read_does_not_hide_the_next(google, shop):
    twin = twin_of(shop.account)
    for name in ("first", "second"):
        twin.ingress(f"shop/{name}", defaultBackend={"service": {"name": name}})
    google.faults.script("down", path="-first-.*/listNetworkEndpoints", times=math.inf)

    with pytest.raises(RefusedError, match="-second-"):
        look_first(shop)


def test_our_own_endpoints_and_those_of_a_restored_backup_are_no_sign(shop):
    shop.ingress("shop/site")
    shop.neighbour(restored=True).ingress("shop/other", defaultBackend={"service": {"name": "other"}})

    assert look_first(shop) == ([], True)


def test_endpoints_are_not_read_where_all_machines_are_ours(shop):
    assert endpoints_of(shop, shop.ingress("shop/site"))

    assert look_first(shop) == ([], False)


def test_a_node_that_may_be_missing_from_the_record_is_no_sign(shop):
    late = shop.account.machines.add_instance("joined-later")
    endpoints_of(shop, shop.ingress("shop/site"))[:] = [{"instance": links.BASE + late}]

    assert look_first(shop, nodes_were_just_read=False) == ([], False)
    assert says(look_first(shop, more_marks=True)[0], UNSEEN, "not all Nodes are known")
