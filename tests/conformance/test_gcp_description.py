"""The stand-in for the Compute API, and the product's requests, against Google's own description of that API."""

import copy
import math
import re
import uuid

import pytest

from kube_teardown.clouds.gcp import inventory, kinds
from kube_teardown.clouds.gcp.client import Client
from kube_teardown.clouds.gcp.credentials import Login
from kube_teardown.clouds.gcp.operations import Operations
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.gcp import GcpSandbox, links, routing
from kube_teardown.sandbox.clouds.gcp.home import REGION, ZONE, with_uid
from kube_teardown.sandbox.clouds.gcp.kinds import KINDS
from kube_teardown.sandbox.clouds.gcp.server import TOKEN_PATH
from tests.support import discovery
from tests.support.compute_client import ComputeClient

pytestmark = pytest.mark.conformance

SCOPES = {"global": "global", "regions": f"regions/{REGION}", "zones": f"zones/{ZONE}"}
MEMBERS = {"instanceGroups": "listInstances", "networkEndpointGroups": "listNetworkEndpoints"}
SERVED = {
    f"compute.{kind.resource}.{method}": (kind, method)
    for kind in (*KINDS.values(), *routing.PLACES.values())
    for method in kind.methods
}


@pytest.fixture
def fake(monkeypatch):
    with GcpSandbox() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server
    assert not server.crashes


@pytest.fixture
def cloud(fake):
    """A project with all that the stand-in controllers make."""
    fake.shared_vpc = True
    cloud = fake.cloud("a1b2")
    cloud.node_joined(cloud.create("instance", "node-1"), with_uid({"metadata": {}}))
    cloud.create("load-balancer", "shop/web")
    cloud.leave_leftovers()
    cloud.plant_decoys()
    return cloud


@pytest.fixture
def api(fake, cloud):
    with ComputeClient(fake, cloud.key) as client:
        yield client


def api_calls(fake):
    return [call for call in fake.calls if call.path != TOKEN_PATH]


def path_of(id, **values):
    """As the document spells it. Every parameter that is not given names the resource."""
    values = {"region": REGION, "zone": ZONE} | values
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], values["name"]), discovery.methods()[id]["path"])


def test_each_method_of_the_stand_in_has_googles_name_path_and_parameters():
    assert SERVED.keys() <= discovery.methods().keys()
    for id, (kind, method) in SERVED.items():
        described, path = discovery.methods()[id], discovery.document()["basePath"] + path_of(id, project="p", name="x")
        assert routing.route(described["httpMethod"], path, {}).id == id
        assert (
            routing.parameters(kind, method) <= described["parameters"].keys() | discovery.document()["parameters"]
        ), id


def test_each_method_of_the_stand_in_answers_as_described(fake, cloud, api):
    instance, disk = cloud.machines.instances()[0], cloud.create("disk", "data")
    members = {"instances": [{"instance": links.BASE + instance}]}
    bodies = dict.fromkeys(("addInstance", "removeInstance", "addInstances", "removeInstances"), members)
    bodies |= {"insert": {"name": "x"}, "attachDisk": {"source": disk, "deviceName": "data"}}
    queries = {"detachDisk": {"deviceName": "data"}, "setDiskAutoDelete": {"deviceName": "data", "autoDelete": "false"}}
    turns = {"insert": -2, "attachDisk": -1, "detachDisk": 1, "delete": 2}
    operations = {}

    for id, (kind, method) in sorted(SERVED.items(), key=lambda each: turns.get(each[1][1], 0)):
        described, scope = discovery.methods()[id], SCOPES[kind.level]
        body = bodies.get(method, {}) if "request" in described else None
        if method == "setLabels":
            found = fake.get(f"projects/{cloud.project}/{scope}/{kind.collection}/x")
            body = {"labels": {"team": "shop"}, "labelFingerprint": found["labelFingerprint"]}
        name = operations[scope] if kind.collection == "operations" else "x"
        path = path_of(id, project=cloud.project, name=name)
        answer = api.request(described["httpMethod"], path, json=body, params=queries.get(method)).raise_for_status()
        if method == "insert":
            operations[scope] = answer.json()["name"]

    assert discovery.answered(fake.calls) == SERVED.keys()
    assert discovery.departures(fake.calls) == []


def test_all_that_the_stand_in_controllers_make_is_as_described(fake, cloud, api):
    tls = manifests.ingress("shop/secure", cloud.dialect)
    tls["spec"]["tls"] = [{"secretName": "site"}]
    cloud.create("load-balancer", "shop/secure", with_uid(tls))

    for id in fake.ids():
        api.get(id).raise_for_status()
        if action := MEMBERS.get(links.parse(id).collection):
            api.post(f"{id}/{action}", json={}).raise_for_status()

    assert {links.parse(id).collection for id in fake.ids()} >= kinds.BY_COLLECTION.keys()
    assert discovery.departures(fake.calls) == []


def test_pages_gaps_and_slow_or_failed_operations_are_as_described(fake, cloud, api):
    fake.listing.page_size, fake.operations.seconds, fake.compute.refuses_late = 2, math.inf, True
    pool = next(id for id in fake.ids() if "/targetPools/" in id)

    operation = api.path_of(api.delete(pool, params={"requestId": str(uuid.uuid4())}))
    assert api.get(operation).json()["status"] == "RUNNING"
    fake.operations.finish()
    assert api.get(operation).json()["error"]["errors"][0]["code"] == "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"
    assert len(api.pages(f"projects/{cloud.network_project}/global/firewalls")) > 1
    fake.listing.unreachable.add(f"zones/{REGION}-c")
    fake.listing.answers_in_part = True
    pages = api.pages(f"projects/{cloud.project}/aggregated/disks")
    assert pages[1]["unreachables"]

    assert discovery.departures(fake.calls) == []


def test_googles_client_reads_the_stand_ins_errors(fake, cloud):
    """The document does not describe errors."""
    import httplib2
    from googleapiclient.discovery import build_from_document
    from googleapiclient.errors import HttpError

    options = {"api_endpoint": fake.endpoint}
    pool = links.parse(next(id for id in fake.ids() if "/targetPools/" in id))
    with build_from_document(discovery.document(), http=httplib2.Http(proxy_info=None), client_options=options) as api:
        request = api.targetPools().delete(project=pool.project, region=REGION, targetPool=pool.name)
        request.headers["authorization"] = f"Bearer {fake.access.token_for(cloud.key)}"
        fake.faults.script("throttled", times=2)
        with pytest.raises(HttpError) as refusal:
            request.execute(num_retries=3)

    assert [call.answer.status for call in fake.calls] == [429, 403, 400]
    assert [each["reason"] for each in refusal.value.error_details] == ["resourceInUseByAnotherResource"]


def test_the_product_lists_labels_and_deletes_each_kind_as_described(fake, cloud):
    ctx = RunContext(120)
    client = Client(Login(cloud.secret_data(), ctx), ctx)
    operations, fake.listing.page_size = Operations(client), 3
    ids = [
        fake.insert(f"projects/{cloud.project}/{SCOPES[place]}/{kind.collection}/x")
        for kind in kinds.KINDS
        for place in kind.places
    ]
    group = fake.insert(cloud.home.in_zone("instanceGroups", f"k8s-ig--{cloud.home.uid}"))

    found = inventory.with_members(client, inventory.take(client, cloud.project), [cloud.home.uid])
    for id in ids:
        if kinds.of(id).has_labels:
            operations.set_labels(id, {"kube-teardown-keep": "true"}, found[id].fingerprint)
        operations.delete(id)

    assert {*ids, group} <= found.keys()
    assert fake.ids().isdisjoint(ids)
    assert {"compute.instanceGroups.listInstances", "compute.zoneOperations.get"} < discovery.answered(api_calls(fake))
    assert any("pageToken" in call.query for call in fake.calls)
    assert discovery.departures(api_calls(fake)) == []


def test_the_product_reads_endpoints_as_described(fake, cloud):
    ctx = RunContext(120)
    client = Client(Login(cloud.secret_data(), ctx), ctx)
    instances, fake.listing.page_size = {cloud.machines.add_instance(name) for name in "ab"}, 1
    group = fake.insert(cloud.home.in_zone("networkEndpointGroups", "x"))
    fake.store.members(links.parse(group)).extend({"instance": name} for name in "ab")

    assert inventory.endpoints(client, group) == instances
    assert discovery.departures(api_calls(fake)) == []


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_the_products_table_of_kinds_names_googles_fields(kind):
    for place in kind.places:
        id = f"projects/p/{SCOPES[place]}/{kind.collection}/x"
        method, _ = discovery.method_of("GET", discovery.document()["basePath"] + id)
        assert method["response"]["$ref"] == kind.name
    assert set(kind.links) <= discovery.fields_under(kind.name)
    assert not kind.has_labels or "labelFingerprint" in discovery.document()["schemas"][kind.name]["properties"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda call: setattr(call, "method", "PUT"), "there is no method PUT"),
        (lambda call: setattr(call, "path", call.path.replace("/disks/", "/disk/")), "there is no method POST"),
        (lambda call: setattr(call, "path", call.path.replace("/data/", "/Data/")), "resource cannot be 'Data'"),
        (lambda call: setattr(call, "query", {"requestID": "1"}), "it has no parameter requestID"),
        (lambda call: setattr(call, "query", {"prettyPrint": "True"}), "prettyPrint cannot be 'True'"),
        (lambda call: setattr(call, "body", None), "request: None is not of type 'object'"),
        (lambda call: call.body.update(fingerprint="AA=="), "'fingerprint' was unexpected"),
        (lambda call: call.body["labels"].update(keep=True), "request.labels.keep: True is not of type 'string'"),
        (lambda call: call.answer.body.update(status="FINISHED"), "answer.status: 'FINISHED' is not one of"),
        (lambda call: call.answer.body.update(id="op-1"), "answer.id: 'op-1' does not match"),
        (lambda call: call.answer.body.update(kind="compute#disk"), "'compute#operation' was expected"),
        (lambda call: call.answer.body.pop("kind"), "the answer has no kind"),
        (lambda call: call.answer.body.update(error={"errors": [{"reason": "x"}]}), "answer.error.errors[0]"),
    ],
)
def test_the_check_finds_one_wrong_detail(fake, cloud, api, spoil, complaint):
    disk = cloud.create("disk", "data")
    api.post(f"{disk}/setLabels", json={"labels": {}, "labelFingerprint": fake.get(disk)["labelFingerprint"]})
    (call,) = copy.deepcopy(fake.calls)
    assert discovery.departures([call]) == []

    spoil(call)

    (line,) = discovery.departures([call])
    assert complaint in line
