"""What a broken cluster leaves behind, and what looks like it and must be spared."""

import secrets
import uuid

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.clouds.gcp import links, services
from kube_teardown.sandbox.clouds.gcp.balancers import Balancers
from kube_teardown.sandbox.clouds.gcp.home import Home, Part, described, with_uid
from kube_teardown.sandbox.clouds.gcp.machines import Machines
from kube_teardown.sandbox.clouds.gcp.server import GcpServer
from kube_teardown.sandbox.objects import Object, key_of


def leftovers(server: GcpServer, home: Home, balancers: Balancers, machines: Machines) -> dict[str, str]:
    """Makes what a teardown must delete, or has the controllers pass it over."""
    lost = manifests.ingress("lost/site")
    lost["spec"] |= {"tls": [{"secretName": "site"}], "defaultBackend": {"service": {"name": "site"}}}
    parts = balancers.plan(lost, [])[0]
    balancers.build(parts)
    left = _named("a lost Ingress", parts)
    if id := next((id for id, owner in balancers.served.items() if owner["kind"] == "Service"), None):
        service = balancers.served[id]
        left |= _named(f"Service {key_of(service)}", balancers.parts[id][:-1])
        if not service["spec"].get("loadBalancerIP"):
            left[f"Service {key_of(service)}: its address"] = _hold_address(server, home, service, id)
    balancers.passed_over.update(left.values())
    routes = [machines.routes[id] for id in machines.instances() if id in machines.routes]
    machines.passed_over.update(routes)
    return left | {f"route {number}": id for number, id in enumerate(routes, 1)}


def decoys(server: GcpServer, home: Home, balancers: Balancers, machines: Machines) -> dict[str, str]:
    """Makes what a teardown must spare."""
    mark = secrets.token_hex(3)
    disk = machines.add_disk(f"pvc-{uuid.uuid4()}", manifests.claim("shop/uploads"))
    firewall = home.firewall(f"k8s-fw-office-{mark}", ["22"], sourceRanges=["203.0.113.0/24"])
    gone = with_uid(manifests.service("lost/web"))
    gone["spec"] |= {"externalTrafficPolicy": "Local", "healthCheckNodePort": 32000}
    unproved = balancers.plan(gone, machines.instances())[0]
    balancers.build([firewall, *unproved])
    return {
        **_second_cluster(server, Home(home.name, home.project, home.network_project)),
        **_named("a Service that no UID ties to the cluster", unproved),
        "user's address": server.insert(home.in_region("addresses", f"shop-{mark}")),
        "user's global address": server.insert(home.in_project("addresses", f"storefront-{mark}")),
        "user's certificate": server.insert(home.in_project("sslCertificates", f"storefront-{mark}")),
        "user's firewall for the cluster's tag": firewall.id,
        "disk that no volume named": disk,
        "snapshot": server.insert(home.in_project("snapshots", f"uploads-{mark}"), sourceDisk=disk),
    }


def _second_cluster(server: GcpServer, home: Home) -> dict[str, str]:
    """It has the cluster's name, network tag and objects' names. Only the UIDs differ."""
    machines, balancers = Machines(server, home), Balancers(server, home)
    instance, orphaned = (machines.add_instance(f"node-pool-1-{secrets.token_hex(4)}") for _ in range(2))
    for each in (instance, orphaned):
        machines.add_route(each, str(uuid.uuid4()))
    server.delete(orphaned)
    internal = manifests.service("shop/api")
    internal["metadata"]["annotations"] = services.INTERNAL
    made = {
        "second cluster: instance": instance,
        "second cluster: route": machines.routes[instance],
        "second cluster: route without a next hop": machines.routes[orphaned],
        "second cluster: disk": machines.add_disk(f"pvc-{uuid.uuid4()}", manifests.claim("shop/ledger")),
    }
    owners = (
        manifests.service("shop/web"),
        internal,
        manifests.ingress("shop/storefront"),
        manifests.gateway("shop/edge"),
    )
    for owner in owners:
        id = balancers.create(with_uid(owner), [instance])
        made |= _named(f"second cluster's {owner['kind']} {key_of(owner)}", balancers.parts[id])
    return made


def _hold_address(server: GcpServer, home: Home, service: Object, rule: str) -> str:
    """The controller reserves the address while it works, and leaves it if it is interrupted."""
    found, id = server.get(rule), home.in_region("addresses", services.name_of(service))
    if links.parse(id) not in server.store:
        description = described({"service-name": key_of(service)})
        server.insert(id, address=found["IPAddress"], addressType=found["loadBalancingScheme"], description=description)
    return id


def _named(whose: str, parts: list[Part]) -> dict[str, str]:
    refs = [links.parse(part.id) for part in parts]
    return {f"{whose}: {ref.kind.singular} {ref.name}": str(ref) for ref in refs}
