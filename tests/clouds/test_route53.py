"""Listing and deleting DNS records in the sandbox's Route 53."""

from contextlib import suppress

import pytest

from kube_teardown.clouds import aws
from kube_teardown.clouds.dns import zones
from kube_teardown.clouds.dns.external_dns import Settings
from kube_teardown.clouds.dns.sweep import Sweep
from kube_teardown.clouds.dns.targets import Targets
from kube_teardown.clouds.errors import OutageError
from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark, record

GONE, THEIRS = (f"{name}-1.eu-central-1.elb.amazonaws.com" for name in ("gone", "theirs"))
TARGETS = Targets(lambda address: address == GONE, lambda _: False)


@pytest.fixture
def zone(account):
    return HostedZone(account)


@pytest.fixture
def sweep_for(connect):
    def sweep_for(names=(), **settings):
        instance = Settings(**{"at": "dns/one", "provider": "aws"} | settings)
        return Sweep(aws.dns_of(connect()), [instance], names, RunContext())

    return sweep_for


def add_marked(zone, name, target=GONE, **routing):
    return zone.add(alias(f"{name}.{zone.name}", target, **routing), mark(f"a-{name}.{zone.name}", **routing))


def act(found):
    for finding in (each for each in found if each.act):
        with suppress(BlockedError):
            finding.act()


def count(account, ours, operation):
    return sum((call.access_key_id, call.operation) == (ours.access_key_id, operation) for call in account.calls)


def test_pages_may_end_among_weighted_records_and_one_change_takes_all(account, ours, zone, sweep_for):
    for number in range(5):
        add_marked(zone, "*.api", (GONE, THEIRS)[number % 2], SetIdentifier=f"set-{number}", Weight=number)
    theirs = {title: each for title, each in zone.records().items() if title.endswith(("1", "3"))}
    account.page_by(3)
    sweep = sweep_for()

    act(found := sweep.find(TARGETS, True))

    assert (zone.records(), count(account, ours, "ChangeResourceRecordSets")) == (theirs, 1)
    assert sweep.find(TARGETS, True) == []
    assert list(sweep.existing([each.identity for each in found]).values()) == [False] * 6


def test_a_record_that_changed_since_the_list_keeps_its_mark_and_holds_up_no_other(zone, sweep_for):
    moved, _ = add_marked(zone, "moved"), add_marked(zone, "shop")
    sweep = sweep_for()
    found = sweep.find(TARGETS, True)
    zone.add(alias("moved.example.com", THEIRS))

    act(found)

    assert (zone.records().keys(), sweep.find(TARGETS, True)) == (moved, [])


def test_polls_list_nothing_but_the_look_that_ends_the_step_does(account, ours, zone, sweep_for):
    sweep = sweep_for()
    assert [sweep.find(TARGETS, False) for _ in range(3)] == [[], [], []]
    late = add_marked(zone, "late")
    assert count(account, ours, "ListResourceRecordSets") == 1
    assert {each.name for each in sweep.find(TARGETS, True)} == late


def test_if_only_the_change_is_denied_the_records_are_named(account, zone, sweep_for):
    titles = add_marked(zone, "shop")
    account.faults.denied.add("route53:Change*")
    sweep = sweep_for()

    act(sweep.find(TARGETS, True))

    found = sweep.find(TARGETS, True)
    assert {each.name: (each.action, each.left_over) for each in found} == {
        "shop.example.com A": ("keep", True),
        "a-shop.example.com TXT": ("keep", False),
    }
    (line,) = sweep.not_checked()
    assert (zone.records().keys(), line.endswith("not allowed to route53:ChangeResourceRecordSets")) == (titles, True)


def test_a_mark_counts_only_in_the_zones_and_the_account_that_external_dns_writes_to(account, zone, sweep_for):
    other = HostedZone(account, "example.org")
    for each in (zone, other):
        add_marked(each, "shop")
    tags = [{"Key": "team", "Value": "shop"}]
    account.client("route53").change_tags_for_resource(ResourceType="hostedzone", ResourceId=zone.id, AddTags=tags)

    def outcome(**settings):
        sweep = sweep_for(**settings)
        return {each.namespace for each in sweep.find(TARGETS, True) if each.act}, len(list(sweep.not_checked()))

    assert outcome(zone_tags=("team=shop",)) == outcome(zone_ids=(zone.id,)) == ({zone.id}, 0)
    assert outcome(role=f"arn:aws:iam::{account.account_id}:role/dns") == ({zone.id, other.id}, 0)
    for elsewhere in (
        {"role": "arn:aws:iam::000000000001:role/dns"},
        {"registry": "noop"},
        {"unknown": "it is hidden"},
    ):
        assert outcome(**elsewhere) == (set(), 1)


def test_what_is_not_listed_is_said(account, zone, sweep_for, monkeypatch):
    monkeypatch.setattr(zones, "FEW", 1)
    HostedZone(account, "example.org")
    zone.add(record("away.example.com", "NS", "ns.example.net"))
    sweep = sweep_for({"here.example.com", "shop.away.example.com"}, domains=("example.com",))
    sweep.find(TARGETS, True)
    outside, delegated = sweep.not_checked()
    assert outside.startswith("DNS records in 1 of the zones")
    assert delegated.startswith("DNS records for shop.away.example.com: away.example.com is delegated")


def test_an_outage_is_waited_for_only_a_while(account, sweep_for, monkeypatch):
    monkeypatch.setattr("kube_teardown.clouds.aws.client.exchange", lambda ctx, party, send, is_write: send())
    account.faults.down = True
    sweep = sweep_for()
    with pytest.raises(OutageError):
        sweep.find(TARGETS, True)
    monkeypatch.setattr(zones, "PATIENCE_SECONDS", 0)
    assert sweep.find(TARGETS, True) == []
    assert "ServiceUnavailable" in next(sweep.not_checked())


@pytest.mark.parametrize("error", [BlockedError("AWS refused: OptInRequired"), TransientError("a proxy's own page")])
def test_a_list_that_fails_in_any_other_way_is_passed_over_too(sweep_for, monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr(zones, "PATIENCE_SECONDS", 0)
    sweep = sweep_for()
    monkeypatch.setattr(sweep.dns, "zones", fail)
    assert (sweep.find(TARGETS, True), list(sweep.not_checked())) == ([], [f"DNS records in Route 53: {error}"])
