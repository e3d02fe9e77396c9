"""The stand-in for Azure refuses, pages and waits as Resource Manager does."""

import math

import pytest
from azure.core import PipelineClient
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.core.pipeline.policies import HeadersPolicy, RequestIdPolicy
from azure.core.polling import LROPoller
from azure.core.rest import HttpRequest
from azure.identity import ClientSecretCredential
from azure.mgmt.core.polling.arm_polling import ARMPolling

from kube_teardown.sandbox.clouds.azure import AzureSandbox, kinds
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX
from tests.support.arm import Arm, refusal, without_etags

PRIVATE = {f"{PREFIX}load-balancer-internal": "true", f"{PREFIX}pls-create": "true"}


@pytest.fixture(scope="module")
def fake_server():
    with AzureSandbox() as server:
        yield server


@pytest.fixture
def fake(fake_server):
    fake_server.reset()
    yield fake_server
    assert not fake_server.crashes


@pytest.fixture
def ours(fake):
    return fake.cloud("a1b2")


@pytest.fixture
def arm(fake):
    client = Arm(fake)
    yield client
    client.http.close()


def without(balancer, service):
    for part in (kinds.FRONTENDS, kinds.RULES, kinds.PROBES):
        parts = balancer["properties"]
        parts[part] = [each for each in parts[part] if service.wish.name not in each["name"]]
    return balancer


def test_microsofts_library_signs_in_with_the_right_secret_only(fake, ours, arm):
    def token(secret):
        who, trust = ours.principal, {"connection_verify": str(fake.authority)}
        settings = {"authority": fake.url, "disable_instance_discovery": True, **trust}
        with ClientSecretCredential(who.tenant_id, who.client_id, secret, **settings) as credential:
            return credential.get_token("https://management.azure.com/.default").token

    arm.token = token(ours.principal.secret)
    assert arm.get(ours.network.group)["tags"] == {"cluster": "a1b2"}
    assert fake.caller(fake.calls[-1]) is ours.principal
    with pytest.raises(ClientAuthenticationError, match="AADSTS7000215"):
        token("wrong")


def test_a_token_is_good_for_one_audience_and_for_a_time(fake, ours, arm):
    fake.entra.expire_tokens()
    assert refusal(arm("GET", ours.network.group)) == (401, "ExpiredAuthenticationToken")
    arm.token = arm.sign_in(scope="https://vault.azure.net/.default").json()["access_token"]
    assert refusal(arm("GET", ours.network.group)) == (401, "InvalidAuthenticationTokenAudience")
    arm.token = "invented"
    assert refusal(arm("GET", ours.network.group)) == (401, "InvalidAuthenticationToken")


def test_a_principal_sees_its_subscriptions_and_does_what_its_role_allows(fake, ours, arm):
    disk, other = ours.network.add_disk("one"), fake.cloud("other").network.add_disk("two")
    fake.principal.deny("Microsoft.Compute/*", ours.network.group)
    assert refusal(arm("DELETE", disk)) == (403, "AuthorizationFailed")
    assert refusal(arm("GET", disk.rpartition("/")[0])) == (403, "AuthorizationFailed")
    everywhere = arm.get(f"/subscriptions/{fake.subscription_id}/providers/{kinds.DISK}")
    assert [each["id"] for each in everywhere["value"]] == [other]
    fake.principal.subscriptions.clear()
    assert refusal(arm("GET", other)) == (404, "SubscriptionNotFound")


def test_a_write_needs_leave_to_join_what_it_names(fake, ours, arm):
    web = ours.add_service("shop/web")
    fake.faults.denied.add("Microsoft.Network/publicIPAddresses/join/action")
    assert refusal(arm("PUT", web.balancer, arm.get(web.balancer))) == (403, "LinkedAuthorizationFailed")


def test_ids_ignore_case_and_come_back_as_first_written(fake, ours, arm):
    disk = ours.network.add_disk("Ledger")
    assert arm.get(disk.upper())["id"] == arm.get(disk.lower())["id"] == disk
    assert arm("DELETE", disk.lower()).status_code == 202
    assert refusal(arm("GET", disk)) == (404, "ResourceNotFound")
    assert arm("DELETE", disk).status_code == 204
    assert refusal(arm("GET", f"{fake.group_id('none')}/providers/{kinds.DISK}")) == (404, "ResourceGroupNotFound")


def test_a_stale_write_is_refused(ours, arm):
    web, _ = ours.add_service("shop/web"), ours.add_service("shop/api")
    stale, rule = arm.get(web.balancer), arm.get(web.security_rules[0])
    ours.add_service("shop/late")
    assert refusal(arm("PUT", web.balancer, without(stale, web), if_match=stale["etag"])) == (412, "PreconditionFailed")
    assert refusal(arm("DELETE", rule["id"], if_match=rule["etag"])) == (412, "PreconditionFailed")
    fresh = arm.get(web.balancer)
    assert arm("PUT", web.balancer, without(fresh, web), if_match=fresh["etag"]).status_code == 200
    assert len(arm.get(web.balancer)["properties"][kinds.FRONTENDS]) == 2


def test_what_was_read_can_be_written_back_unchanged(fake, ours, arm):
    ours.add_machine("node-1")
    ours.plant_decoys()

    before = without_etags(fake.resources.find())
    for each in before:
        assert arm("PUT", each["id"], each).status_code == 200
    assert without_etags(fake.resources.find()) == before


def test_references_show_at_both_ends(ours, arm):
    machine, disk, web = ours.add_machine("node-1"), ours.network.add_disk("data"), ours.add_service("shop/web")
    ours.network.attach(disk, machine)
    interface = arm.get(machine)["properties"]["networkProfile"]["networkInterfaces"][0]["id"]
    assert arm.get(web.address)["properties"]["ipConfiguration"] == {"id": web.frontend}
    assert arm.get(web.frontend)["properties"][kinds.RULES] == [{"id": web.rules[0]}]
    members = arm.get(web.pool)["properties"]["backendIPConfigurations"]
    assert members == [{"id": f"{interface}/ipConfigurations/ipconfig1"}]
    assert arm.get(interface)["properties"]["virtualMachine"] == {"id": machine}
    assert arm.get(disk)["managedBy"] == machine
    assert arm.get(ours.network.route_table)["properties"]["subnets"] == [{"id": ours.network.subnet}]


def test_what_is_in_use_cannot_be_deleted(ours, arm):
    machine, disk = ours.add_machine("node-1"), ours.network.add_disk("data")
    web, api = ours.add_service("shop/web"), ours.add_service("shop/api", PRIVATE)
    ours.network.attach(disk, machine)
    ours.network.add_private_endpoint("customer", api.private_link)
    assert refusal(arm("DELETE", web.address)) == (400, "PublicIPAddressCannotBeDeleted")
    assert refusal(arm("DELETE", api.balancer)) == (400, "CannotDeleteLoadBalancerWithPrivateLinkService")
    assert refusal(arm("DELETE", api.private_link))[1].startswith("PrivateLinkServiceWithPrivateEndpointConnections")
    assert refusal(arm("DELETE", disk)) == (409, "OperationNotAllowed")
    assert refusal(arm("DELETE", ours.network.subnet)) == (400, "InUseSubnetCannotBeDeleted")


def test_a_scale_set_holds_a_load_balancer_and_a_single_machine_does_not(ours, arm):
    single = ours.machines.made[ours.add_machine("node-1")]
    ours.in_scale_set = True
    member, web = ours.add_machine("node-2"), ours.add_service("shop/web")
    assert [each["id"] for each in arm.get(member.rpartition("/")[0])["value"]] == [member]
    assert refusal(arm("DELETE", web.balancer)) == (400, "LoadBalancerInUseByVirtualMachineScaleSet")
    assert arm("DELETE", member).status_code == arm("DELETE", web.balancer).status_code == 202
    (configuration,) = arm.get(single.member)["properties"]["ipConfigurations"]
    assert configuration["properties"]["loadBalancerBackendAddressPools"] == []


def test_a_load_balancer_is_written_whole_and_must_stay_whole(ours, arm):
    web, api = ours.add_service("shop/web"), ours.add_service("shop/api")
    assert arm("DELETE", web.frontend).status_code == 405
    dangling = arm.get(web.balancer)
    del dangling["properties"][kinds.FRONTENDS][0]
    assert refusal(arm("PUT", web.balancer, dangling)) == (400, "InvalidResourceReference")
    empty = without(without(arm.get(web.balancer), web), api)
    assert refusal(arm("PUT", web.balancer, empty)) == (400, "DeletingAllIpConfigsInLoadbalancerNotSupported")


@pytest.mark.parametrize("single", [None, "198.18.0.1"])
def test_a_security_rule_needs_its_destinations_in_exactly_one_field(ours, arm, single):
    rule = arm.get(ours.add_service("shop/web").security_rules[0])
    rule["properties"] |= {"destinationAddressPrefix": single, "destinationAddressPrefixes": [single] * bool(single)}
    assert arm("PUT", rule["id"], rule).status_code == 400


def test_a_machine_takes_along_what_says_delete(fake, ours, arm):
    machine, doomed, spared = ours.create("instance", "node-1"), *map(ours.network.add_disk, ("doomed", "spared"))
    ours.network.attach(doomed, machine, "Delete")
    ours.network.attach(spared, machine)
    arm("DELETE", machine)
    assert fake.ids() & {*ours.parts(machine), doomed, spared} == {spared}
    assert "managedBy" not in arm.get(spared)


def test_locks_are_inherited_and_stop_a_groups_deletion(fake, ours, arm):
    web, group = ours.add_service("shop/web"), ours.network.group
    lock = fake.add_lock(ours.network.security_group)
    assert refusal(arm("DELETE", web.security_rules[0])) == refusal(arm("DELETE", group)) == (409, "ScopeLocked")
    assert arm("PUT", web.security_rules[0], arm.get(web.security_rules[0])).status_code == 200
    above = fake.add_lock(f"/subscriptions/{fake.subscription_id}", "ReadOnly")
    assert refusal(arm("PUT", web.balancer, arm.get(web.balancer))) == (409, "ScopeLocked")
    assert {each["id"] for each in arm.get(f"{group}/providers/{kinds.LOCK}")["value"]} == {lock, above}
    assert arm("DELETE", lock).status_code == arm("DELETE", above).status_code == 200
    assert arm("DELETE", group).status_code == 202
    assert not fake.ids()


def test_a_patch_replaces_the_tags_and_a_merge_adds_to_them(ours, arm):
    disk = ours.network.add_disk("data", {"old": "1"})
    assert arm("PATCH", disk, {"tags": {"new": "2"}}).json()["tags"] == {"new": "2"}
    tags = f"{disk}/providers/Microsoft.Resources/tags/default"
    arm("PATCH", tags, {"operation": "Merge", "properties": {"tags": {"more": "3"}}})
    assert arm.get(disk)["tags"] == {"new": "2", "more": "3"}
    assert refusal(arm("PATCH", disk, {"tags": {"kube-teardown.dev/keep": ""}})) == (400, "InvalidTagNameCharacters")


def test_a_deletion_between_two_pages_hides_nothing(fake, ours, arm):
    disks = [ours.network.add_disk(f"disk-{n}") for n in range(5)]
    fake.page_by(2)
    link, seen = disks[0].rpartition("/")[0], []
    while link:
        page = arm.get(link)
        assert len(page["value"]) <= 2
        seen += [each["id"] for each in page["value"]]
        arm("DELETE", seen[-1])
        link = page.get("nextLink")
    assert seen == disks


def test_throttling_says_how_long_to_wait(fake, ours, arm):
    fake.faults.script("throttled")
    answer = arm("GET", ours.network.group)
    assert (answer.status_code, answer.headers["Retry-After"]) == (429, "1")


def test_a_slow_deletion_holds_its_resource_until_it_ends(fake, ours, arm):
    web = ours.add_service("shop/web")
    fake.operations.seconds = math.inf
    links = arm("DELETE", web.balancer).headers
    assert arm.get(links["Azure-AsyncOperation"]) == {"status": "InProgress"}
    assert arm("GET", links["Location"]).status_code == 202
    assert arm.get(web.balancer)["properties"]["provisioningState"] == "Deleting"
    busy = arm("PUT", web.balancer, arm.get(web.balancer))
    assert busy.status_code == 429
    assert busy.json()["error"]["details"][0]["code"] == "RetryableErrorDueToAnotherOperation"
    assert refusal(arm("DELETE", web.address)) == (400, "PublicIPAddressCannotBeDeleted")
    fake.operations.finish()
    assert arm.get(links["Azure-AsyncOperation"]) == {"status": "Succeeded"}
    assert arm("GET", links["Location"]).status_code == 200
    assert web.balancer not in fake.ids()


def test_microsofts_poller_follows_an_operation_to_either_end(fake, ours, arm):
    signed = HeadersPolicy({"Authorization": f"Bearer {arm.token}"})
    client = PipelineClient(fake.url, connection_verify=str(fake.authority), policies=[signed, RequestIdPolicy()])

    def delete(id):
        request = HttpRequest("DELETE", f"{fake.url}{id}?api-version=2024-05-01")
        first = client.send_request(request, _return_pipeline_response=True)
        LROPoller(client, first, lambda _: None, ARMPolling(0.01)).result()

    disk = ours.network.add_disk("data")
    fake.operations.fail(disk)
    with pytest.raises(HttpResponseError, match="InternalServerError"):
        delete(disk)
    assert arm.get(disk)["properties"]["provisioningState"] == "Failed"
    delete(disk)
    assert disk not in fake.ids()


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "{group}?no=version", None, 400),
        ("GET", "{group}/providers/Microsoft.Network/teapots", None, 404),
        ("GET", "{group}/providers", None, 404),
        ("GET", "/elsewhere", None, 404),
        ("POST", "{group}", None, 405),
        ("PUT", "{group}/providers/Microsoft.Network/routeTables/new", [], 400),
        ("PUT", "{group}/providers/Microsoft.Network/routeTables/new", {}, 400),
        ("PUT", "{group}/providers/Microsoft.Network/routeTables/new", {"properties": {"routes": [{}]}}, 400),
    ],
)
def test_a_malformed_request_is_refused(ours, arm, method, path, body, status):
    assert arm(method, path.format(group=ours.network.group), body).status_code == status


def test_the_controller_removes_its_own_and_nothing_else(fake, ours):
    ours.plant_decoys()
    fixed = ours.network.add_address("fixed")
    ours.network.add_subnet("inner")
    before = fake.ids()
    ours.add_machine("node-1")
    web = ours.add_service("shop/web", ports=[{"port": 80}, {"port": 53, "protocol": "UDP"}])
    sharer = ours.add_service("shop/tls", loadBalancerIP=web.ip, ports=[{"port": 443}])
    ours.add_service("shop/api", PRIVATE | {f"{PREFIX}load-balancer-internal-subnet": "inner"})
    assert ours.add_service("shop/fixed", {f"{PREFIX}pip-name": "fixed"}).address == fixed
    assert (sharer.frontend, fake.resources[web.address]["tags"]["k8s-azure-service"]) == (
        web.frontend,
        "shop/web,shop/tls",
    )
    for kind, id in ours.inventory():
        ours.delete(kind, id)
    assert fake.ids() == before


def test_a_cluster_lives_on_it_and_its_leftovers_outlive_its_controllers(sandbox):
    cluster = sandbox.cluster(cloud="azure", record="kubermatic")
    cluster.populate()
    account, node = cluster.cloud, cluster.workload.list("Node")[0]
    route = sandbox.azure.resources[f"{account.network.route_table}/routes/{node['metadata']['name']}"]["properties"]
    assert route["addressPrefix"] == node["spec"]["podCIDR"]
    assert route["nextHopIpAddress"] == node["status"]["addresses"][0]["address"]
    assert node["spec"]["providerID"].removeprefix("azure://") in sandbox.azure.ids()
    planted = account.leave_leftovers(), account.plant_decoys()
    for kind, id in account.inventory():
        account.delete(kind, id)
    assert account.inventory() == []
    assert [each.alive() for each in planted] == list(planted)
