"""Kubernetes' own Azure provider makes the load balancers, addresses, security rules and routes.

The stand-in's state is the judge. Every cluster has the default name, so clusters in one group share load balancers.
"""

import re
from collections import Counter

import pytest

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX, wish_of
from kube_teardown.sandbox.controllers.azure_provider import AzureProvider
from kube_teardown.sandbox.dialect import SERVICE_FINALIZER
from kube_teardown.sandbox.objects import key_of
from kube_teardown.sandbox.standins.load_balancer import address_of
from tests.support import azure_sdk
from tests.support.arm import without_etags
from tests.support.seen import disk_of

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.usefixtures("azure_controllers_program"),
    pytest.mark.without_prefect,
    pytest.mark.timeout(600),
]

INTERNAL = {f"{PREFIX}load-balancer-internal": "true"}
SHARED_RULE = {f"{PREFIX}shared-securityrule": "true"}
FORCE = f"--remove-finalizer={SERVICE_FINALIZER}"


def pair(sandbox):
    ours = sandbox.cluster("ci-1", cloud="azure", latency=0)
    return ours, sandbox.cluster("ci-2", cloud="azure", latency=0, beside=ours, plane="neighbour")


def start(cluster, pod_network="10.244"):
    provider = AzureProvider(cluster, pod_network)
    cluster.add_machines(2)
    return provider


def prepare(account, name="fixed"):
    """Makes what the user brings: a second subnet and an address. Returns the latter's IP."""
    account.network.add_subnet("inner")
    return account.network.ip_of(account.network.add_address(name, {"team": "shop"}))


def add_services(provider, namespace, users_ip):
    """The provider would take a public address from another cluster's Service of the same name, so those differ."""
    mail, office = {"ports": [{"port": 25}]}, {"loadBalancerSourceRanges": ["192.0.2.0/24"]}
    provider.add_service(f"{namespace}/web", ports=[{"name": "a", "port": 80}, {"name": "b", "port": 443}])
    provider.add_service(f"{namespace}/dns", ports=[{"port": 53, "protocol": "UDP"}])
    provider.add_service(f"{namespace}/office", **office)
    provider.add_service(f"{namespace}/mail", SHARED_RULE, **mail)
    provider.add_service("shop/fixed", loadBalancerIP=users_ip, externalTrafficPolicy="Local")
    provider.add_service("shop/api", INTERNAL)
    provider.add_service("shop/relay", INTERNAL | SHARED_RULE, **mail, **office)
    provider.add_service("shop/queue", INTERNAL | {f"{PREFIX}load-balancer-internal-subnet": "inner"})
    provider.wait_for_addresses()
    web = ip_of(provider.plane.get("Service", f"{namespace}/web"))
    provider.add_service(f"{namespace}/admin", loadBalancerIP=web, ports=[{"port": 8443}])


def ip_of(service):
    return address_of(service)[0]["ip"]


def in_azure(sandbox):
    return {each["id"]: without_etags(each) for each in sandbox.azure.resources.find()}


def populate(cluster):
    """Returns the provider, and all that a teardown should leave in Azure: what was there, and one tagged disk."""
    users_ip = prepare(cluster.cloud)
    stays, provider = in_azure(cluster.sandbox), start(cluster)
    add_services(provider, "shop", users_ip)
    cluster.add_claim("shop/uploads")
    cluster.add_claim("shop/ledger", retain=True)
    provider.settle()
    disk = in_azure(cluster.sandbox)[disk_of(cluster, "shop/ledger")]
    disk["tags"]["kube-teardown-keep"] = "retain"
    return provider, stays | {disk["id"]: disk}


def refusals(sandbox, principal):
    calls = (call for call in sandbox.azure.writes(principal) if call.answer.status >= 400)
    return [(call.method, call.path, call.answer.body["error"]["code"]) for call in calls]


def assert_is_done(result, cluster, stays):
    fake, product = cluster.sandbox.azure, cluster.cloud.principal
    assert (result.exit_code, result.step("cloud")["state"]) == (0, "done")
    assert in_azure(cluster.sandbox) == stays
    assert azure_sdk.faults_in([call for call in fake.calls if fake.caller(call) is product]) == []


def test_with_the_provider_stopped_the_cloud_step_removes_its_work_and_spares_a_namesakes(sandbox, teardown):
    ours, theirs = pair(sandbox)
    their_provider = start(theirs, "10.245")
    add_services(their_provider, "blog", prepare(theirs.cloud, "theirs"))
    theirs.add_claim("shop/uploads")
    their_provider.settle()
    their_provider.stop()  # Or it could repair what the teardown breaks.
    before = sandbox.azure.ids()
    provider, stays = populate(ours)
    made = Counter(ids.name_of(ids.type_of(id)) for id in sandbox.azure.ids() - before - stays.keys())
    assert [made[each] for each in (kinds.FRONTENDS, kinds.RULES, kinds.PROBES)] == [8, 10, 9]
    assert [made[each] for each in ("loadBalancers", "publicIPAddresses", "securityRules", "routes")] == [0, 4, 6, 2]
    for source in ("Internet", "192.0.2.0_24"):
        shared = sandbox.azure.resources[f"{ours.cloud.network.security_group}/securityRules/shared-TCP-25-{source}"]
        assert len(shared["properties"]["destinationAddressPrefixes"]) == 2
    provider.stop()
    provider.remove_finalizers()
    sandbox.azure.page_by(3)
    sandbox.azure.operations.seconds = 0.2

    result = teardown("delete", ours.target, "--yes", "--timeout", "3m", "--confirm-timeout", "1s")

    assert_is_done(result, ours, stays)
    assert refusals(sandbox, ours.cloud.principal) == []


def test_a_cluster_that_is_alone_in_its_group_loses_its_load_balancers_whole(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", cloud="azure", latency=0)
    provider, stays = populate(cluster)
    assert len(sandbox.azure.resources.find(kinds.BALANCER)) == 2
    provider.stop()

    result = teardown("delete", cluster.target, "--yes", "--timeout", "3m", FORCE)

    assert_is_done(result, cluster, stays)
    assert refusals(sandbox, cluster.cloud.principal) == []


def test_a_living_provider_removes_its_own_load_balancers(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", cloud="azure", latency=0)
    _, stays = populate(cluster)

    result = teardown("delete", cluster.target, "--yes", "--timeout", "3m")

    assert_is_done(result, cluster, stays)
    assert not [call for call in sandbox.azure.writes(cluster.cloud.principal) if "loadbalancers" in call.path.lower()]


def test_a_namesakes_address_outlives_our_providers_attempt_to_delete_it(sandbox, teardown):
    """The provider knows an address by its tags, which name only the Service and the cluster `kubernetes`."""
    ours, theirs = pair(sandbox)
    provider, their_provider = start(ours), start(theirs, "10.245")
    provider.add_service("shop/web", INTERNAL)
    provider.wait_for_addresses()
    their_provider.add_service("shop/web")
    their_provider.wait_for_addresses()
    their_provider.stop()
    (address,) = sandbox.azure.resources.find(kinds.ADDRESS)

    result = teardown("delete", ours.target, "--yes", "--timeout", "3m")

    assert result.exit_code == 0
    attempts = {(ids.name_of(path), code) for _, path, code in refusals(sandbox, provider.principal)}
    assert (address["name"], "PublicIPAddressCannotBeDeleted") in attempts
    assert sandbox.azure.resources.find(kinds.ADDRESS) == [address]


def test_where_a_namesakes_provider_has_taken_our_frontend_the_rest_of_ours_goes(sandbox, teardown):
    ours, theirs = pair(sandbox)
    provider, their_provider = start(ours), start(theirs, "10.245")
    name = wish_of(provider.add_service("shop/web")).name
    provider.wait_for_addresses()
    provider.stop()
    their_name = wish_of(their_provider.add_service("shop/web")).name
    their_provider.wait_for_addresses()
    their_provider.stop()

    def named(name):
        return sorted(ids.name_of(ids.type_of(id)) for id in sandbox.azure.ids() if name in id)

    assert named(name) == [kinds.PROBES, "securityRules"]

    result = teardown("delete", ours.target, "--yes", "--timeout", "3m", FORCE)

    assert (result.exit_code, named(name)) == (0, [])
    assert named(their_name) == [kinds.FRONTENDS, kinds.RULES, kinds.PROBES, "publicIPAddresses", "securityRules"]


def test_the_stand_in_controller_makes_what_the_provider_makes(sandbox):
    real, twin = sandbox.cluster("ci-1", cloud="azure", latency=0), sandbox.azure.cloud("twin")
    provider, users_ip = start(real), prepare(real.cloud)
    add_services(provider, "shop", users_ip)
    provider.settle()

    twin.in_tree, twins_ips = True, {users_ip: prepare(twin)}
    for node in real.workload.list("Node"):
        twin.add_machine(key_of(node))
    services = filter(address_of, real.workload.list("Service"))
    for service in sorted(services, key=lambda each: "loadBalancerIP" in each["spec"]):
        if wanted := service["spec"].get("loadBalancerIP"):
            service["spec"]["loadBalancerIP"] = twins_ips[wanted]
        twins_ips[ip_of(service)] = twin.address(twin.create("load-balancer", key_of(service), service))

    assert outline(twin) == outline(real.cloud)


def outline(account):
    """The ids, the tags and the names of the fields. Addresses and pod ranges are given out in no fixed order."""
    found = account.sandbox.resources.find(scope=f"{account.network.group}/providers/Microsoft.Network")
    return {
        re.sub(rf"{account.resource_group}|(?<=____)\d+", "", each["id"]): (each.get("tags"), set(each["properties"]))
        for whole in found
        for each in (whole, *kinds.parts_of(whole))
    }
