"""One teardown against the real AWS Load Balancer Controller and the real external-dns together."""

from pathlib import Path

import pytest

from kube_teardown.sandbox.clouds.aws.zone import HostedZone, alias, mark
from kube_teardown.sandbox.controllers import external_dns, load_balancer_controller
from kube_teardown.sandbox.controllers.supplied import Supplied
from kube_teardown.sandbox.standins.external_dns import PREFIX
from tests.support import setups

REQUIRES = load_balancer_controller.REQUIRES


@pytest.mark.parametrize("supply", [pytest.param("real", marks=pytest.mark.conformance)], indirect=True)
@pytest.mark.parametrize("policy", ["upsert-only", "sync"])
def test_a_group_a_network_load_balancer_a_binding_and_their_records_go(sandbox, supply, teardown, request, policy):
    program = Supplied(Path(request.config.getoption("--controllers")), external_dns.REQUIRES)
    if lack := program.lack():
        pytest.skip(lack)
    cluster, zone = setups.on_aws(sandbox), HostedZone(sandbox.aws)
    elb, empty = sandbox.aws.client("elbv2"), zone.records()
    controller = load_balancer_controller.LoadBalancerController(cluster, supply)
    controller.add_ingress("shop/front", "shop.example.com", "public")
    controller.add_ingress("blog/front", "blog.example.com", "public")
    controller.add_service("shop/api")
    group = controller.add_binding("shop/own")
    controller.settle()
    setups.mark(cluster.workload, "Service", "shop/api", {PREFIX + "hostname": "api.example.com"})
    dns = external_dns.RealExternalDns(cluster, program, {"policy": policy})
    dns.wait_until(lambda: {f"{name}.example.com A" for name in ("shop", "blog", "api")} <= zone.records().keys())
    if policy == "sync":  # Or it would delete the neighbour's records itself.
        dns.stop()
    address = cluster.cloud.address(sandbox.aws.cloud("next-door").create("load-balancer", "shop/web"))
    theirs = zone.add(alias("theirs.example.com", address), mark("a-theirs.example.com"))
    before = zone.records()

    result = teardown("delete", cluster.target, "--yes", "--strict", "--delete-external-resources")

    assert result.exit_code == 0, result
    assert zone.records() == {title: before[title] for title in {*empty, *theirs}}
    assert {each["DNSName"].lower() for each in elb.describe_load_balancers()["LoadBalancers"]} <= {address.lower()}
    assert elb.describe_target_groups(TargetGroupArns=[group])["TargetGroups"]
    assert not controller.targets(group)
    assert not cluster.workload.list("TargetGroupBinding")
