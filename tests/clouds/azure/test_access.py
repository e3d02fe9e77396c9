"""Credentials, subscriptions and permissions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kube_teardown.clouds import azure as package
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.sandbox.clouds.azure.wishes import PREFIX
from tests.clouds.azure.story import INTERNAL, LINKED, RETAINED
from tests.support.seen import says

ROLE = Path(__file__).parents[3] / "deploy" / "azure-role.json"
OTHER = "00000000-0000-0000-0000-00000000000a"


def tokens(azure):
    return sum(call.path.endswith("/token") for call in azure.calls)


def test_the_secret_is_used_if_there_is_one_and_else_the_usual_chain(azure, shop):
    with_newlines = {key: f"{value}\n" for key, value in shop.account.secret_data().items()}

    for secret, principal in ((with_newlines, shop.account.principal), (None, azure.principal)):
        cloud = shop.connect(secret, subscription_id=azure.subscription_id.upper())
        assert cloud.locate(shop.evidence(network=None)) == shop.network.virtual_network.lower()
        assert azure.caller(azure.calls[-1]) is principal
        assert cloud.place() == f"the Azure subscription {azure.subscription_id}"


@pytest.mark.parametrize("key", ["tenantID", "subscriptionID", "clientID", "clientSecret"])
@pytest.mark.parametrize("value", ["", "hunter2\né"])
def test_a_bad_secret_never_falls_back_and_is_not_quoted(azure, shop, key, value):
    with pytest.raises(BlockedError, match=f"no usable {key}") as raised:
        shop.connect(shop.account.secret_data() | {key: value})

    assert ("hunter2" in str(raised.value), azure.calls) == (False, [])


@pytest.mark.parametrize("key", ["tenantID", "clientID", "clientSecret"])
def test_wrong_credentials_are_a_blocker_that_shows_no_secret(shop, caplog, capfd, key):
    secret = shop.account.secret_data() | {key: OTHER}
    caplog.set_level("DEBUG")

    with pytest.raises(BlockedError, match="credentials") as raised:
        shop.find(shop.connect(secret))

    assert secret["clientSecret"] not in f"{raised.value} {raised.value.remedy} {capfd.readouterr()}"
    assert key != "clientSecret" or OTHER not in caplog.text


def test_with_no_credentials_at_all_it_says_what_to_make_work(azure, shop, monkeypatch):
    monkeypatch.delenv("AZURE_CLIENT_SECRET")

    with pytest.raises(BlockedError, match="no usable Azure credentials"):
        shop.find(shop.connect(None, subscription_id=azure.subscription_id))
    with pytest.raises(BadInputError, match="needs a subscriptionId"):
        shop.connect(None)


def test_a_token_is_fetched_once_and_renewed_before_it_ends(azure, shop):
    shop.find(cloud := shop.connect())
    shop.find(cloud)
    assert tokens(azure) == 1

    azure.entra.token_seconds = 120
    shop.find(cloud := shop.connect())
    last = azure.calls[-1].token
    shop.find(cloud)
    assert azure.calls[-1].token != last


def test_an_entry_in_netrc_does_not_replace_the_token(azure, shop, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password hunter2\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    shop.find()

    assert azure.caller(azure.calls[-1]) is shop.account.principal


def test_a_certificate_that_is_not_trusted_is_named(shop, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)

    with pytest.raises(BlockedError, match="certificate is not trusted"):
        shop.find()


@pytest.mark.parametrize("name", ["AZURE_RESOURCE_MANAGER_URL", "AZURE_AUTHORITY_HOST"])
def test_an_endpoint_without_tls_is_bad_input(azure, shop, monkeypatch, name):
    monkeypatch.setenv(name, azure.url.replace("https", "http"))

    with pytest.raises(BadInputError, match=f"{name} must be"):
        shop.connect()


def test_the_wrong_subscription_is_refused(azure, shop):
    keys = shop.account.secret_data()

    with pytest.raises(RefusedError, match=f"credentials are for the subscription {azure.subscription_id}"):
        shop.connect(subscription_id=OTHER)
    with pytest.raises(RefusedError, match=f"machines.* are not in the Azure subscription {OTHER}"):
        shop.find(shop.connect(keys | {"subscriptionID": OTHER}))
    with pytest.raises(RefusedError, match="SubscriptionNotFound"):
        shop.find(shop.connect(keys | {"subscriptionID": OTHER}), nodes=set())
    shop.account.principal.subscriptions.add(OTHER)
    with pytest.raises(RefusedError, match="There is no resource group kubernetes-shop"):
        shop.find(shop.connect(keys | {"subscriptionID": OTHER}), nodes=set(), marks=set(), network=None)


def test_a_mistyped_group_and_ready_nodes_that_are_not_there_are_refused(shop):
    with pytest.raises(RefusedError, match="There is no resource group shpo"):
        shop.find(shop.connect(resource_group="shpo"))
    shop.end_nodes()
    with pytest.raises(RefusedError, match="Ready Nodes"):
        shop.find(running=shop.noted["nodes"])


def test_ready_nodes_of_another_cloud_are_refused(shop):
    on_aws = {"aws:///eu-central-1a/i-0123"}

    with pytest.raises(RefusedError, match="are not on Azure"):
        shop.find(running=on_aws, nodes=on_aws, marks=set())


def test_a_group_that_the_nodes_were_in_may_have_been_deleted(shop):
    shop.resources.delete(shop.network.group)

    assert shop.find(network=None) == {}


def test_with_no_node_to_show_the_place_it_says_so(shop):
    shop.find(cloud := shop.connect())
    assert cloud.doubt() is None

    shop.find(cloud, nodes=set(), marks=set())
    assert "no Node shows" in cloud.doubt()


@pytest.mark.parametrize(
    "action", ["Microsoft.Network/publicIPAddresses/read", "Microsoft.Network/loadBalancers/delete"]
)
def test_a_denial_is_a_blocker_that_names_the_action(shop, action):
    shop.service("shop/web")
    shop.account.principal.deny(action)

    with pytest.raises(DeniedError) as raised:
        shop.clean()

    assert action in raised.value.remedy


def test_a_group_that_only_a_service_names_and_that_may_not_be_read_is_not_checked(azure, shop):
    shop.account.principal.deny("*", azure.add_group("Addresses"))
    shop.service("shop/web", {f"{PREFIX}load-balancer-resource-group": "Addresses"})

    shop.clean(cloud := shop.connect())

    assert says(cloud.not_permitted(), "resource group addresses", "not allowed")


def busy(shop):
    """Needs every kind of call."""
    neighbour = shop.neighbour()
    for story in (shop, neighbour):
        story.service("shop/web")
    shop.account.in_scale_set = True
    shop.node()
    made = [shop.service("shop/api", LINKED), shop.service("shop/mail", port=25)]
    shop.disk(*RETAINED)
    doomed = {shop.disk("doomed_disks"), shop.machine.route, *(id for each in made for id in each.parts)}
    shop.end_nodes()
    return neighbour, doomed


def test_the_role_allows_every_call_and_has_nothing_that_no_call_needs(azure, shop):
    role, cloud = json.loads(ROLE.read_text())["Actions"], shop.connect()
    shop.account.principal.allowed = role
    neighbour, doomed = busy(shop)
    shop.clean(cloud)
    for story in (shop, neighbour):
        story.service("shop/inner", INTERNAL)

    shop.clean(cloud)

    assert (doomed & azure.ids(), cloud.not_permitted()) == (set(), [])
    assert all(call.answer.status < 300 for call in azure.calls)
    unused = set(role) - {call.action for call in azure.calls}
    assert [action for action in unused if not action.endswith("/action") and "/locations/" not in action] == []


def test_a_look_only_reads_and_only_inside_resource_groups(azure, shop):
    shop.account.principal.allowed = [
        each for each in json.loads(ROLE.read_text())["Actions"] if each.endswith("/read")
    ]
    busy(shop)

    assert shop.find().having("act")

    calls = [call for call in azure.calls if call.path.startswith("/subscriptions")]
    assert {(call.method, call.path.split("/")[3], call.answer.status) for call in calls} == {
        ("GET", "resourceGroups", 200)
    }


def test_without_the_extra_the_message_says_what_to_install(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity", None)

    with pytest.raises(BadInputError, match=r"pip install 'kube-teardown\[azure\]'"):
        shop.connect()


def test_importing_the_package_loads_nothing_else_of_azure():
    code = f"import sys, {package.__name__}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert [name for name in loaded if name.startswith((f"{package.__name__}.", "azure", "msal", "requests"))] == []
