"""What Google's Ingress controller makes for an Ingress, in the order of making. The forwarding rule is last."""

import hashlib
import string
from collections.abc import Collection

from kube_teardown.sandbox.clouds.gcp.home import HEALTH_CHECKERS, Home, Part, described
from kube_teardown.sandbox.objects import Object, dig, key_of

STATIC_IP = "kubernetes.io/ingress.global-static-ip-name"
PRE_SHARED = "ingress.gcp.kubernetes.io/pre-shared-cert"
_STATUS_KEYS = {
    "urlMaps": "url-map",
    "targetHttpProxies": "target-proxy",
    "targetHttpsProxies": "https-target-proxy",
    "sslCertificates": "ssl-cert",
    "addresses": "static-ip",
    "forwardingRules": "forwarding-rule",
}


def digest(text: str, length: int = 8) -> str:
    alphabet = string.digits + string.ascii_lowercase
    return "".join(alphabet[byte % 36] for byte in hashlib.sha256(text.encode()).digest()[:length])


def trimmed(room: int, *fields: str) -> str:
    """Joins the fields, each cut by its share of what does not fit."""
    total = sum(map(len, fields))
    if total <= room:
        return "-".join(fields)
    lengths = [len(each) - len(each) * (total - room) // total - 1 for each in fields]
    spare = room - sum(lengths)
    return "-".join(each[: length + (n < spare)] for n, (each, length) in enumerate(zip(fields, lengths, strict=True)))


class IngressParts:
    def __init__(self, home: Home, ingress: Object, instances: Collection[str]):
        self._home, self._ingress, self._instances = home, ingress, instances
        self._namespace, name = key_of(ingress).split("/")
        self._cluster = digest(home.kube_system_uid)
        suffix = digest(f"{home.kube_system_uid};{self._namespace};{name}")
        self._name = f"{self._cluster}-{trimmed(36, self._namespace, name)}-{suffix}".replace(".", "-")
        self._asked = dig(ingress, "metadata", "annotations") or {}
        self._described = {"description": described({"ingress-name": key_of(ingress)})}

    def all(self) -> list[Part]:
        home = self._home
        firewall = home.firewall(
            f"k8s-fw-l7--{home.provider_uid}",
            ["8080"],
            shared=True,
            description="GCE L7 firewall rule",
            sourceRanges=list(HEALTH_CHECKERS[:2]),
        )
        backend = self._backend()
        url_map = self._part("urlMaps", "um", defaultService=backend[-1].id)
        proxy = self._part("targetHttpProxies", "tp", urlMap=url_map.id, **self._described)
        own_certificates = [self._certificate(each) for each in self._ingress["spec"].get("tls", ())]
        given = [home.in_project("sslCertificates", n) for n in self._asked.get(PRE_SHARED, "").split(",") if n]
        address = home.in_project("addresses", self._asked[STATIC_IP]) if STATIC_IP in self._asked else None
        secure: list[Part] = []
        if certificates := [*given, *(each.id for each in own_certificates)]:
            if not address:  # Two rules can share only an address that is reserved.
                secure.append(self._part("addresses", "fr"))
                address = secure[0].id
            fields = self._described | {"urlMap": url_map.id, "sslCertificates": certificates}
            secure += [*own_certificates, self._part("targetHttpsProxies", "ts", **fields)]
            secure.append(self._rule("fs", secure[-1], address, 443))
        return [firewall, *backend, url_map, proxy, *secure, self._rule("fr", proxy, address, 80)]

    def annotations(self, parts: list[Part]) -> dict[str, str]:
        status: dict[str, list[str]] = {}
        for part in parts:
            *_, collection, name = part.id.split("/")
            if key := "https-forwarding-rule" if name.startswith("k8s2-fs-") else _STATUS_KEYS.get(collection):
                status.setdefault(key, []).append(name)
            elif collection == "backendServices":
                status["backends"] = [described({name: "HEALTHY"}, "")]
        if PRE_SHARED in self._asked:
            status.setdefault("ssl-cert", []).insert(0, self._asked[PRE_SHARED])
        return {f"ingress.kubernetes.io/{key}": ",".join(names) for key, names in status.items()}

    def _backend(self) -> list[Part]:
        """The endpoint group of the default backend, and its health check and backend service. All have one name."""
        home, namespace = self._home, self._namespace
        service = dig(self._ingress, "spec", "defaultBackend", "service")
        if not service:
            namespace, service = "kube-system", {"name": "default-http-backend"}
        name, port = service["name"], str(dig(service, "port", "number") or 80)
        suffix = hashlib.sha256(f"{home.uid[:8]};{namespace};{name};{port}".encode()).hexdigest()[:8]
        shared = f"k8s1-{home.uid[:8]}-{trimmed(38, namespace, name, port)}-{suffix}"
        about = {"cluster-uid": home.kube_system_uid, "namespace": namespace, "service-name": name, "port": port}
        group: Object = {
            "description": described(about, ""),
            "networkEndpointType": "GCE_VM_IP_PORT",
            "network": home.network,
            "subnetwork": home.subnetwork,
        }
        check: Object = {
            "description": "Default kubernetes L7 Loadbalancing health check for NEG.",
            "type": "HTTP",
            "httpHealthCheck": {"portSpecification": "USE_SERVING_PORT", "requestPath": "/"},
        }
        group_id, check_id = home.in_zone("networkEndpointGroups", shared), home.in_project("healthChecks", shared)
        backend: Object = {
            "description": described({"service-name": f"{namespace}/{name}", "service-port": port}),
            "healthChecks": [check_id],
            "backends": [{"group": group_id, "balancingMode": "RATE", "maxRatePerEndpoint": 1}],
        }
        in_zone = home.in_zone("instances", "")
        endpoints = [{"instance": id.removeprefix(in_zone)} for id in self._instances if id.startswith(in_zone)]
        return [
            Part(group_id, group, True, endpoints),
            Part(check_id, check, True),
            Part(home.in_project("backendServices", shared), backend, True),
        ]

    def _certificate(self, tls: Object) -> Part:
        content = hashlib.sha256(tls.get("secretName", "").encode()).hexdigest()[:16]
        name = f"k8s2-cr-{self._cluster}-{digest(self._name, 16)}-{content}"
        return Part(self._home.in_project("sslCertificates", name), {})

    def _rule(self, short: str, proxy: Part, address: str | None, port: int) -> Part:
        fields = self._described | {"target": proxy.id, "IPAddress": address, "portRange": f"{port}-{port}"}
        return self._part("forwardingRules", short, **fields)

    def _part(self, collection: str, short: str, **fields: object) -> Part:
        return Part(self._home.in_project(collection, f"k8s2-{short}-{self._name}"), fields)
