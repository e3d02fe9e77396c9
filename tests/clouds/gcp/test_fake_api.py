"""The stand-in for Google's Compute API refuses, pages and delays as Google does."""

import json
import math
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kube_teardown.sandbox.clouds.gcp import GcpSandbox
from kube_teardown.sandbox.clouds.gcp.places import number_of
from tests.support.compute_client import ComputeClient, ask_for_token, reason_of
from tests.support.waiting import eventually

IN_USE = (400, "resourceInUseByAnotherResource")


@pytest.fixture(scope="module")
def running_fake():
    with GcpSandbox() as server:
        yield server


@pytest.fixture
def fake(running_fake):
    running_fake.reset()
    yield running_fake
    assert not running_fake.crashes


@pytest.fixture
def cloud(fake):
    return fake.cloud("a1b2")


@pytest.fixture
def api(fake, cloud):
    with ComputeClient(fake, cloud.key) as client:
        yield client


def collection_of(id):
    return id.rpartition("/")[0]


def part_of(cloud, rule, collection):
    return next(id for id in cloud.parts(rule) if f"/{collection}/" in id)


def test_a_key_is_exchanged_for_a_token_that_works_until_it_expires(fake, cloud, api):
    api.headers["Authorization"] = f"Bearer {ask_for_token(cloud.key.text).json()['access_token']}"
    assert api.get(cloud.home.network).status_code == 200
    fake.access.expire_tokens()
    assert reason_of(api.get(cloud.home.network)) == (401, "authError")


def test_a_token_ends_with_its_lifetime(fake, cloud):
    fake.access.token_seconds = 0
    with ComputeClient(fake, cloud.key) as api:
        assert reason_of(api.get(cloud.home.network)) == (401, "authError")


def test_no_token_is_given_for_another_private_key_another_scope_or_a_revoked_key(cloud):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    other = json.dumps(json.loads(cloud.key.text) | {"private_key": pem.decode()})
    assert ask_for_token(other).json()["error"] == "invalid_grant"
    assert ask_for_token(cloud.key.text, scope="email").json()["error"] == "invalid_scope"
    cloud.key.revoked = True
    assert ask_for_token(cloud.key.text).json()["error"] == "invalid_grant"


def test_a_key_has_no_role_in_another_project(fake, api):
    assert reason_of(api.get(fake.cloud("other").home.network)) == (403, "forbidden")
    assert reason_of(api.get("projects/no-such-project/global/firewalls")) == (404, "notFound")


def test_on_a_shared_vpc_firewalls_are_in_the_host_project_which_can_refuse_alone(fake):
    fake.shared_vpc = True
    cloud = fake.cloud("a1b2")
    rule = cloud.create("load-balancer", "shop/web")
    firewall = part_of(cloud, rule, "firewalls")
    cloud.key.deny("compute.networks.updatePolicy", "*.delete", project=cloud.network_project)
    with ComputeClient(fake, cloud.key) as api:
        assert api.get(f"projects/{cloud.project}/getXpnHost").json()["name"] == firewall.split("/")[1] != cloud.project
        assert "compute.firewalls.delete" in api.delete(firewall).json()["error"]["message"]
        assert "error" not in api.outcome(api.delete(rule))


def test_a_firewall_also_needs_the_permission_to_change_its_network(fake, cloud, api):
    firewall = part_of(cloud, cloud.create("load-balancer", "shop/web"), "firewalls")
    fake.faults.allowed = {"compute.firewalls.delete"}
    assert "compute.networks.updatePolicy" in api.delete(firewall).json()["error"]["message"]
    assert firewall in fake.ids()


def test_a_project_also_answers_to_its_number(cloud, api):
    by_number = api.get(cloud.home.network.replace(cloud.project, number_of(cloud.project)))
    assert by_number.json() == api.get(cloud.home.network).raise_for_status().json()


def test_what_is_in_use_is_refused_at_once_or_in_the_operation(fake, cloud, api):
    rule = cloud.create("load-balancer", "shop/web")
    pool = part_of(cloud, rule, "targetPools")
    assert reason_of(api.delete(pool)) == IN_USE
    fake.compute.refuses_late = True
    operation = api.outcome(api.delete(pool))
    assert operation["status"] == "DONE"
    assert operation["error"]["errors"][0]["code"] == "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"
    assert pool in fake.ids()
    for id in (rule, pool):
        api.outcome(api.delete(id))
    assert pool not in fake.ids()


@pytest.mark.parametrize(("everywhere", "status"), [(False, 200), (True, 400)])
def test_only_a_regional_address_can_be_released_under_its_forwarding_rule(fake, cloud, api, everywhere, status):
    address = cloud.reserve_address("shop", everywhere=everywhere)
    rule = fake.insert(address.replace("addresses", "forwardingRules"), IPAddress=fake.get(address)["address"])
    assert api.get(address).json()["users"] == [fake.get(rule)["selfLink"]]
    assert api.delete(address).status_code == status


def test_an_insert_needs_a_free_and_valid_name_and_all_that_it_names(cloud, api):
    maps = collection_of(cloud.home.in_project("urlMaps", "site"))
    assert reason_of(api.post(maps, json={"name": "Site"})) == (400, "invalid")
    assert api.post(maps, json={"name": "site", "defaultService": "global/backendServices/none"}).status_code == 404
    assert api.post(maps, json={"name": "site"}).status_code == 200
    assert reason_of(api.post(maps, json={"name": "site"})) == (409, "alreadyExists")


@pytest.mark.parametrize("scope", ["global/addresses", "regions/us-east1/addresses", "zones/us-east1-c/disks"])
def test_a_slow_delete_takes_effect_only_when_its_operation_is_done(fake, cloud, api, scope):
    id = fake.insert(f"projects/{cloud.project}/{scope}/slow")
    fake.operations.seconds, fake.operations.wait_seconds = math.inf, 0
    started = api.delete(id)
    assert api.path_of(started).startswith(f"projects/{cloud.project}/{collection_of(scope)}/operations/")
    assert api.outcome(started)["status"] == "RUNNING"
    assert api.get(id).status_code == 200
    assert reason_of(api.delete(id)) == (400, "resourceNotReady")
    fake.operations.finish()
    assert api.get(api.path_of(started)).json()["status"] == "DONE"
    assert reason_of(api.get(id)) == (404, "notFound")


def test_wait_holds_its_own_call_and_no_other(fake, cloud, api):
    fake.operations.seconds, fake.operations.wait_seconds = math.inf, 60
    started = api.delete(disk := cloud.create("disk", "data"))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.outcome, started)
        eventually(lambda: fake.calls[-1].path.endswith("/wait"))
        assert api.get(disk).status_code == 200
        assert not waiting.done()
        fake.operations.finish()
        assert waiting.result()["status"] == "DONE"


def test_a_repeated_request_id_spares_a_new_resource_of_the_same_name(fake, cloud, api):
    disk, params = cloud.create("disk", "data"), {"requestId": str(uuid.uuid4())}
    first = api.outcome(api.delete(disk, params=params))
    fake.insert(disk)
    assert api.outcome(api.delete(disk, params=params)) == first
    assert disk in fake.ids()
    assert reason_of(api.delete(disk, params={"requestId": "again"})) == (400, "invalid")


def test_labels_and_patches_need_the_present_fingerprint(fake, cloud, api):
    rule = cloud.create("load-balancer", "shop/web")
    seen = fake.get(rule)
    labels = {"labels": {"kube-teardown-keep": "true"}, "labelFingerprint": seen["labelFingerprint"]}
    patch = {"allowGlobalAccess": True, "fingerprint": seen["fingerprint"]}
    for status in (200, 412):
        assert api.post(f"{rule}/setLabels", json=labels).status_code == status
        assert api.patch(rule, json=patch).status_code == status
    assert fake.get(rule).items() >= {"labels": labels["labels"], "allowGlobalAccess": True}.items()
    assert reason_of(api.post(f"{rule}/setLabels", json={"labels": {"a.dev/keep": "true"}})) == (400, "invalid")
    assert api.post(f"{part_of(cloud, rule, 'firewalls')}/setLabels", json=labels).status_code == 404


def test_an_instance_takes_only_its_auto_delete_disks_along(fake, cloud, api):
    instance, kept, doomed = cloud.create("instance", "node"), cloud.create("disk", "a"), cloud.create("disk", "b")
    for disk in (kept, doomed):
        api.outcome(api.post(f"{instance}/attachDisk", json={"source": disk}))
    api.outcome(api.post(f"{instance}/setDiskAutoDelete", params={"deviceName": "b", "autoDelete": True}))
    assert reason_of(api.delete(kept)) == IN_USE
    fake.patch(instance, deletionProtection=True)
    assert api.delete(instance).status_code == 400
    fake.patch(instance, deletionProtection=False)
    api.outcome(api.delete(instance))
    assert {id for id in fake.ids() if "/zones/" in id} == {kept}
    assert "users" not in fake.get(kept)


def test_pages_hold_everything_once_and_a_filtered_page_may_be_empty(fake, cloud, api):
    (disks,) = {collection_of(cloud.create("disk", name)) for name in "abcde"}
    fake.listing.page_size = 2
    assert [[disk["name"] for disk in page["items"]] for page in api.pages(disks)] == [["a", "b"], ["c", "d"], ["e"]]
    for text in ("name eq [e-z]", '(name = "e") (status != FAILED)'):
        assert [len(page.get("items", ())) for page in api.pages(disks, filter=text)] == [0, 0, 1]


@pytest.mark.parametrize(
    "params", [{"filter": "name ~ a"}, {"filter": "name eq ("}, {"maxResults": 501}, {"pageToken": "?"}, {"sort": "a"}]
)
def test_a_list_refuses_what_it_does_not_understand(cloud, api, params):
    assert api.get(collection_of(cloud.home.network), params=params).status_code == 400


def test_an_aggregated_list_names_the_zone_that_it_could_not_reach(fake, cloud, api):
    hidden = cloud.create("disk", "hidden")
    fake.insert(f"projects/{cloud.project}/regions/us-east1/disks/shown")
    fake.listing.unreachable.add(zone := f"zones/{cloud.zone}")
    everywhere = f"projects/{cloud.project}/aggregated/disks"
    assert api.get(everywhere).status_code == api.get(hidden).status_code == 503
    fake.listing.answers_in_part = True
    (page,) = api.pages(everywhere)
    assert page["unreachables"] == [zone]
    assert page["items"][zone]["warning"]["code"] == "UNREACHABLE"
    assert page["items"]["zones/us-east1-b"]["warning"]["code"] == "NO_RESULTS_ON_PAGE"
    assert [disk["name"] for scope in page["items"].values() for disk in scope.get("disks", ())] == ["shown"]


def test_throttling_is_429_and_403_in_turn_and_has_no_effect(fake, cloud, api):
    disk = cloud.create("disk", "data")
    fake.faults.throttle_rate = 1
    assert [reason_of(api.delete(disk)) for _ in range(2)] == [(429, "rateLimitExceeded"), (403, "rateLimitExceeded")]
    assert disk in fake.ids()
