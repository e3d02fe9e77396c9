"""DNS records in whole teardowns. The small cases are beside this file, and external-dns's own in conformance."""

import math

import pytest

from kube_teardown.gate.plan import plan
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark, record
from kube_teardown.sandbox.standins.external_dns import deployment
from kube_teardown.targets import lookup
from tests.support import setups
from tests.support.direct import context_for, in_the_sandboxs_aws, options_for, run_directly
from tests.support.dns import address_of, rows_of, stop_before_cloud
from tests.support.setups import on_aws

pytestmark = pytest.mark.without_prefect
HOSTNAME = "external-dns.alpha.kubernetes.io/hostname"


def calls_of(cluster, operation):
    ours = (call for call in cluster.sandbox.aws.calls if call.access_key_id == cluster.cloud.access_key_id)
    return [call for call in ours if call.action.startswith(operation)]


def lines_of(report):
    return sorted(line for line in report.not_checked if "DNS records" in line and not line.startswith("in AWS:"))


def show_address(cluster, key, address):
    """An Ingress of a class that has no controller here, which only repeats a proxy's address."""
    ingress = manifests.ingress(key)
    ingress["spec"]["ingressClassName"] = "proxy"
    cluster.workload.create(ingress)
    cluster.workload.patch("Ingress", key, {"status": {"loadBalancer": {"ingress": [address]}}}, "status")


def test_another_run_deletes_by_what_the_first_noted_and_does_what_the_plan_said(sandbox):
    cluster, zone = on_aws(sandbox), HostedZone(sandbox.aws)
    cloud, make = cluster.cloud, cluster.cloud.network
    secrets = {"txt-encrypt-aes-key": "top-secret", "cloudflare-api-token": "top-secret"}
    cluster.workload.create(deployment({"txt-owner-id": "ci-1", **secrets}))
    cluster.workload.create(deployment({"provider": "cloudflare", **secrets}, "shop/other"))
    cluster.add_load_balancer("shop/web")
    setups.mark(cluster.workload, "Service", "shop/web", {HOSTNAME: "Shop.example.com., shop.elsewhere.org"})
    web, leaked = address_of(cluster, "shop/web"), cloud.address(cloud.create("load-balancer", "shop/forgotten"))
    proxy, abroad = cloud.address(make.load_balancer({})), "proxy-1.eu-central-1.elb.amazonaws.com"
    for name, address in (
        ("proxy", {"hostname": proxy}),
        ("abroad", {"hostname": abroad}),
        ("node", {"ip": "10.0.0.9"}),
    ):
        show_address(cluster, f"shop/{name}", address)
    made_for = {"kubernetes.io/service-name": "shop/forgotten"}
    ids = make.address(cloud.owned | made_for), make.address(cloud.owned)
    addresses = sandbox.aws.client("ec2").describe_addresses()["Addresses"]
    released, fixed = (next(each["PublicIp"] for each in addresses if each["AllocationId"] == id) for id in ids)

    def marked(*records):
        zone.add(*(mark(f"{each['Type'].lower()}-{each['Name']}", "ci-1") for each in records))
        return zone.add(*records)

    going = marked(
        alias("shop.example.com", f"dualstack.{web.upper()}."),
        record("leaked.example.com", "CNAME", leaked),
        record("ip.example.com", "A", released),
    )
    going |= {"a-shop.example.com TXT", "cname-leaked.example.com TXT", "a-ip.example.com TXT"}
    named = marked(alias("proxy.example.com", proxy), alias("abroad.example.com", abroad))
    named |= marked(record("node.example.com", "A", "10.0.0.9"))
    dangling = marked(record("mixed.example.com", "A", released, fixed))
    dangling |= zone.add(alias("manual.example.com", web), record("www.example.com", "CNAME", "shop.example.com"))
    marked(record("fixed.example.com", "A", fixed))
    before = zone.records()
    expected = {
        title: ("delete" if title in going else "keep", title in dangling) for title in going | named | dangling
    }

    with in_the_sandboxs_aws(sandbox):
        options = options_for(sandbox)
        planned = plan(lookup.open_cluster(cluster.target, options, context_for(options)))
    assert {title: (row.action, row.left_over) for title, row in rows_of(planned).items()} == expected
    stop_before_cloud(cluster)
    assert len(calls_of(cluster, "route53:")) == 2
    assert "top-secret" not in str(cluster.record())
    report = run_directly(cluster)

    assert report.exit_code == 0, report.message
    assert zone.records() == {title: each for title, each in before.items() if title not in going}
    assert {title: (row.action, row.left_over) for title, row in rows_of(report).items()} == expected
    assert rows_of(report)["manual.example.com A"].external_id == f"{zone.id}_manual.example.com_A"
    writes = [call.operation for call in calls_of(cluster, "") if call.operation.startswith(("Change", "Re", "Del"))]
    assert writes.index("ChangeResourceRecordSets") < writes.index("ReleaseAddress")
    assert writes[::-1].index("ChangeResourceRecordSets") < writes[::-1].index("DeleteLoadBalancer")
    assert lines_of(report) == lines_of(planned)
    assert lines_of(report) == [
        "DNS records for shop.elsewhere.org: no zone of this account in Route 53 holds that name",
        "DNS records of external-dns shop/other: its provider is cloudflare",
    ]


@pytest.fixture
def exposed(sandbox):
    """A cluster with one marked record, and its zone."""
    cluster, zone = on_aws(sandbox), HostedZone(sandbox.aws)
    cluster.workload.create(deployment({}))
    cluster.add_load_balancer("shop/web")
    setups.mark(cluster.workload, "Service", "shop/web", {HOSTNAME: "shop.example.com"})
    zone.add(alias("shop.example.com", address_of(cluster, "shop/web")), mark("a-shop.example.com"))
    return cluster, zone


def test_without_route_53_and_deployments_it_finishes_and_says_what_it_could_not_look_at(sandbox, exposed):
    cluster, zone = exposed
    sandbox.aws.faults.denied.add("route53:*")
    cluster.behind_proxy().script(403, "GET", r"^/apis/apps/v1/deployments", times=math.inf)

    report = run_directly(cluster)

    assert (report.exit_code, len(zone.records()), len(calls_of(cluster, "route53:"))) == (0, 2, 1)
    assert lines_of(report) == [
        "DNS records for shop.example.com",
        "DNS records in Route 53: not allowed to route53:ListHostedZones",
        "DNS records of external-dns: its owner id is not known, since we are not allowed to list deployments.apps",
    ]


def test_with_the_workload_gone_no_owner_is_known_so_records_are_only_named(sandbox, exposed):
    cluster, zone = exposed
    sandbox.management.delete("Secret", cluster.home.kubeconfig_key)

    report = run_directly(cluster, workload_gone=True)

    (row,) = rows_of(report).values()
    assert (report.exit_code, len(zone.records()), row.action, row.left_over) == (0, 2, "keep", True)
    assert "no external-dns was seen" in row.reason


def test_a_cluster_with_no_load_balancer_makes_no_call_to_route_53(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    cluster.workload.create(deployment({}))
    assert (run_directly(cluster).exit_code, calls_of(cluster, "route53:")) == (0, [])
