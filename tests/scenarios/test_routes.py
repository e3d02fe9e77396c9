"""A Gateway's routes: which go before it, which stay, and what the fence admits."""

import pytest

from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox.objects import dig, is_deleting, new
from kube_teardown.sandbox.standins.load_balancer import AWS_REQUEST
from tests.support import rbac
from tests.support.direct import run_directly, running
from tests.support.order import assert_before
from tests.support.seen import annotate, deleted, left, rows, says, stays
from tests.support.setups import mark, own, paste
from tests.support.shoots import look

EDGE, KEPT = {"name": "edge"}, {"name": "kept"}
MESH = {"group": "", "kind": "Service", "name": "edge"}
KEEP = {"annotations": {"kube-teardown.dev/keep": "true"}}


def route(key, *parents, metadata=None):
    return new("gateway.networking.k8s.io/v1", "HTTPRoute", key, metadata, spec={"parentRefs": list(parents)})


def service(key, annotations):
    return new("v1", "Service", key, {"annotations": annotations}, spec={"ports": [{"port": 80}]})


def is_admitted(plane, body):
    try:
        plane.create(body, dry_run=True)
    except AdmissionError as error:
        if "being torn down" not in str(error):
            raise
        return False
    return True


def test_only_the_routes_that_serve_nothing_else_go_and_are_fenced(sandbox, cluster):
    workload, far = cluster.workload, EDGE | {"namespace": "shop"}
    cluster.add_gateway("shop/edge")
    cluster.add_gateway("shop/kept")
    cluster.add_gateway("shop/signed")
    cluster.add_gateway("shop/vaults")
    cluster.add_claim("shop/data", pod=False)
    for body in (
        route("shop/plain", EDGE, {"name": "absent"}),
        route("blog/far", far),
        route("shop/owner", EDGE),
        route("shop/made", EDGE),
        route("shop/both", EDGE, KEPT),
        route("shop/mesh", MESH),
        route("shop/half-mesh", EDGE, MESH),
        route("shop/signed", {"name": "signed"}, metadata=KEEP),
        route("shop/child", EDGE),
        route("blog/namesake", EDGE),
        route("vault/inside", {"namespace": "shop", "name": "vaults"}),
        new("v1", "ConfigMap", "shop/app"),
        new("v1", "ServiceAccount", "shop/middle"),
        new("v1", "ServiceAccount", "shop/top", KEEP),
    ):
        workload.create(body)
    own(workload, ("HTTPRoute", "shop/both"), ("Gateway", "shop/edge"))
    own(workload, ("HTTPRoute", "shop/made"), ("ConfigMap", "shop/app"))
    own(workload, ("HTTPRoute", "shop/child"), ("ServiceAccount", "shop/middle"))
    own(workload, ("ServiceAccount", "shop/middle"), ("ServiceAccount", "shop/top"))
    own(workload, ("PersistentVolumeClaim", "shop/data"), ("HTTPRoute", "shop/owner"))
    for kind, key in (("Gateway", "shop/kept"), ("PersistentVolumeClaim", "shop/data"), ("Namespace", "vault")):
        annotate(workload, kind, key, keep="true")

    report = run_directly(cluster)

    assert (report.exit_code, deleted(sandbox, "gateways")) == (0, ["edge"])
    assert sorted(deleted(sandbox, "httproutes")) == ["far", "made", "owner", "plain"]
    assert {title: why for title, why in rows(report, "keep").items() if title.startswith("HTTPRoute")} == {
        "HTTPRoute shop/both": "it also serves Gateway shop/kept, which is kept",
        "HTTPRoute shop/half-mesh": "it also serves the Service edge",
        "HTTPRoute shop/child": "ServiceAccount shop/top has the annotation kube-teardown.dev/keep",
    }
    assert rows(report, "keep")["Gateway shop/vaults"] == "Namespace vault has the annotation kube-teardown.dev/keep"
    assert stays(workload, "HTTPRoute", "shop/both")
    assert stays(workload, "PersistentVolumeClaim", "shop/data")
    assert_before(sandbox, ("HTTPRoute shop/plain", "HTTPRoute blog/far"), "Gateway shop/edge")

    nlb_ip, target_type = ({key: value} for key, value in zip(AWS_REQUEST, ("nlb-ip", "ip"), strict=True))
    denied = (route("shop/new", EDGE), route("blog/new", far), route("blog/new", KEPT))
    denied += (service("shop/new", AWS_REQUEST), service("shop/new", nlb_ip))
    admitted = (route("shop/new", EDGE, KEPT), route("shop/new", MESH), route("shop/new"), route("vault/new", far))
    admitted += (route("blog/new", KEPT | {"namespace": "shop"}), route("shop/new", EDGE, metadata=KEEP))
    admitted += (service("shop/new", None), service("shop/new", target_type), service("shop/new", {"a": "b"}))
    assert [body for body in denied if is_admitted(workload, body)] == []
    assert [body for body in admitted if not is_admitted(workload, body)] == []
    workload.create(service("shop/inner", target_type))
    with pytest.raises(AdmissionError, match="being torn down"):
        mark(workload, "Service", "shop/inner", AWS_REQUEST)


def test_routes_that_may_not_be_listed_or_deleted_are_named_when_their_gateway_hangs(sandbox, cluster, tmp_path):
    workload = cluster.workload
    cluster.stand_ins["load-balancer"].waits_for_routes = True
    cluster.add_gateway("shop/edge")
    workload.create(route("shop/site", EDGE | {"sectionName": "http"}, {"name": "other"}, EDGE))
    kubeconfig = str(rbac.confine(cluster, tmp_path, folder_of_roles=rbac.RELEASED)["KUBECONFIG"])

    with running(cluster, kubeconfig=kubeconfig) as run:
        blind = run.time_out_at("it may still be a parent of routes")
    (blocker,) = blind.step("load-balancers").blockers
    assert is_deleting(workload.get("Gateway", "shop/edge"))
    assert says(blind.not_checked, "the routes of Gateways", "not allowed to list and watch httproutes")
    assert "Or grant get, list, watch and delete on httproutes.gateway.networking.k8s.io" in blocker.remedy

    role = workload.get("ClusterRole", "kube-teardown-workload")
    verbs = ["list", "watch", "get", "patch"]  # The last two are for the command that is pasted.
    granted = {"apiGroups": ["gateway.networking.k8s.io"], "resources": ["httproutes"], "verbs": verbs}
    workload.patch("ClusterRole", "kube-teardown-workload", {"rules": [*role["rules"], granted]})
    with running(cluster, kubeconfig=kubeconfig) as run:
        paste(sandbox, run.blocker("it is still a parent of HTTPRoute shop/site").remedy, "HTTPRoute shop/site: ")
        report = run.wait()

    assert (report.exit_code, left(cluster)) == (0, [])
    assert dig(workload.get("HTTPRoute", "shop/site"), "spec", "parentRefs") == [{"name": "other"}]
    assert rows(report, "keep") == {"HTTPRoute shop/site": "we may not delete it"}
    assert says(report.not_checked, "the routes of Gateways", "not allowed to get and delete httproutes")


def test_the_host_names_of_routes_that_go_are_named(cluster):
    cluster.add_gateway("shop/edge")
    site = route("shop/site", EDGE, metadata={"annotations": {"external-dns.kubernetes.io/hostname": "a.example.com"}})
    site["spec"]["hostnames"] = ["b.example.com"]
    cluster.workload.create(site)
    assert {"DNS records for a.example.com", "DNS records for b.example.com"} <= set(look(cluster).not_checked)
