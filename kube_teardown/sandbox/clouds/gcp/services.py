"""What Google's cloud controller makes for a Service, in the order of making. The forwarding rule is last."""

import hashlib

from kube_teardown.sandbox.clouds.gcp import links
from kube_teardown.sandbox.clouds.gcp.home import Home, Part, described
from kube_teardown.sandbox.objects import Object, dig, key_of, uid_of

INTERNAL = {"networking.gke.io/load-balancer-type": "Internal"}
_OLDER_TYPE = "cloud.google.com/load-balancer-type"
_SHARES_BACKEND = "alpha.cloud.google.com/load-balancer-backend-share"
_PACE = {"checkIntervalSec": 8, "timeoutSec": 1, "healthyThreshold": 1, "unhealthyThreshold": 3}
_KUBE_PROXY = 10256


def name_of(service: Object) -> str:
    return f"a{uid_of(service).replace('-', '')}"[:32]


def is_internal(service: Object) -> bool:
    annotations = dig(service, "metadata", "annotations") or {}
    return any(annotations.get(key, "").lower() == "internal" for key in (*INTERNAL, _OLDER_TYPE))


class ServiceParts:
    def __init__(self, home: Home, service: Object, ip: str, instances: list[str]):
        self._home, self._service, self._ip, self._instances = home, service, ip, instances
        self._name, spec = name_of(service), service["spec"]
        self._ports = sorted(port["port"] for port in spec["ports"])
        self._protocol = spec["ports"][0].get("protocol", "TCP")
        self._shares_check = spec.get("externalTrafficPolicy") != "Local"
        self._check = f"k8s-{home.provider_uid}-node" if self._shares_check else self._name
        self._probe = {"port": spec.get("healthCheckNodePort", _KUBE_PROXY), "requestPath": "/healthz"}
        self._affinity = "CLIENT_IP" if spec.get("sessionAffinity") == "ClientIP" else "NONE"
        self._description = described({"service-name": key_of(service)})
        self._with_ip = described({"service-name": key_of(service), "service-ip": ip}, comma=", ")

    def all(self) -> list[Part]:
        firewall = self._home.firewall(
            f"k8s-fw-{self._name}",
            [str(port) for port in self._ports],
            self._protocol.lower(),
            description=self._with_ip,
            sourceRanges=self._service["spec"].get("loadBalancerSourceRanges") or ["0.0.0.0/0"],
            destinationRanges=[self._ip],
        )
        return [firewall, *(self._internal() if is_internal(self._service) else self._external())]

    def _external(self) -> list[Part]:
        home, shared = self._home, self._shares_check
        firewall = home.firewall(
            f"{self._check}-http-hc" if shared else f"k8s-{self._name}-http-hc",
            [str(self._probe["port"])],
            shared=shared,
            description=described({"cluster-id": home.provider_uid}) if shared else self._with_ip,
            destinationRanges=[self._ip],
        )
        probing = _PACE | self._probe | {"description": described({"service-name": self._check})}
        check = Part(home.in_project("httpHealthChecks", self._check), probing, shared)
        pool = Part(
            home.in_region("targetPools", self._name),
            {
                "description": self._description,
                "instances": self._instances,
                "sessionAffinity": self._affinity,
                "healthChecks": [check.id],
            },
        )
        return [firewall, check, pool, self._rule(portRange=f"{self._ports[0]}-{self._ports[-1]}", target=pool.id)]

    def _internal(self) -> list[Part]:
        home, shared = self._home, self._shares_check
        firewall = home.firewall(f"{self._check}-hc", [str(self._probe["port"])], shared=shared)
        probing = {"type": "HTTP", "httpHealthCheck": self._probe, "description": None if shared else self._description}
        check = Part(home.in_project("healthChecks", self._check), _PACE | probing, shared)
        groups = self._groups()
        shares_backend = shared and dig(self._service, "metadata", "annotations", _SHARES_BACKEND) == "true"
        backend = Part(
            home.in_region("backendServices", self._shared_backend() if shares_backend else self._name),
            {
                "description": "" if shares_backend else self._description,
                "protocol": self._protocol,
                "loadBalancingScheme": "INTERNAL",
                "sessionAffinity": self._affinity,
                "healthChecks": [check.id],
                "backends": [{"group": group.id} for group in groups],
            },
            shares_backend,
        )
        rule = self._rule(
            loadBalancingScheme="INTERNAL",
            backendService=backend.id,
            ports=[str(port) for port in self._ports],
            network=home.network,
            subnetwork=home.subnetwork,
        )
        return [firewall, check, *groups, backend, rule]

    def _groups(self) -> list[Part]:
        home, groups = self._home, dict[str, Part]()
        for instance in map(links.parse, self._instances):
            id = str(instance._replace(collection="instanceGroups", name=f"k8s-ig--{home.provider_uid}"))
            group = groups.setdefault(id, Part(id, {"network": home.network, "subnetwork": home.subnetwork}, True))
            group.members.append({"instance": instance.link, "status": "RUNNING"})
        return list(groups.values())

    def _shared_backend(self) -> str:
        affinity = self._service["spec"].get("sessionAffinity", "None")
        digest = hashlib.sha1(affinity.encode(), usedforsecurity=False).hexdigest()[:16]
        return f"k8s-{self._home.provider_uid}-internal-{self._protocol.lower()}-nmv1-{digest}"

    def _rule(self, **more: object) -> Part:
        fields = {"description": self._description, "IPAddress": self._ip, "IPProtocol": self._protocol}
        return Part(self._home.in_region("forwardingRules", self._name), fields | more)
