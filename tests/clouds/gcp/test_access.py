"""Credentials, projects, Shared VPC and permissions."""

import json
import subprocess
import sys

import pytest
import requests
import yaml

from kube_teardown.clouds import gcp
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.gcp import kinds
from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from tests.clouds.gcp.story import INTERNAL, ROLE, Story, left_over, name_of


@pytest.fixture
def ambient(shop, monkeypatch):
    """Default credentials that would work."""
    for name, value in shop.account.credentials_env().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def tenant(google):
    """A cluster in a Shared VPC."""
    google.shared_vpc = True
    return Story(google.cloud("shop"))


def test_a_key_works_plain_or_in_base64_and_the_default_credentials_with_no_secret(shop, ambient):
    for secret in (shop.account.secret_data(), {"serviceAccount": f"\ufeff{shop.account.key.text}\r\n"}, None):
        cloud = shop.connect(secret)

        assert cloud.locate(shop.evidence(network=None)) == shop.home.network
        assert cloud.identity() == shop.account.key.email
        assert cloud.place() == f"the Google Cloud project {shop.home.project}"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda key: "",
        lambda key: "hunter2 é",
        lambda key: "WyJodW50ZXIyIl0=",
        lambda key: json.dumps(key)[:-9],
        lambda key: json.dumps(key | {"private_key": "hunter2"}),
        lambda key: json.dumps(key | {"private_key": 7}),
        lambda key: json.dumps(key | {"type": "external_account"}),
    ],
)
def test_a_bad_secret_never_falls_back_and_is_not_quoted(google, shop, ambient, spoil):
    with pytest.raises(BlockedError, match="no usable serviceAccount") as raised:
        shop.connect({"serviceAccount": spoil(json.loads(shop.account.key.text))})

    assert "hunter2" not in str(raised.value)
    assert (raised.value.__context__, google.calls) == (None, [])


def test_default_credentials_that_cannot_be_read_are_a_blocker(shop, monkeypatch, tmp_path):
    (tmp_path / "key.json").write_text("hunter2")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))

    with pytest.raises(BlockedError, match=r"^There are no usable Google Cloud credentials \(\w+\)\.$"):
        shop.find(shop.connect(None))


def test_a_token_is_fetched_once_renewed_when_rejected_and_a_revoked_key_is_a_blocker(google, shop):
    cloud = shop.connect()
    shop.find(cloud)
    google.access.expire_tokens()

    assert shop.instance in shop.find(cloud)
    assert sum(call.path == "/token" for call in google.calls) == 2

    shop.account.key.revoked = True
    with pytest.raises(BlockedError, match="rejected the credentials"):
        shop.find(cloud)


def test_no_host_is_asked_but_the_token_endpoint_and_the_api(google, shop, monkeypatch):
    asked, send = [], requests.Session.send

    def on_loopback_only(session, request, **options):
        asked.append(request.url)
        assert request.url.startswith(google.url)
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", on_loopback_only)
    shop.service("shop/web")

    shop.clean()

    assert len(asked) == len(google.calls) > 0


def test_an_entry_in_netrc_does_not_replace_the_token(shop, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password hunter2\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    assert shop.instance in shop.find()


def test_another_projects_credentials_are_refused_unless_the_record_names_the_project(google, shop):
    secret = {"serviceAccount": google.issue_key(other := google.add_project(), shop.home.project).text}

    with pytest.raises(RefusedError, match=f"credentials are for the project {other}, but the cluster's Nodes"):
        shop.find(shop.connect(secret))
    with pytest.raises(RefusedError, match=f"record names the project {other}"):
        shop.find(shop.connect(secret, project=other))
    assert shop.instance in shop.find(shop.connect(secret, project=shop.home.project))


@pytest.mark.parametrize("project", [None, "", ["shop"], "../hunter2"])
def test_a_key_without_a_usable_project_leaves_it_to_the_nodes(shop, project):
    secret = {"serviceAccount": json.dumps(json.loads(shop.account.key.text) | {"project_id": project})}

    assert shop.instance in shop.find(shop.connect(secret))
    with pytest.raises(RefusedError, match="credentials name no project"):
        shop.find(shop.connect(secret), nodes=frozenset())


def test_ready_nodes_that_are_not_there_are_refused(google, shop):
    shop.end_nodes()
    on_aws = frozenset({"aws:///eu-central-1a/i-0123"})

    with pytest.raises(RefusedError, match=r"Ready Nodes.* are not in the Google Cloud project"):
        shop.find(running=shop.noted["nodes"])
    with pytest.raises(RefusedError, match="are not on Google Cloud"):
        shop.find(running=on_aws, nodes=on_aws, machines=on_aws)


def test_with_nothing_to_show_the_project_or_the_network_it_says_so(shop):
    cloud = shop.connect()
    shop.find(cloud)
    assert cloud.doubt() is None

    shop.end_nodes()
    shop.find(cloud := shop.connect(), network=None)
    assert "networkProject" in cloud.doubt()

    shop.find(cloud, network=None, nodes=frozenset(), machines=frozenset())
    assert "check the project" in cloud.doubt()


@pytest.mark.parametrize("found_by", ["instances", "spec"])
def test_firewalls_and_routes_go_from_the_host_project(google, tenant, found_by):
    made = {*tenant.parts(tenant.service("shop/web")), *tenant.account.machines.routes.values()}
    network = tenant.connect().locate(tenant.evidence(network=None)) if found_by == "instances" else None
    tenant.end_nodes()
    settings = {} if network else {"network_project": tenant.home.network_project}

    tenant.clean(tenant.connect(**settings), network=network)

    assert sum(id.startswith(f"projects/{tenant.home.network_project}/") for id in made) == 3
    assert not made & google.ids()


def test_what_the_host_project_denies_is_named(google, tenant):
    rule, host, cloud = tenant.service("shop/web"), tenant.home.network_project, tenant.connect()
    tenant.end_nodes()
    tenant.account.key.deny("compute.routes.list", "compute.firewalls.delete", project=host)

    found = tenant.clean(cloud)

    assert left_over(found) == {id for id in tenant.parts(rule) if "/firewalls/" in id} == set(found)
    assert cloud.existing(tenant.parts(rule)) == set(found)
    unlisted, undeleted = cloud.not_permitted()
    assert f"{host}: not allowed to compute.routes.list" in unlisted
    assert f"{host}: Firewall" in undeleted
    for id, each in found.items():
        assert each.reason.endswith(f"gcloud compute firewall-rules delete {name_of(id)} --project={host}")


@pytest.mark.parametrize("permission", ["compute.urlMaps.list", "compute.forwardingRules.delete"])
def test_a_denial_in_the_clusters_project_is_a_blocker_that_names_the_permission(shop, permission):
    shop.service("shop/web")
    shop.account.key.deny(permission)

    with pytest.raises(DeniedError) as raised:
        shop.clean()

    assert permission in raised.value.remedy


def test_the_role_allows_every_call_and_nothing_that_no_call_needs(google, shop):
    role = set(yaml.safe_load(ROLE.read_text())["includedPermissions"])
    shop.account.key.allowed = list(role)
    for fate in ("doomed", "kept"):
        shop.ingress(f"{fate}/site", fate=fate, tls=[{"secretName": "site"}])
        name = shop.service(f"{fate}/api", INTERNAL, fate=fate).rpartition("/")[2]
        google.insert(shop.home.in_region("addresses", name))
        shop.disk(f"{fate}_disks")
    shop.neighbour()
    shop.connect().locate(shop.evidence(nodes_were_just_read=True))
    shop.end_nodes()
    shop.clean()
    shop.noted["kept_load_balancers"].clear()
    shop.service("shop/web")
    for id in google.ids():
        if "labels" in google.get(id):
            google.set_labels(id, {})
    about = {"check": "healthChecks", "map": "urlMaps", "tp": "targetHttpProxies", "ts": "targetHttpsProxies"}
    hashed = next(id for id in google.ids() if "/k8s2-fr-" in id).split("-")[-4]
    for word, collection in (about | {"cr": "sslCertificates"}).items():
        google.insert(shop.home.in_region(collection, f"k8s2-{hashed}-{word}"))
    shop.clean()

    made = {call.action for call in google.calls} - {""}
    regional_lists = {kind.permission("regions/any", "list") for kind in kinds.KINDS if kind.prefixed == "regions"}
    assert all(call.answer.status == 200 for call in google.calls)
    assert made <= role
    asked_for_as_well = {"compute.networks.updatePolicy", "compute.addresses.deleteInternal"}
    assert role - made == asked_for_as_well | regional_lists


def test_a_bad_endpoint_is_bad_input(shop, monkeypatch):
    monkeypatch.setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", "hunter2@127.0.0.1")

    with pytest.raises(BadInputError, match=r"^CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE must be a URL such as \S+$"):
        shop.connect()


def test_without_the_extra_the_message_says_what_to_install(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.api_core", None)

    with pytest.raises(BadInputError, match=r"pip install 'kube-teardown\[gcp\]'"):
        shop.connect()


def test_importing_the_package_loads_next_to_nothing():
    code = f"import sys, {gcp.__name__}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert [name for name in loaded if name.startswith((f"{gcp.__name__}.", "google.", "requests"))] == [
        f"{gcp.__name__}.controllers"
    ]
