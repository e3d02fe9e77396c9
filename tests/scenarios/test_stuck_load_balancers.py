import itertools
import threading
from contextlib import contextmanager

import pytest

from kube_teardown.kube.errors import AdmissionError, ApiError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, is_deleting, new
from tests.support.blocking import blocked
from tests.support.machines import plan
from tests.support.order import assert_order
from tests.support.seen import annotate, blocker, deleted, left, machines_untouched
from tests.support.setups import paste, without_admission_policies
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect


def gitops(cluster, body):
    return repeatedly(lambda: cluster.workload.apply(body))


@contextmanager
def repeatedly(write):
    stop = threading.Event()

    def reconcile():
        while not stop.wait(0.05):
            try:
                write()
            except ApiError:
                continue

    thread = threading.Thread(target=reconcile)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def past_the_proxies(cluster):
    """kubectl sends no token over their plain HTTP."""

    def point_at(urls):
        for plane, url in urls.items():
            plane.front_url = url
        cluster.sandbox.write_kubeconfig()
        cluster.home.write_kubeconfig()

    proxies = {plane: plane.front_url for plane in (cluster.management, cluster.workload)}
    point_at({plane: plane.url for plane in proxies})
    yield
    point_at(proxies)


def test_the_fence_holds_against_gitops_and_against_a_change_of_type(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.add_load_balancer("shop/slow", stuck=True)
    cluster.workload.create(new("v1", "Service", "shop/inner", spec={"ports": [{"port": 80}]}))
    with gitops(cluster, manifests.service("shop/web")):
        run = teardown.start("delete", cluster.target, "--yes")
        eventually(lambda: is_deleting(cluster.workload.get("Service", "shop/slow")), 60)
        with pytest.raises(AdmissionError, match="being torn down"):
            cluster.workload.patch("Service", "shop/inner", {"spec": {"type": "LoadBalancer"}})
        cluster.workload.patch("Service", "shop/slow", {"metadata": {"labels": {"updates": "pass"}}})
        cluster.unstick("shop/slow")

        assert (run.wait().exit_code, left(cluster)) == (0, [])
    assert sorted(deleted(cluster.sandbox, "services")) == ["slow", "web"]
    assert_order(cluster)


def test_with_no_fence_the_manager_that_makes_a_service_again_is_named(cluster, teardown):
    without_admission_policies(cluster)
    with gitops(cluster, manifests.service("shop/web")):
        result = blocked(teardown, cluster, "sandbox keeps making it again")

    assert "no ValidatingAdmissionPolicy" in result.step("fence")["notes"][0]
    assert machines_untouched(cluster)


def test_with_no_fence_a_stateful_set_that_makes_its_claim_again_is_named(cluster, teardown):
    cluster.add_stateful_set("shop/db", replicas=1)
    without_admission_policies(cluster)

    beats = itertools.count()

    # Left to itself, its controller may not look again for a while.
    with repeatedly(lambda: annotate(cluster.workload, "StatefulSet", "shop/db", beat=str(next(beats)))):
        result = blocked(teardown, cluster, "StatefulSet shop/db keeps making it again")

    assert any("no fence stood" in line for line in result.report["not_checked"])
    with past_the_proxies(cluster):
        paste(cluster.sandbox, result.step("volumes")["blockers"][0]["remedy"], "and run again: ")
    # A claim that was deleted while Pending may never get its disk, which is otherwise awaited for 30 s.
    assert (teardown("delete", cluster.target, "--yes", "--confirm-timeout", "2s").exit_code, left(cluster)) == (0, [])


def test_with_no_fence_the_registry_is_emptied_and_not_deleted(cluster, teardown):
    cluster.add_registry()
    cluster.add_load_balancer("shop/web")
    without_admission_policies(cluster)

    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])

    assert not deleted(cluster.sandbox, "configs")
    assert_order(cluster)


def test_a_service_that_was_a_load_balancer_is_waited_for_and_not_deleted(cluster, teardown):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.workload.patch(
        "Service", "shop/web", {"spec": {"type": "ClusterIP", "allocateLoadBalancerNodePorts": None}}
    )

    result = blocked(teardown, cluster, "load-balancer-cleanup remains")

    assert "AccessDenied" in blocker(result)
    assert machines_untouched(cluster)
    cluster.unstick("shop/web")
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])
    assert cluster.workload.get("Service", "shop/web")


def test_the_services_of_eks_auto_mode_and_gke_are_awaited_whatever_their_type(cluster, teardown):
    attributes = "service.beta.kubernetes.io/aws-load-balancer-attributes"
    held = {"auto": "service.eks.amazonaws.com/resources", "gke": "gke.networking.io/l4-ilb-v2"}
    for name, finalizer in held.items():
        metadata = {"finalizers": [finalizer], "annotations": {attributes: "deletion_protection.enabled=true"}}
        cluster.workload.create(new("v1", "Service", f"shop/{name}", metadata, spec={"ports": [{"port": 80}]}))

    refused = teardown("delete", cluster.target, "--yes")
    assert (refused.exit_code, refused.blockers) == (4, ["Service shop/auto"])
    paste(cluster.sandbox, blocker(refused), "If it should go: ")
    result = blocked(teardown, cluster, ("it belongs to EKS Auto Mode", "it belongs to GKE"))

    assert "no pod here" not in result.stdout
    assert (machines_untouched(cluster), deleted(cluster.sandbox, "services")) == (True, [])


def test_an_ingress_whose_class_went_first_is_named(cluster, teardown):
    cluster.add_ingress("shop/front")
    cluster.workload.delete("IngressClass", "alb")
    assert blocked(teardown, cluster, "its IngressClass alb is gone").blockers == ["Ingress shop/front"]


def test_the_latest_warning_is_shown_as_text_before_the_time_out(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.pause("load-balancer")
    service, message = cluster.workload.get("Service", "shop/web"), "ResourceInUse: [red]vpce[/nope] \x1b[2J\r$(id)"
    cluster.stand_ins["load-balancer"].emit(service, "SyncLoadBalancerFailed", message, "Warning")
    shown = r"last event: SyncLoadBalancerFailed: ResourceInUse: [red]vpce[/nope] \x1b[2J $(id)"

    run = teardown.start("delete", cluster.target, "--yes", json=False)

    eventually(lambda: shown in run.output, 60)
    assert shown in eventually(
        lambda: (out := teardown("status", cluster.target, json=False).stdout) and "blocked" in out and out
    )
    cluster.resume("load-balancer")
    assert "\x1b" not in run.wait().output


def test_host_names_are_reported_as_not_checked(cluster, teardown):
    cluster.add_load_balancer("shop/web")
    cluster.add_ingress("shop/front")
    marks = {"external-dns.alpha.kubernetes.io/hostname": "a.example.com, b.example.com"}
    cluster.workload.patch("Service", "shop/web", {"metadata": {"annotations": marks}})
    cluster.workload.patch("Ingress", "shop/front", {"spec": {"rules": [{"host": "c.example.com"}]}})

    result = teardown("delete", cluster.target, "--yes")

    assert result.exit_code == 0
    assert {f"DNS records for {name}.example.com" for name in "abc"} <= set(result.report["not_checked"])


def test_the_owner_of_a_kept_service_is_kept_too(cluster, teardown):
    cluster.add_gateway("shop/edge")
    cluster.add_load_balancer("shop/proxy")
    gateway = cluster.workload.get("Gateway", "shop/edge")
    owner = {"apiVersion": gateway["apiVersion"], "kind": "Gateway", "name": "edge", "uid": gateway["metadata"]["uid"]}
    cluster.workload.patch("Service", "shop/proxy", {"metadata": {"ownerReferences": [owner]}})
    annotate(cluster.workload, "Service", "shop/proxy", keep="true")

    planned = teardown("plan", cluster.target)

    assert [r["action"] for r in planned.step("load-balancers")["resources"]] == ["keep", "keep"]


def test_the_service_behind_a_kept_gateway_or_ingress_is_kept_too(cluster):
    workload = cluster.workload
    cluster.add_gateway("shop/edge")
    cluster.add_ingress("shop/front")
    for name in ("proxy", "nginx", "web"):
        cluster.add_load_balancer(f"shop/{name}")
    cluster.pause("load-balancer")
    gateway = workload.get("Gateway", "shop/edge")
    owner = {"apiVersion": gateway["apiVersion"], "kind": "Gateway", "name": "edge", "uid": gateway["metadata"]["uid"]}
    workload.patch("Service", "shop/proxy", {"metadata": {"ownerReferences": [owner]}})
    address = workload.get("Service", "shop/nginx")["status"]["loadBalancer"]
    workload.patch("Ingress", "shop/front", {"status": {"loadBalancer": address}}, "status")
    annotate(workload, "Gateway", "shop/edge", keep="true")
    annotate(workload, "Ingress", "shop/front", keep="true")

    resources = plan(cluster.sandbox, cluster.target).step("load-balancers").resources

    assert [r.name for r in resources if r.action != "keep"] == ["web"]


def test_a_finalizer_whose_controller_was_uninstalled_comes_off_only_by_name(cluster, teardown):
    ours, theirs = "service.k8s.aws/resources", "example.com/audit"
    for name, finalizer in (("web", ours), ("api", theirs), ("kept", ours)):
        cluster.add_load_balancer(f"shop/{name}")
        held = [*cluster.workload.get("Service", f"shop/{name}")["metadata"]["finalizers"], finalizer]
        cluster.workload.patch("Service", f"shop/{name}", {"metadata": {"finalizers": held}})
    annotate(cluster.workload, "Service", "shop/kept", keep="true")

    first = blocked(teardown, cluster, "AWS Load Balancer Controller, which has no pod here: if it was uninstalled")
    assert f"--remove-finalizer {ours}" in first.stdout
    run = teardown.start("delete", cluster.target, "--yes", "--remove-finalizer", ours)
    eventually(lambda: not cluster.workload.get("Service", "shop/web"), 60)
    second = run.time_out_at(theirs)
    assert (second.exit_code, second.blockers, theirs in blocker(second)) == (3, ["Service shop/api"], True)
    last = teardown("delete", cluster.target, "--yes", "--remove-finalizer", theirs)

    assert last.exit_code == 0
    recorded = [item for item in last.report["not_checked"] if item.startswith("--remove-finalizer")]
    assert [item.split()[1:5] for item in recorded] == [
        [theirs, "on", "Service", "shop/api:"],
        [ours, "on", "Service", "shop/web:"],
    ]
    assert ours in dig(cluster.workload.get("Service", "shop/kept"), "metadata", "finalizers")


def test_a_namespace_that_is_terminating_is_blocked_only_by_what_holds_it(cluster, teardown):
    cluster.sandbox.restart_controllers(cluster.workload, adding=["namespace"])
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    cluster.workload.delete("Namespace", "shop")
    eventually(lambda: dig(cluster.workload.get("Service", "shop/web"), "metadata", "deletionTimestamp"), 90)

    assert "Service shop/web" in blocked(teardown, cluster, "load-balancer-cleanup remains").blockers

    cluster.unstick("shop/web")
    assert (teardown("delete", cluster.target, "--yes").exit_code, left(cluster)) == (0, [])
