"""What the stand-in controllers make on Google Cloud, and what they leave."""

import pytest

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.gcp import GcpSandbox, ingresses
from kube_teardown.sandbox.clouds.gcp.home import with_uid
from kube_teardown.sandbox.clouds.gcp.ingresses import PRE_SHARED, STATIC_IP
from kube_teardown.sandbox.clouds.gcp.services import INTERNAL
from kube_teardown.sandbox.objects import dig


@pytest.fixture(scope="module")
def running_fake():
    with GcpSandbox() as server:
        yield server


@pytest.fixture
def cloud(running_fake):
    running_fake.reset()
    return running_fake.cloud("a1b2")


def add(cloud, manifest, annotations=None, **spec):
    owner = with_uid(manifest)
    owner["metadata"]["annotations"] = annotations or {}
    owner["spec"] |= spec
    return cloud.create("load-balancer", "", owner)


@pytest.mark.parametrize(
    ("manifest", "annotations"),
    [(manifests.service, {}), (manifests.service, INTERNAL), (manifests.ingress, {}), (manifests.gateway, {})],
)
def test_shared_parts_go_with_the_last_load_balancer(cloud, manifest, annotations):
    cloud.create("instance", "node")
    before = cloud.sandbox.ids()
    first, second = (add(cloud, manifest(key), annotations) for key in ("shop/first", "shop/second"))
    both = cloud.sandbox.ids()
    assert both - before - cloud.parts(first) - cloud.parts(second)
    cloud.delete("load-balancer", first)
    assert cloud.sandbox.ids() == both - cloud.parts(first)
    cloud.delete("load-balancer", second)
    assert cloud.sandbox.ids() == before


def test_an_ingress_uses_the_users_address_and_certificate_and_leaves_them(cloud):
    address = cloud.reserve_address("shop", everywhere=True)
    cloud.sandbox.insert(cloud.home.in_project("sslCertificates", "shop"))
    before = cloud.sandbox.resources()
    rule = add(cloud, manifests.ingress("shop/site"), {STATIC_IP: "shop", PRE_SHARED: "shop"})
    assert cloud.address(rule) == before[address]["address"]
    assert cloud.annotations(rule)["ingress.kubernetes.io/ssl-cert"] == "shop"
    cloud.delete("load-balancer", rule)
    assert cloud.sandbox.resources() == before


def test_the_longest_names_fit_and_stay_apart(cloud):
    for manifest in (manifests.ingress, manifests.gateway):
        assert len({add(cloud, manifest(f"{'n' * 63}/{'a.' * 100}{end}")) for end in "xy"}) == 2
    assert ingresses.trimmed(6, "abcdefgh", "wxyz") == "abcd-wx"


def test_a_full_cluster_leaves_its_leftovers_and_the_decoys_when_the_controllers_have_done(sandbox):
    cluster = sandbox.cluster("a1b2", cloud="gcp")
    cloud = cluster.cloud
    empty = sandbox.gcp.ids()
    cluster.populate()
    routes = {id.rpartition("/")[2] for id in sandbox.gcp.ids() if "/routes/" in id}
    assert routes == {f"kubernetes-{dig(node, 'metadata', 'uid')}" for node in cluster.workload.list("Node")}
    assert cluster.workload.get("ConfigMap", "kube-system/ingress-uid")["data"]["uid"] == cloud.home.uid
    leftovers = cloud.leave_leftovers()
    before_decoys = sandbox.gcp.ids()
    decoys = cloud.plant_decoys()
    planted = sandbox.gcp.ids() - before_decoys
    assert planted >= set(decoys.values())
    for kind, id in cloud.inventory():
        cloud.delete(kind, id)
    assert not cloud.inventory()
    assert sandbox.gcp.ids() == empty | planted | set(leftovers.values())
