"""The clusters that are torn down."""

import time
from concurrent.futures import ThreadPoolExecutor

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.standins.gardener import Gardener
from kube_teardown.sandbox.waiting import until
from kube_teardown.targets import fence
from kube_teardown.targets.signs import KEEP

TYPICAL_LATENCY = {"load-balancer": 30, "kubelet": 5, "csi": 15, "machines": 30}
TYPICAL_FLOOR = 60
"""Load balancers, then machines. The volumes' 20 s run beside the load balancers."""
SMALL_LATENCY = 10
NAMESPACES = 10


def typical(sandbox):
    cluster = sandbox.cluster("bench", latency=TYPICAL_LATENCY)
    cluster.add_machines(10)
    for n in range(5):
        cluster.add_load_balancer(f"shop/web-{n}", wait=False)
    for n in range(20):
        cluster.add_claim(f"shop/data-{n}", wait=False)
    cluster.settle()
    return cluster


def small_ones(sandbox, count):
    """Each has one Gardener machine. A plane for each would not fit, so their Nodes share one."""
    latency = {"gardener": SMALL_LATENCY}
    clusters = [sandbox.cluster(f"small-{n}", latency=latency, own_identity=True) for n in range(count)]
    for cluster in clusters:
        cluster.run(shoot := Gardener(cluster.site))
        cluster.patch_record({"spec": shoot.spec})
        shoot.add_pool(cluster.name, 1)
    return clusters


def ingresses(sandbox, objects):
    return _large(sandbox, objects, lambda cluster, key, _: cluster.add_ingress(key, wait=False))


def services_and_claims(sandbox, objects):
    """A fifth are Services. The rest are bound claims and their volumes."""

    def add(cluster, key, number):
        if number % 3:
            cluster.add_claim(key, pod=False, wait=False)
        else:
            cluster.add_load_balancer(key, wait=False)

    return _large(sandbox, objects * 3 // 5, add)


def owned_and_kept(sandbox, objects):
    """Ingresses, ten to a ConfigMap that owns them. The last of each ten is kept."""
    owners = {}

    def add_owner(cluster, key, number):
        made = cluster.workload.create(new("v1", "ConfigMap", key))["metadata"]
        owners[number] = {"apiVersion": "v1", "kind": "ConfigMap", "name": made["name"], "uid": made["uid"]}

    def add(cluster, key, number):
        if not number % 10:
            add_owner(cluster, key, number)
        body = manifests.ingress(key, cluster.cloud.dialect)
        body["metadata"]["ownerReferences"] = [owners[number - number % 10]]
        body["metadata"].setdefault("annotations", {}).update({KEEP: "true"} if number % 10 == 9 else {})
        cluster.workload.create(body)

    cluster = _large(sandbox, objects, add)
    until(lambda: len(cluster.cloud.inventory()) > objects + 1, "every load balancer", 600)
    return cluster


def _large(sandbox, count, add):
    """No latency. One credentials request and one machine give the later steps something to do."""
    cluster = sandbox.cluster("bench", latency=0)
    cluster.add_machines(1)
    cluster.add_credentials_request("operator")
    cluster.workload.apply(manifests.ingress_class(cluster.cloud.dialect))

    def add_ten(first):
        for number in range(first, min(first + 10, count)):
            add(cluster, f"team-{first // 10 % NAMESPACES}/n{number}", number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_ten, range(0, count, 10)))
    cluster.settle()
    return cluster


def add_bystanders(plane, count):
    """Pods with no claims, and with a pod's usual bulk."""

    # On a Node that is not Ready, so that the stand-in kubelet has nothing to do for them.
    plane.create(new("v1", "Node", "bystanders"))

    def add(n):
        pod = manifests.pod(f"bystanders/n{n}")
        pod["spec"]["nodeName"] = "bystanders"
        pod["spec"]["containers"][0]["env"] = [{"name": f"SETTING_{i}", "value": "x" * 40} for i in range(20)]
        plane.create(pod)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(count)))


def refill(cluster, number):
    """Makes a cluster ready for another teardown, on the same plane."""
    if number:
        for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
            cluster.workload.delete(kind, fence.NAME)
        cluster.home.create()
        time.sleep(2)  # The server reloads its policies once a second.
    cluster.add_machines(10)
    for n in range(20):
        cluster.add_claim(f"shop/data-{number}-{n}", wait=False)
    cluster.settle()


def add_crds(plane, count):
    """In groups of five. Half are a Crossplane provider's, and every tenth kind has an object."""
    kinds = [
        crds.Crd(f"g{n // 5}.{'aws.upbound.io' if n < count / 2 else 'example.com'}", "v1", f"Thing{n}")
        for n in range(count)
    ]
    definitions = [crds.minimal(kind) for kind in kinds]
    for definition in definitions[: count // 2]:
        definition["spec"]["names"]["categories"] = ["managed"]
    crds.serve(plane, definitions)
    held = {"finalizers": ["finalizer.managedresource.crossplane.io"]}
    for kind in kinds[::10]:
        plane.create(new(f"{kind.group}/v1", kind.kind, "default/thing", held))
