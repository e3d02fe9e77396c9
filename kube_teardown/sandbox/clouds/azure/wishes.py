"""What a Service asks of Azure's controller, read from its spec and annotations."""

from dataclasses import dataclass

from kube_teardown.sandbox.objects import Object, dig, key_of, uid_of

PREFIX = "service.beta.kubernetes.io/azure-"


@dataclass(frozen=True)
class Port:
    protocol: str
    number: int
    node_port: int


@dataclass(frozen=True)
class Wish:
    key: str
    name: str
    """How the names of its frontend, rules and probes begin."""
    ports: tuple[Port, ...]
    internal: bool = False
    subnet: str = ""
    ip: str = ""
    address_name: str = ""
    address_group: str = ""
    sources: tuple[str, ...] = ()
    denies_others: bool = False
    shares_rule: bool = False
    private_link: bool = False
    private_link_name: str = ""
    private_link_group: str = ""
    family: str = "IPv4"
    health_port: int = 0
    """Where a Node says whether it has one of the Service's pods, if the traffic policy is `Local`."""

    @property
    def suffix(self) -> str:
        return "-IPv6" if self.family == "IPv6" else ""


def wish_of(service: Object) -> Wish:
    annotations, spec = dig(service, "metadata", "annotations") or {}, service.get("spec", {})

    def asked(name: str) -> str:
        return str(annotations.get(PREFIX + name, ""))

    ports = spec.get("ports") or [{"port": 80}]
    return Wish(
        key=key_of(service),
        name=f"a{uid_of(service).replace('-', '')}"[:32],
        ports=tuple(Port(p.get("protocol", "TCP"), p["port"], p.get("nodePort") or p["port"]) for p in ports),
        internal=asked("load-balancer-internal") == "true",
        subnet=asked("load-balancer-internal-subnet"),
        ip=asked("load-balancer-ipv4") or spec.get("loadBalancerIP", ""),
        address_name=asked("pip-name"),
        address_group=asked("load-balancer-resource-group"),
        sources=tuple(spec.get("loadBalancerSourceRanges", ())),
        denies_others=asked("deny-all-except-load-balancer-source-ranges") == "true",
        shares_rule=asked("shared-securityrule") == "true",
        private_link=asked("pls-create") == "true",
        private_link_name=asked("pls-name"),
        private_link_group=asked("pls-resource-group"),
        health_port=spec.get("healthCheckNodePort", 0),
    )
