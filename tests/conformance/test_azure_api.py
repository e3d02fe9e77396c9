"""The stand-in for Azure, and what the product asks of it, agree with Microsoft's SDK."""

import ast
import copy
import importlib
from pathlib import Path

import pytest
from azure.core.exceptions import HttpResponseError
from azure.identity import ClientSecretCredential

from kube_teardown.clouds import azure as product
from kube_teardown.clouds.azure import kinds as asked
from kube_teardown.sandbox.clouds.azure import AzureSandbox, ids, kinds
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX
from kube_teardown.sandbox.standins import csi
from tests.support import azure_sdk
from tests.support.arm import Arm, without_etags

pytestmark = [pytest.mark.conformance, pytest.mark.without_prefect]

PRIVATE = {f"{PREFIX}load-balancer-internal": "true", f"{PREFIX}pls-create": "true"}
IN_OTHER_SDKS = (kinds.IDENTITY, kinds.STORAGE_ACCOUNT)
"""The product never asks for these."""


def version_of(id):
    """The one in which the product asks, or would ask, for this."""
    type = ids.type_of(id)
    near = (each for each in (asked.LOCK, asked.TAGS, asked.DISK, asked.SNAPSHOT) if each.type == type)
    by_provider = {"Microsoft.Network": asked.BALANCER, "Microsoft.Compute": asked.MACHINE}
    return next(near, by_provider.get(type.partition("/")[0], asked.GROUP)).version


def link(id):
    return f"{id}?api-version={version_of(id)}"


@pytest.fixture
def fake():
    with AzureSandbox() as server:
        yield server
        assert not server.crashes


@pytest.fixture
def arm(fake):
    client = Arm(fake)
    yield client
    client.http.close()


@pytest.fixture
def ours(fake):
    """Has every kind of resource that the stand-in makes, in use wherever that shows in its body."""
    account = fake.cloud("a1b2")
    network, machine = account.network, account.add_machine("node-1")
    account.in_scale_set = True
    account.add_machine("node-2")
    account.add_service("shop/web", ports=[{"port": 80}, {"port": 53, "protocol": "UDP"}])
    denying = {f"{PREFIX}deny-all-except-load-balancer-source-ranges": "true"}
    account.add_service("shop/office", denying, loadBalancerSourceRanges=["192.0.2.0/24", "198.51.100.0/24"])
    network.add_private_endpoint("customer", account.add_service("shop/api", PRIVATE).private_link)
    account.create("load-balancer", "shop/storefront", {"kind": "Ingress"})
    network.attach(account.create("disk", "pvc-1"), machine)
    fake.add_lock(network.add_disk("ledger"))
    account.leave_leftovers()
    account.plant_decoys()
    made = {each["type"] for each in fake.resources.find()}
    assert made == {each.type for each in kinds.KINDS.values()} - set(IN_OTHER_SDKS)
    return account


def writable(fake):
    return [each for each in fake.resources.find() if each["type"] != kinds.LOCK]


def test_the_stand_in_answers_as_the_sdk_says(fake, ours, arm):
    fake.page_by(2)
    for each in fake.resources.find():
        id, page = each["id"], arm.get(link(each["id"].rpartition("/")[0]))
        while "nextLink" in page:
            page = arm.get(page["nextLink"])
        arm("PUT", link(id), arm.get(link(id))).raise_for_status()
        for part in kinds.holder_of(id)[0].single_parts:
            for item in arm.get(link(f"{id}/{part}"))["value"]:
                arm("PUT", link(item["id"]), arm.get(link(item["id"]))).raise_for_status()
    tags = f"{ours.network.security_group}/providers/{asked.TAGS.type}/default"
    arm("PATCH", link(tags), {"operation": "Merge", "properties": {"tags": {"team": "shop"}}}).raise_for_status()
    arm("PATCH", link(ours.network.route_table), {"tags": {"team": "shop"}}).raise_for_status()
    arm.get(link(f"{ours.network.group}/resources"))
    fake.faults.script("throttled")
    for each in fake.resources.find():
        arm("DELETE", link(each["id"]))

    assert {call.answer.status for call in fake.calls} >= {200, 202, 400, 409, 429}
    assert azure_sdk.faults_in(fake.calls) == []


def test_the_stand_in_ignores_what_is_written_into_a_read_only_field(fake, ours, arm):
    forged = set()
    for each in writable(fake):
        operation = azure_sdk.operation_for("PUT", each["id"], version_of(each["id"]))
        body = arm.get(link(each["id"]))
        forged |= _forge(operation.models, operation.takes, body)
        arm("PUT", link(each["id"]), body).raise_for_status()

    assert forged >= {"etag", "managedBy", "properties.ipConfiguration", "properties.backendIPConfigurations"}
    assert [each["id"] for each in fake.resources.find() if "forged" in str(each)] == []


def _forge(models, type, value):
    """Overwrites the read-only fields of a resource and of its parts. Returns their names."""
    fields, names = azure_sdk.fields_of(models, type), set()
    parts = kinds.holder_of(value["id"])[0].parts
    for key, each in dict(azure_sdk.flattened(value, fields)).items():
        holder, _, name = key.rpartition(".")
        if fields[key].rules.get("readonly") and not (key == "name" and kinds.holder_of(value["id"])[2]):
            names.add(key)
            lie = {"str": "forged", "iso-8601": "forged"}.get(fields[key].type, {"id": "forged"})
            (value[holder] if holder else value)[name] = [lie] if isinstance(each, list) else lie
        elif name in parts and not kinds.holder_of(value["id"])[2]:
            names.update(*(_forge(models, fields[key].type[1:-1], part) for part in each))
    return names


def test_the_stand_in_needs_no_read_only_field(fake, ours, arm):
    before = without_etags(fake.resources.find())
    for each in writable(fake):
        operation = azure_sdk.operation_for("PUT", each["id"], version_of(each["id"]))
        body = getattr(operation.models, operation.takes).deserialize(each).serialize()
        arm("PUT", link(each["id"]), body).raise_for_status()

    assert without_etags(fake.resources.find()) == before


def test_the_sdks_own_client_pages_waits_retries_and_is_refused(fake, ours):
    who, trust = fake.principal, {"connection_verify": str(fake.authority)}
    settings = {"authority": fake.url, "disable_instance_discovery": True, **trust}
    client_type = importlib.import_module("azure.mgmt.network").NetworkManagementClient
    with (
        ClientSecretCredential(who.tenant_id, who.client_id, who.secret, **settings) as credential,
        client_type(credential, fake.subscription_id, fake.url, polling_interval=0.05, **trust) as client,
    ):
        group, addresses = ours.resource_group, client.public_ip_addresses
        fake.page_by(2)
        fake.operations.seconds = 0.2
        fake.faults.script("throttled", "GET", "publicIPAddresses")
        listed = list(addresses.list(group))
        assert [each.id for each in listed] == [each["id"] for each in fake.resources.find(kinds.ADDRESS)]
        used, (free, locked, *_) = (
            next(e for e in listed if e.ip_configuration),
            [e for e in listed if not e.ip_configuration],
        )
        fake.add_lock(locked.id)
        for address, code in ((used, "PublicIPAddressCannotBeDeleted"), (locked, "ScopeLocked")):
            with pytest.raises(HttpResponseError, match=code):
                addresses.begin_delete(group, address.name)
        addresses.begin_create_or_update(group, free.name, free, headers={"If-Match": free.etag}).result()
        with pytest.raises(HttpResponseError, match="PreconditionFailed"):
            addresses.begin_create_or_update(group, free.name, free, headers={"If-Match": free.etag})
        addresses.begin_delete(group, free.name).result()

    assert free.id not in fake.ids()
    assert azure_sdk.faults_in(fake.calls) == []


def test_the_product_asks_as_the_sdk_says(sandbox, teardown):
    cluster = sandbox.cluster("ci-1", cloud="azure", latency=0)
    account, fake = cluster.cloud, sandbox.azure
    cluster.add_machines(1)
    account.in_scale_set = True
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/uploads", pod=False)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    cluster.pause(csi.Csi.name)
    account.leave_leftovers()
    account.abandoned.update(id for kind, id in account.inventory() if kind == "load-balancer")
    account.add_service("blog/web")
    fake.page_by(2)
    fake.operations.seconds = 0.1
    force = (f"--remove-finalizer={each}" for each in (csi.FINALIZER, "kubernetes.io/pv-protection"))

    assert teardown("delete", cluster.target, "--yes", "--timeout", "2m", *force).exit_code == 0

    done = {(call.method, ids.name_of(ids.type_of(call.path))) for call in fake.calls if call.action}
    deleted = ("loadBalancers", "publicIPAddresses", "privateLinkServices", "securityRules", "routes", "disks")
    assert done >= {("PUT", "loadBalancers"), ("PUT", "securityRules"), ("PATCH", "tags")}
    assert done >= {("DELETE", each) for each in deleted} | {("GET", asked.field(each)) for each in asked.LISTED}
    assert azure_sdk.faults_in(fake.calls) == []


def test_every_field_that_the_product_reads_is_in_the_sdk():
    """The stand-in never shows some of them, so no other test would see one that is misspelt."""
    known = {"properties"}
    for kind in (*asked.LISTED, asked.INSTANCE, asked.LOCK):
        provider, *types = kind.type.split("/")
        path = f"/subscriptions/s/resourceGroups/g/providers/{provider}/{'/name/'.join(types)}"
        operation = azure_sdk.operation_for("GET", path, kind.version)
        known |= azure_sdk.names_under(operation.models, operation.gives)
    read = {asked.field(each) for each in (*asked.OTHER_RULES, asked.POOL, *sum(asked.PARTS.values(), ()))}
    for file in Path(product.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("text", "texts", "values"):
                read.update(each.value for each in node.args if isinstance(each, ast.Constant))

    assert {"natGateway", "loadBalancerBackendAddresses", "inboundNatPools"} <= read <= known


def _rule(body):
    return body["properties"][kinds.RULES][0]["properties"]


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda call: call.query.update({"api-version": "2024-07-01"}), "version 2024-07-01 has no such operation"),
        (lambda call: setattr(call, "path", f"{call.path}/probes/one"), "has no such operation"),
        (lambda call: call.query.update(force="true"), "unknown parameter force"),
        (lambda call: setattr(call.answer, "status", 202), "status 202 is none of (200, 201)"),
        (lambda call: call.body["properties"].update(frontends=[]), "request.properties.frontends is unknown"),
        (lambda call: _rule(call.body).update(protocol="TCP"), "protocol is 'TCP', and none of"),
        (lambda call: _rule(call.answer.body).update(backendPort="80"), "backendPort is not of type int"),
        (lambda call: _rule(call.answer.body).update(probe=[]), "probe is not of type SubResource"),
    ],
)
def test_the_check_finds_a_fault(fake, arm, spoil, fault):
    balancer = fake.cloud("a1b2").add_service("shop/web").balancer
    arm("PUT", link(balancer), arm.get(link(balancer)))
    assert azure_sdk.faults_in(fake.calls) == []

    spoil(call := copy.deepcopy(fake.calls[-1]))

    (found,) = azure_sdk.faults_in([call])
    assert fault in found


def test_the_check_finds_a_missing_field(fake, arm):
    disk = fake.cloud("a1b2").network.add_disk("data")
    arm("PUT", link(disk), {"properties": {"creationData": {"createOption": "Empty"}}})

    assert azure_sdk.faults_in(fake.calls) == [f"PUT {disk}: request.location is missing"]
