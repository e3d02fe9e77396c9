"""Kubernetes' own Google provider makes the load balancers and routes. The stand-in's state is the judge."""

import json
from contextlib import suppress

import pytest

from kube_teardown.sandbox.clouds.gcp import links
from kube_teardown.sandbox.clouds.gcp.account import IDS
from kube_teardown.sandbox.clouds.gcp.errors import GoogleError
from kube_teardown.sandbox.clouds.gcp.server import TOKEN_PATH
from kube_teardown.sandbox.clouds.gcp.services import INTERNAL, name_of
from kube_teardown.sandbox.controllers.gcp_provider import GcpProvider
from kube_teardown.sandbox.dialect import SERVICE_FINALIZER
from kube_teardown.sandbox.objects import uid_of
from kube_teardown.sandbox.standins.load_balancer import address_of
from tests.support import discovery
from tests.support.seen import annotate, disk_of

pytestmark = [pytest.mark.conformance, pytest.mark.usefixtures("gcp_controllers_program"), pytest.mark.without_prefect]

LOCAL = {"externalTrafficPolicy": "Local"}
SHARES_BACKEND = {"alpha.cloud.google.com/load-balancer-backend-share": "true"}


@pytest.fixture
def google(sandbox, pytestconfig):
    if pytestconfig.getoption("--kind"):
        pytest.skip("kind gives the Nodes their pod ranges itself")
    yield (server := sandbox.gcp)
    # This also shows that nobody asked for metadata, which the provider is told to look for here.
    assert discovery.departures(call for call in server.calls if call.path != TOKEN_PATH) == []


def started(sandbox, name="ci-1", record="managed", beside=None):
    cluster = sandbox.cluster(name, record, cloud="gcp", beside=beside, plane="neighbour" if beside else None)
    cluster.add_machines(2)
    return cluster, GcpProvider(cluster, "10.245" if beside else "10.244")


def add_every_form(provider):
    """Returns the user's own addresses."""
    cloud, google = provider.cluster.cloud, provider.cluster.cloud.sandbox
    outer = cloud.reserve_address(f"{cloud.cluster_name}-shop")
    inner = cloud.home.in_region("addresses", f"{cloud.cluster_name}-office")
    google.insert(inner, addressType="INTERNAL", subnetwork=cloud.home.subnetwork)
    provider.add_service("shop/web")
    provider.add_service("shop/fixed", loadBalancerIP=google.get(outer)["address"], **LOCAL)
    provider.add_service("shop/api", INTERNAL | SHARES_BACKEND)
    provider.add_service("shop/office", INTERNAL, loadBalancerIP=google.get(inner)["address"], **LOCAL)
    return {outer, inner}


def calls_of(google, key):
    return [call for call in google.calls if call.path != TOKEN_PATH and google.access.caller(call.token) is key]


def made_by(google, provider):
    """What it has inserted, and is still there."""
    inserts = (call.answer.body for call in calls_of(google, provider.key) if call.answer)
    ids = {each["targetLink"].removeprefix(links.BASE) for each in inserts if each.get("operationType") == "insert"}
    return ids & google.ids()


def deleted_by(google, key):
    deletes = (call for call in calls_of(google, key) if call.method == "DELETE" and call.answer.status == 200)
    return {str(links.parse(call.path)) for call in deletes}


def machines_of(cluster):
    """Instances and boot disks."""
    return {id for instance in cluster.cloud.machines.instances() for id in cluster.cloud.parts(instance)}


def without(resources, ids):
    return {id: body for id, body in resources.items() if id not in ids}


def released(resources, addresses):
    """Google itself changes these two fields when an address's forwarding rule goes."""
    return resources | {id: without(resources[id], ["users"]) | {"status": "RESERVED"} for id in addresses}


def take_off_label(now, earlier, value):
    """The keep label is the one change that a teardown makes to what it keeps."""
    assert now.pop("labels") == {"kube-teardown-keep": value}
    now["labelFingerprint"] = earlier["labelFingerprint"]


@pytest.mark.parametrize("is_rough", [False, True], ids=["calm", "shared-vpc-slow-paged-throttled"])
def test_with_the_provider_stopped_the_cloud_step_removes_all_that_it_made(sandbox, google, teardown, is_rough):
    google.shared_vpc = is_rough
    cluster, provider = started(sandbox)
    neighbour, theirs = started(sandbox, "ci-2", beside=cluster)
    addresses = add_every_form(provider)
    add_every_form(theirs)
    for each in (cluster, neighbour):
        each.add_claim("shop/uploads")
        each.add_claim("shop/ledger", retain=True)
    for each in (provider, theirs):
        each.settle()
        each.stop()
    provider.remove_finalizers()
    made, before, ledger = made_by(google, provider), google.resources(), disk_of(cluster, "shop/ledger")
    assert {links.parse(id).collection for id in made} == {
        *("forwardingRules", "targetPools", "httpHealthChecks", "backendServices", "healthChecks"),
        *("instanceGroups", "firewalls", *(() if is_rough else ["routes"])),
    }
    assert len(made) == len(made_by(google, theirs)) == (21 if is_rough else 23)
    goes = made | machines_of(cluster) | {disk_of(cluster, "shop/uploads")}
    if is_rough:
        google.operations.seconds, google.listing.page_size, google.faults.throttle_rate = 0.5, 3, 0.1
        google.compute.refuses_late = True

    result = teardown("delete", cluster.target, "--yes", "--timeout", "4m", "--confirm-timeout", "1s")

    assert (result.exit_code, result.step("cloud")["state"]) == (0, "done")
    assert deleted_by(google, cluster.cloud.key) == made
    after = google.resources()
    take_off_label(after[ledger], before[ledger], "retain")
    assert after == released(without(before, goes), addresses)
    assert not [id for id in made_by(google, theirs) if id in json.dumps(result.report)]


def test_a_living_provider_removes_its_own_load_balancers(sandbox, google, teardown):
    cluster, provider = started(sandbox)
    addresses = add_every_form(provider)
    provider.settle()
    made, before = made_by(google, provider), google.resources()
    goes = made | machines_of(cluster)

    result = teardown("delete", cluster.target, "--yes", "--timeout", "4m")

    assert result.exit_code == 0
    assert google.resources() == released(without(before, goes), addresses)
    assert {id for id in made if "/routes/" not in id} <= deleted_by(google, provider.key)


def test_a_kept_service_keeps_the_parts_that_it_shares_and_the_nodes_their_routes(sandbox, google, teardown):
    cluster, provider = started(sandbox, record="context")
    kept = {"shop/web": {}, "shop/api": INTERNAL | SHARES_BACKEND}
    for key, annotations in kept.items():
        provider.add_service(key, annotations)
        annotate(cluster.workload, "Service", key, keep="true")
    provider.settle()
    stays = google.ids()
    for key, annotations in kept.items():
        provider.add_service(f"{key}-canary", annotations)
    provider.settle()
    provider.stop()
    before = google.resources()

    arguments = (
        "--cloud",
        "gcp",
        f"--remove-finalizer={SERVICE_FINALIZER}",
        "--remove-finalizer=gke.networking.io/l4-ilb-v1",
    )
    result = teardown(
        "delete", cluster.target, "--yes", "--timeout", "4m", *arguments, env=cluster.cloud.credentials_env()
    )

    assert (result.exit_code, len(before.keys() - stays)) == (0, 5)
    after = google.resources()
    for rule in (id for id in stays if "/forwardingRules/" in id):
        take_off_label(after[rule], before[rule], "true")
    # Google itself shortens `usedBy` when a forwarding rule goes.
    assert {id: without(body, ["usedBy"]) for id, body in after.items()} == {
        id: without(before[id], ["usedBy"]) for id in stays
    }


@pytest.mark.parametrize("annotations", [{}, INTERNAL], ids=["external", "internal"])
def test_a_load_balancer_that_the_provider_did_not_finish_goes_too(sandbox, google, teardown, annotations):
    cluster, provider = started(sandbox)
    provider.settle()
    google.faults.script("hang", "POST", "/forwardingRules$")
    service = provider.add_service("shop/web", annotations)
    provider.wait_until(lambda: any(call.path.endswith("/forwardingRules") for call in google.calls))
    provider.stop()
    provider.remove_finalizers()
    assert not address_of(cluster.workload.get("Service", "shop/web"))
    assert cluster.cloud.home.in_region("addresses", name_of(service)) in made_by(google, provider)

    result = teardown("delete", cluster.target, "--yes", "--timeout", "4m")

    assert (result.exit_code, google.ids()) == (0, {cluster.cloud.home.network, cluster.cloud.home.subnetwork})


def test_the_stand_in_controller_makes_what_the_provider_makes(sandbox, google):
    cluster, provider = started(sandbox)
    add_every_form(provider)
    provider.settle()
    provider.stop()
    cloud, made = cluster.cloud, made_by(google, provider)
    real = google.resources()
    while left := made & google.ids():
        for id in left:
            with suppress(GoogleError):  # It is still in use.
                google.delete(id)

    cloud.home.provider_uid = cluster.workload.get("ConfigMap", IDS)["data"]["provider-uid"]
    cloud.machines.makes_routes = True
    for node in cluster.workload.list("Node"):
        instance = next(id for id in cloud.machines.instances() if cloud.provider_id(id) == node["spec"]["providerID"])
        cloud.machines.add_route(instance, uid_of(node))
    for service in cluster.workload.list("Service", "shop"):
        service["spec"]["loadBalancerIP"] = address_of(service)[0]["ip"]
        cloud.balancers.create(service, cloud.machines.instances())

    assert comparable(google.resources()) == comparable(real)


def comparable(resources):
    """Without what Google chooses, and with lists in one order."""
    chosen = "id", "creationTimestamp", "fingerprint", "labelFingerprint", "destRange"
    return {
        id: {
            key: sorted(value, key=str) if isinstance(value, list) else value
            for key, value in body.items()
            if key not in chosen
        }
        for id, body in resources.items()
    }
