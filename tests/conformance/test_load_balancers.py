"""The AWS Load Balancer Controller, on its stand-in and on the real one. moto's state is the judge."""

import pytest

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.controllers import load_balancer_controller
from kube_teardown.sandbox.objects import dig, finalizers_of, new
from kube_teardown.sandbox.standins.load_balancer import AWS_FINALIZER, AWS_REQUEST, GROUP, address_of
from tests.support.direct import run_directly, running
from tests.support.order import assert_before, assert_order
from tests.support.seen import annotate, deleted, left, rows
from tests.support.setups import mark, on_aws, tag_to_keep
from tests.support.waiting import eventually

REQUIRES = load_balancer_controller.REQUIRES
only_real = pytest.mark.parametrize("supply", [pytest.param("real", marks=pytest.mark.conformance)], indirect=True)


class StandIn:
    """Offers the real controller's methods."""

    def __init__(self, cluster):
        self._cluster, self._plane, self._keys = cluster, cluster.workload, []

    def add_service(self, key, type="LoadBalancer"):
        spec = {"type": type, "ports": [{"port": 80}]}
        self._plane.create(new("v1", "Service", key, {"annotations": AWS_REQUEST}, spec=spec))
        eventually(lambda: finalizers_of(self._plane.get("Service", key)))

    def add_ingress(self, key, host, group):
        body = manifests.ingress(key)
        body["metadata"]["annotations"] = {GROUP: group}
        self._plane.apply(manifests.ingress_class())
        self._plane.create(body)
        self._keys.append(key)

    def add_gateway(self, key):
        self._cluster.add_gateway(key)
        spec = {"parentRefs": [{"name": key.split("/")[1]}]}
        self._plane.create(new("gateway.networking.k8s.io/v1", "HTTPRoute", key, spec=spec))

    def settle(self):
        eventually(lambda: all(address_of(self._plane.get("Ingress", key)) for key in self._keys))


@pytest.fixture
def cluster(sandbox):
    return on_aws(sandbox)


@pytest.fixture
def controller(cluster, supply):
    return load_balancer_controller.LoadBalancerController(cluster, supply) if supply else StandIn(cluster)


def balancers(sandbox):
    """Each one's ARN, by its address."""
    found = sandbox.aws.client("elbv2").describe_load_balancers()["LoadBalancers"]
    return {each["DNSName"].lower(): each["LoadBalancerArn"] for each in found}


def shared_groups(sandbox):
    """The security group that all its load balancers share. When several go at once, the controller may leave it."""
    filters = [{"Name": "tag:elbv2.k8s.aws/resource", "Values": ["backend-sg"]}]
    found = sandbox.aws.client("ec2").describe_security_groups(Filters=filters)["SecurityGroups"]
    return {each["GroupId"] for each in found}


def deletions_by_the_teardown(cluster, but=()):
    ours = (call for call in cluster.sandbox.aws.calls if call.access_key_id == cluster.cloud.access_key_id)
    operations = {call.operation for call in ours if call.params.get("GroupId") not in but}
    return {operation for operation in operations if operation.startswith(("Delete", "Revoke", "Deregister"))}


def without_machines(cluster):
    """The ids of all that is in AWS, but for the instances with their disks and interfaces."""
    return {id for id in cluster.sandbox.aws.ids() if not id.startswith(("i-", "vol-", "eni-"))}


def test_the_controller_removes_load_balancers_of_every_form(sandbox, cluster, controller):
    before, workload = without_machines(cluster), cluster.workload
    controller.add_ingress("shop/front", "shop.example.com", "public")
    controller.add_ingress("blog/front", "blog.example.com", "public")
    controller.add_service("shop/api")
    controller.add_service("shop/ports", "NodePort")
    controller.add_gateway("shop/edge")
    controller.settle()
    eventually(lambda: len(balancers(sandbox)) == 4)
    ports = workload.get("Service", "shop/ports")
    assert (finalizers_of(ports), address_of(ports)) == ([AWS_FINALIZER], None)
    shared = shared_groups(sandbox)

    report = run_directly(cluster)

    assert (report.exit_code, without_machines(cluster)) == (0, before)
    assert not sandbox.aws.client("ec2").describe_network_interfaces()["NetworkInterfaces"]
    assert not deletions_by_the_teardown(cluster, but=shared)
    assert sorted(deleted(sandbox, "services")) == ["api", "ports"]
    assert_before(sandbox, "HTTPRoute shop/edge", "Gateway shop/edge")
    assert_before(sandbox, "Service shop/ports", "MachineDeployment ")
    assert_order(cluster)
    with pytest.raises(AdmissionError, match="being torn down"):
        controller.add_service("shop/ports", "NodePort")


@only_real
def test_what_is_kept_keeps_its_load_balancer_with_all_its_parts(sandbox, cluster, controller):
    # Were this member deleted, the controller would replace the group's load balancer with an internal one.
    public = {"alb.ingress.kubernetes.io/scheme": "internet-facing"}
    controller.add_ingress("shop/front", "shop.example.com", "public", public)
    controller.add_ingress("blog/front", "blog.example.com", "public")
    controller.add_service("shop/ports", "NodePort")
    controller.settle()
    annotate(cluster.workload, "Ingress", "blog/front", keep="true")
    annotate(cluster.workload, "Service", "shop/ports", keep="true")
    kept = {id for id in without_machines(cluster) if not id.startswith("sgr-")}
    controller.add_ingress("shop/admin", "admin.example.com", "private")
    controller.add_service("shop/api")
    controller.settle()
    assert len(balancers(sandbox)) == 4

    report = run_directly(cluster)

    assert (report.exit_code, len(balancers(sandbox))) == (0, 2)
    assert {id for id in without_machines(cluster) if not id.startswith("sgr-")} == kept
    assert "it shares its load balancer with Ingress blog/front" in rows(report, "keep")["Ingress shop/front"]
    assert not deletions_by_the_teardown(cluster)


@only_real
def test_a_service_that_stopped_asking_loses_its_load_balancer_and_stays(sandbox, cluster, controller):
    controller.add_service("shop/ports", "NodePort")
    controller.settle()
    sandbox.aws.faults.denied.add("elasticloadbalancing:DeleteLoadBalancer")
    mark(cluster.workload, "Service", "shop/ports", dict.fromkeys(AWS_REQUEST))

    with running(cluster) as run:
        assert f"{AWS_FINALIZER} remains" in run.blocker("AccessDenied").reason
        sandbox.aws.faults.denied.clear()
        mark(cluster.workload, "Service", "shop/ports", {"example.com/look": "again"})
        report = run.wait()

    assert (report.exit_code, balancers(sandbox), deleted(sandbox, "services")) == (0, {}, [])


@only_real
def test_an_ingress_without_its_class_is_held_by_the_webhook_until_the_class_is_back(sandbox, cluster, controller):
    workload = cluster.workload
    controller.add_ingress("shop/front", "shop.example.com")
    controller.settle()
    workload.delete("IngressClass", manifests.INGRESS_CLASS)

    with running(cluster) as run:
        blocker = run.blocker("its IngressClass alb is gone, so the webhook vingress.elbv2.k8s.aws rejects")
        assert blocker.remedy == "Create that IngressClass again as it was, with the controller ingress.k8s.aws/alb."
        run.until(lambda: not balancers(sandbox))
        assert dig(workload.get("Ingress", "shop/front"), "metadata", "finalizers")
        with pytest.raises(AdmissionError, match="invalid ingress class"):
            workload.patch("Ingress", "shop/front", {"metadata": {"finalizers": None}})
        workload.create(manifests.ingress_class())
        assert run.wait().exit_code == 0


@only_real
@pytest.mark.parametrize("is_asked", [False, True])
def test_a_users_binding_goes_only_on_request_and_its_target_group_stays(sandbox, cluster, controller, is_asked):
    group = controller.add_binding("shop/own")
    controller.add_service("shop/api")
    controller.settle()
    assert controller.targets(group) == set(left(cluster, "instance"))

    report = run_directly(cluster, delete_external_resources=is_asked)

    (row,) = report.step("external-resources").resources
    assert (report.exit_code, str(row), row.external_id) == (0, "TargetGroupBinding shop/own", group)
    assert (row.action, row.left_over) == (("delete", False) if is_asked else ("keep", True))
    remaining = sandbox.aws.client("elbv2").describe_target_groups()["TargetGroups"]
    assert ([each["TargetGroupArn"] for each in remaining], balancers(sandbox)) == ([group], {})
    assert len(cluster.workload.list("TargetGroupBinding")) == (not is_asked)
    calls = (call for call in sandbox.aws.calls if call.access_key_id == controller.access_key_id)
    emptied = {call.params["TargetGroupArn"] for call in calls if call.operation == "DeregisterTargets"}
    assert (group in emptied) == is_asked
    assert not (is_asked and controller.targets(group))


@only_real
def test_protection_in_aws_holds_for_a_service_that_has_no_address(sandbox, cluster, controller):
    controller.add_service("shop/ports", "NodePort")
    controller.settle()
    (arn,) = balancers(sandbox).values()
    protection = [{"Key": "deletion_protection.enabled", "Value": "true"}]
    sandbox.aws.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=arn, Attributes=protection)

    report = run_directly(cluster)

    assert (report.exit_code, "it has deletion protection" in report.message) == (4, True)
    assert not deleted(sandbox, "services")


def test_a_keep_tag_holds_for_a_service_that_has_no_address(sandbox, cluster, controller):
    controller.add_service("shop/ports", "NodePort")
    controller.settle()
    (arn,) = eventually(lambda: balancers(sandbox)).values()
    tag_to_keep(sandbox, arn)

    report = run_directly(cluster)

    assert (report.exit_code, list(balancers(sandbox).values()), deleted(sandbox, "services")) == (0, [arn], [])
