"""The clusters that are torn down."""

import time
from concurrent.futures import ThreadPoolExecutor

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.standins.gardener import Gardener
from kube_teardown.targets import fence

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


def large(sandbox, objects):
    """That many objects to delete, with no latency: a tenth each Services and claims, the rest in halves."""
    cluster = sandbox.cluster("bench", latency=0)
    cluster.add_machines(1)
    cluster.add_ingress("team-0/n0")

    def add(n):
        key = f"team-{n // 10 % NAMESPACES}/n{n}"
        if n % 10 == 9:
            cluster.add_load_balancer(key, wait=False)
        elif n % 10 == 8:
            cluster.add_claim(key, pod=False, wait=False)
        elif n % 2:
            cluster.add_credentials_request(key, wait=False)
        else:
            cluster.add_ingress(key, wait=False)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(1, objects)))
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
