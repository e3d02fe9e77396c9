"""What GKE's Gateway controller makes for a Gateway. Its source is closed, so this follows its published output."""

from kube_teardown.sandbox.clouds.gcp import links
from kube_teardown.sandbox.clouds.gcp.home import HEALTH_CHECKERS, Home, Part
from kube_teardown.sandbox.clouds.gcp.ingresses import digest, trimmed
from kube_teardown.sandbox.clouds.gcp.places import number_of
from kube_teardown.sandbox.objects import Object, key_of

_KEYS = {
    "addresses": "addresses",
    "backendServices": "backend-services",
    "firewalls": "firewalls",
    "forwardingRules": "forwarding-rules",
    "healthChecks": "health-checks",
    "sslCertificates": "ssl-certificates",
    "targetHttpProxies": "target-http-proxies",
    "targetHttpsProxies": "target-https-proxies",
    "urlMaps": "url-maps",
}


def parts(home: Home, gateway: Object) -> list[Part]:
    """In the order of making. The forwarding rule is last."""
    prefix = f"gkegw1-{digest(f'gateways of {home.kube_system_uid}', 4)}"
    namespace, name = key_of(gateway).replace(".", "-").split("/")

    def part(collection: str, words: tuple[str, ...], shared: bool = False, **fields: object) -> Part:
        suffix = digest(";".join((collection, *words)), 12)
        return Part(home.in_project(collection, f"{prefix}-{trimmed(36, *words)}-{suffix}"), fields, shared)

    own, not_found, managed = (namespace, name), (namespace, "gw-serve404", "80"), "EXTERNAL_MANAGED"
    ranges = list(HEALTH_CHECKERS[:2])
    firewall = home.firewall(f"{prefix}-l7-default-global", ["0-65535"], shared=True, sourceRanges=ranges)
    check = part("healthChecks", not_found, True, type="HTTP", httpHealthCheck={"requestPath": "/"})
    backend = part("backendServices", not_found, True, healthChecks=[check.id], loadBalancingScheme=managed)
    url_map = part("urlMaps", own, defaultService=backend.id)
    proxy = part("targetHttpProxies", own, urlMap=url_map.id)
    named = [each["value"] for each in gateway["spec"].get("addresses", ()) if each.get("type") == "NamedAddress"]
    reserved = [] if named else [part("addresses", own)]
    address = home.in_project("addresses", named[0]) if named else reserved[0].id
    rule = part(
        "forwardingRules", own, target=proxy.id, IPAddress=address, portRange="80-80", loadBalancingScheme=managed
    )
    return [firewall, check, backend, url_map, proxy, *reserved, rule]


def annotations(made: list[Part]) -> dict[str, str]:
    """They name a project by its number."""
    refs = [links.parse(part.id) for part in made]
    return {
        f"networking.gke.io/{key}": ", ".join(
            f"/{ref._replace(project=number_of(ref.project))}" for ref in refs if ref.collection == collection
        )
        for collection, key in _KEYS.items()
    }
