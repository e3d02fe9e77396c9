"""external-dns, on its stand-in and on the real program, with the sandbox's Route 53."""

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark, record
from kube_teardown.sandbox.controllers import external_dns
from kube_teardown.sandbox.standins.external_dns import ON, PREFIX, ExternalDns, deployment
from tests.support.direct import run_directly
from tests.support.dns import address_of, rows_of
from tests.support.setups import on_aws
from tests.support.waiting import eventually

REQUIRES = external_dns.REQUIRES
ALIASES = ("A", "AAAA")
GREEN = {"SetIdentifier": "green", "Weight": 1}


def start(cluster, zone, supply, flags):
    """Returns what waits for it, and what stops it."""
    if supply:
        real = external_dns.RealExternalDns(cluster, supply, flags)
        return real.wait_until, real.stop
    cluster.workload.create(deployment(flags))
    cluster.run(stand_in := ExternalDns(cluster.site, zone, flags))
    return eventually, lambda: cluster.pause(stand_in.name)


def expose(cluster, types=ALIASES):
    """Returns the titles of the address records that point at what goes, and of those that do not."""
    services = {
        "web": {"hostname": "shop.example.com,*.apps.example.com"},
        "blue": {"hostname": "api.example.com", "set-identifier": "blue", "aws-weight": "9"},
        "fixed": {"hostname": "fixed.example.com", "target": "192.0.2.7"},
        "kept": {"hostname": "kept.example.com"},
    }
    for name, given in services.items():
        service = manifests.service(f"shop/{name}")
        service["metadata"]["annotations"] = {PREFIX + key: value for key, value in given.items()}
        service["metadata"]["annotations"]["kube-teardown.dev/keep"] = str(name == "kept").lower()
        cluster.workload.create(service)
    cluster.add_ingress("shop/store")
    cluster.workload.patch("Ingress", "shop/store", {"spec": {"rules": [{"host": "store.example.com"}]}})
    titles = ("shop.example.com {}", "*.apps.example.com {}", "api.example.com {} blue", "store.example.com {}")
    going = {each.format(type) for each in titles for type in types}
    return going, {"fixed.example.com A", *(f"kept.example.com {type}" for type in types)}


def add_neighbours(cluster, zone, prefix="", type="A"):
    """Another cluster's records, with the same owner id. One shares its name with ours."""
    theirs = cluster.cloud.address(cluster.sandbox.aws.cloud("next-door").create("load-balancer", "shop/web"))
    return zone.add(
        alias("theirs.example.com", theirs),
        mark(f"{prefix}a-theirs.example.com"),
        alias("api.example.com", theirs, type, **GREEN),
        mark(f"{prefix}{type.lower()}-api.example.com", **GREEN),
    )


def marks_of(titles, prefix):
    parts = (title.split() for title in titles)
    return {" ".join((f"{prefix}{type.lower()}-{name}", "TXT", *set_id)) for name, type, *set_id in parts}


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        pytest.param({"policy": "upsert-only"}, ALIASES, id="upsert-only"),
        pytest.param({"policy": "sync", "txt-prefix": "owner.", "aws-prefer-cname": ON}, ("CNAME",), id="sync"),
    ],
)
def test_what_external_dns_leaves_goes_and_a_neighbour_with_its_owner_id_is_intact(sandbox, supply, flags, types):
    """Under `upsert-only` it runs to the end. Under `sync` it dies before its next round, as it may with the nodes."""
    cluster, zone = on_aws(sandbox), HostedZone(sandbox.aws)
    wait_until, stop = start(cluster, zone, supply, flags)
    (going, staying), prefix = expose(cluster, types), flags.get("txt-prefix", "")
    wait_until(lambda: going | staying <= zone.records().keys())
    if flags["policy"] == "sync":  # Or it would delete the neighbour's records itself.
        stop()
    theirs = add_neighbours(cluster, zone, prefix, types[0])
    zone.add(record("manual.example.com", "CNAME", address_of(cluster, "shop/web")))
    before, deleted = zone.records(), going | marks_of(going, prefix)
    assert deleted | theirs <= before.keys()

    report = run_directly(cluster)

    assert report.exit_code == 0, report.message
    assert zone.records() == {title: each for title, each in before.items() if title not in deleted}
    rows = rows_of(report)
    assert {title for title, row in rows.items() if row.action == "delete"} == deleted
    assert rows.keys() - deleted == staying | {"manual.example.com CNAME", f"api.example.com {types[0]} green"}
    assert [title for title, row in rows.items() if row.left_over] == ["manual.example.com CNAME"]
    assert not [line for line in report.not_checked if line.startswith("DNS records")]


def test_under_sync_it_may_delete_the_records_between_our_list_and_our_change(sandbox, supply):
    cluster, zone = on_aws(sandbox), HostedZone(sandbox.aws)
    wait_until, _ = start(cluster, zone, supply, {"policy": "sync", "txt-owner-id": "ci-1"})
    going, staying = expose(cluster)
    wait_until(lambda: going | staying <= zone.records().keys())
    theirs = add_neighbours(cluster, zone)
    before = zone.records()
    ours = [before[title] for title in going | marks_of(going, "")]
    key, faults, rounds = cluster.cloud.access_key_id, sandbox.aws.faults, []
    if not supply:
        cluster.stand_ins[ExternalDns.name].needs_node = False

    def hold_it_back(call):
        """Keeps it at its list of zones, or paused, from now until we have listed the records."""
        if call.access_key_id != key and call.operation == "ListHostedZones":
            rounds.append(call)
            eventually(lambda: "listed" in rounds, 90)
        elif call.access_key_id == key and call.operation == "ListResourceRecordSets" and "listed" not in rounds:
            rounds.append("listed")
            if not supply:
                cluster.resume(ExternalDns.name)
            wait_until(lambda: not going & zone.records().keys())

    faults.after_call.append(hold_it_back)
    if supply:
        eventually(lambda: rounds)
    else:
        cluster.pause(ExternalDns.name)

    report = run_directly(cluster)

    assert report.exit_code == 0, report.message
    assert "ChangeResourceRecordSets" in [call.operation for call in sandbox.aws.calls if call.access_key_id == key]
    after = zone.records()
    assert not [each for each in ours if each in after.values()]
    assert all(after[title] == before[title] for title in theirs | {"kept.example.com A"})
    assert {rows_of(report)[title].action for title in going} == {"delete"}
