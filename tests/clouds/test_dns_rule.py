"""The rule for DNS records, and the reading of external-dns's settings. Neither needs a server."""

import pytest

from kube_teardown.clouds.dns import external_dns
from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.marks import Marks
from kube_teardown.clouds.dns.records import RecordSet, Zone
from kube_teardown.clouds.dns.rule import Rule
from kube_teardown.clouds.dns.targets import Targets
from kube_teardown.findings import Finding
from kube_teardown.kube.deployments import Deployment

ZONE = Zone("Z1", "example.com")
OURS = Settings(provider="aws")
IMAGE = "images.invalid/external-dns/external-dns:v0.22.0"


def address(name="www", type="A", to=("gone",), set_id="", is_alias=False):
    return RecordSet(ZONE, f"{name}.example.com", type, to, set_id, is_alias)


def mark(name, owner="default", set_id="", *more):
    text = f'"heritage=external-dns,external-dns/owner={owner}"'
    return RecordSet(ZONE, f"{name}.example.com", "TXT", (text, *more), set_id)


def ruling(records, settings=OURS, names=(), **known):
    """Of the load balancers that were seen, `gone` has gone and `alive` has not."""
    targets = Targets(lambda each: each in ("gone", "alive"), lambda each: each == "alive", **known)
    return Rule(targets, names).apply(records, Marks(records, [settings]))


def deleted(*records, **given):
    return {each for change in ruling(records, **given).changes for each in change}


@pytest.mark.parametrize(
    ("record", "name", "settings", "proves"),
    [
        (address(), "a-www", {}, True),
        (address(), "www", {}, True),
        (address(type="AAAA"), "aaaa-www", {}, True),
        (address(type="CNAME"), "cname-www", {}, True),
        (address(is_alias=True), "cname-www", {}, True),
        (address(type="AAAA", is_alias=True), "cname-www", {}, True),
        (address(), "txt.a-www", {"prefix": "TXT."}, True),
        (address(), "txt-www", {"prefix": "txt-"}, True),
        (address("a.b"), "a-a-txt.b", {"suffix": "-txt"}, True),
        (address(), "a.own.www", {"prefix": "%{record_type}.own."}, True),
        (address(), "www-a", {"suffix": "-%{record_type}"}, True),
        (address("*.apps"), "a-*.apps", {}, True),
        (address("*.apps"), "a-any.apps", {"wildcard": "any"}, True),
        (address(), "a-www", {"domains": (".example.com",)}, True),
        (address(), "a-www", {"regex": "^www", "domains": ("other.org",)}, True),
        (address(), "cname-www", {}, False),
        (address(type="AAAA"), "www", {}, False),
        (address(type="AAAA"), "a-www", {}, False),
        (address("a-www"), "a-www", {}, False),
        (address(set_id="blue"), "a-www", {}, False),
        (address(), "a-www", {"prefix": "txt."}, False),
        (address(), "a-www", {"owner": "def"}, False),
        (address(), "a-www", {"domains": ("ample.com",)}, False),
        (address(), "a-www", {"domains_out": ("www.example.com.",)}, False),
        (address(), "a-www", {"regex_out": "^www"}, False),
    ],
)
def test_a_mark_counts_only_where_external_dns_would_have_put_it(record, name, settings, proves):
    records = record, mark(name)
    assert deleted(*records, settings=Settings(**settings)) == (set(records) if proves else set())


@pytest.mark.parametrize(
    ("to", "known", "action", "words", "dangles"),
    [
        (("gone", "192.0.2.1"), {}, "keep", "192.0.2.1, which this teardown is not known to delete, and at gone", True),
        (("gone",), {"kept": {"gone"}}, "keep", "which is kept", False),
        (("gone",), {"may_be_kept": True}, "keep", "not all that is kept fitted", True),
        (("alive",), {}, "keep", "not known to delete", False),
        (("alive",), {"controllers_at_work": True}, "wait", "goes only if", False),
        (("node",), {"doomed": {"node"}}, "keep", "not known to delete", False),
        (("lb",), {"doomed": {"lb"}, "is_unseen": bool}, "keep", "was not seen in the cloud", True),
        (("lb",), {"balancers": {"lb": Finding("", "", "delete", act=print)}}, "delete", "waits for", False),
        (("lb",), {"balancers": {"lb": Finding("", "", "delete", veto="protected")}}, "wait", "only if", False),
        (("ip",), {"reserved": {"ip": Finding("", "", "delete")}}, "delete", "waits for", False),
    ],
)
def test_with_our_mark_a_record_stays_until_every_target_has_gone(to, known, action, words, dangles):
    record = address(to=to)
    found = ruling([record, mark("a-www")], **known)
    verdict = found.verdicts[record]
    assert (found.changes, verdict.action, verdict.dangles) == ([], action, dangles)
    assert words in verdict.reason


def test_a_neighbours_record_is_listed_only_if_it_has_one_of_our_names():
    records = address(to=("theirs",)), mark("a-www")
    assert ruling(records).verdicts == {}
    assert [each.action for each in ruling(records, names={"www.example.com"}).verdicts.values()] == ["keep"]


def test_a_mark_that_is_not_ours_or_cannot_be_read_is_the_reason():
    sealed = RecordSet(ZONE, "a-www.example.com", "TXT", ('"c2VhbGVk"',))
    for marks, words in (
        ([sealed], "is encrypted"),
        ([mark("a-www", "other"), mark("www")], "says other, not default"),
    ):
        (verdict,) = ruling([address(), *marks], Settings(encrypts=True)).verdicts.values()
        assert (verdict.action, verdict.dangles, words in verdict.reason) == ("keep", True, True)


def test_a_mark_goes_with_its_last_record_in_one_change():
    four, six, old = address(is_alias=True), address(type="AAAA", is_alias=True), mark("www")
    (change,) = ruling([four, six, old, mark("cname-www"), mark("a-www")]).changes
    assert len(change) == 5
    assert deleted(four, address(type="AAAA", to=("theirs",)), old) == {four}
    assert deleted(four, address(type="MX"), old) == {four}
    assert deleted(four, mark("www", "default", "", '"v=spf1"')) == {four}
    assert deleted(four, address("a-www", to=("theirs",)), mark("a-www")) == {four}
    assert deleted(four, mark("a-www"), mark("www", "other")) == {four, mark("a-www")}


def test_a_mark_whose_record_is_gone_is_named_if_it_has_one_of_our_names():
    found = ruling([mark("cname-www"), mark("cname-theirs")], names={"www.example.com"})
    assert (list(found.verdicts), found.changes) == ([mark("cname-www")], [])


@pytest.mark.parametrize(
    ("settings", "takes"),
    [
        ({"domains": ("shop.example.com",), "zone_ids": ("/hostedzone/Z1",), "zone_type": "public"}, True),
        ({"domains": ("ample.com",)}, False),
        ({"zone_ids": ("Z2",)}, False),
        ({"zone_type": "private"}, False),
    ],
)
def test_filters_choose_zones(settings, takes):
    assert Settings(**settings).takes_zone(ZONE) == takes


def read(*containers, labels=None):
    metadata = {"namespace": "dns", "name": "one", "labels": labels or {}}
    given = {"metadata": metadata, "spec": {"template": {"spec": {"containers": containers}}}}
    return list(external_dns.settings_in(Deployment.model_validate(given)))


def test_settings_come_from_flags_and_variables_and_hold_no_secret():
    env = {
        "PROVIDER": "aws",
        "TXT_OWNER_ID": "overruled",
        "DOMAIN_FILTER": "a.org\nb.org",
        "TXT_ENCRYPT_AES_KEY": "key",
    }
    container = {
        "image": IMAGE,
        "args": ["--txt-owner-id", "$(CLUSTER)", "--txt-encrypt-enabled", "--aws-assume-role-external-id=secret"],
        "env": [
            {"name": "CLUSTER", "value": "ci-1"},
            *({"name": f"EXTERNAL_DNS_{k}", "value": v} for k, v in env.items()),
        ],
    }
    webhook = {"image": "images.invalid/external-dns-hetzner-webhook:v1"}
    expected = Settings(at="dns/one", provider="aws", owner="ci-1", domains=("a.org", "b.org"), encrypts=True)
    assert read(webhook, container) == [expected]
    assert read(container | {"image": "mirror.invalid/dns"}) == []
    labels = {"app.kubernetes.io/name": "external-dns"}
    assert read(webhook, container | {"image": "mirror.invalid/dns"}, labels=labels) == [expected]
    assert read({"image": IMAGE, "args": ["--provider=aws", "--dry-run"]}) == []
    (own,) = read({"image": IMAGE, "args": ["--provider=aws", "--aws-assume-role=arn", "--aws-zone-tags=a=b"]})
    assert (own.role, own.zone_tags) == ("arn", ("a=b",))


@pytest.mark.parametrize(
    "container",
    [
        {"env": [{"name": "EXTERNAL_DNS_TXT_OWNER_ID", "valueFrom": {}}]},
        {"env": [{"name": "EXTERNAL_DNS_TXT_OWNER_ID", "value": "$(CLUSTER)"}]},
        {"envFrom": [{}]},
        {"args": ["--provider=aws", "--txt-prefix=$(ELSEWHERE)"]},
        {"args": ["--provider=aws", "@flags"]},
        {"args": ["--provider=aws", "--kubeconfig=/other"]},
        {"args": ["--provider=aws", "--regex-domain-filter=("]},
        {"command": ["sh", "-c", "external-dns --txt-owner-id=ci-1"]},
    ],
)
def test_an_owner_id_that_cannot_be_read_is_never_taken_for_the_default(container):
    (settings,) = read({"image": IMAGE, "args": ["--provider=aws"]} | container)
    assert settings.unknown
