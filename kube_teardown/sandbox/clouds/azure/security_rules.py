"""The rules by which Azure's controller opens the security group to a Service's address."""

import hashlib

from kube_teardown.sandbox.clouds.azure import ids
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.clouds.azure.wishes import Wish
from kube_teardown.sandbox.objects import Object


class SecurityRules:
    def __init__(self, network: Network):
        self._group, self._resources = network.security_group, network.resources

    def open(self, wish: Wish, ip: str) -> list[str]:
        """As today's controller does: one rule for all Services with the same protocol, sources and ports."""
        sources, made = _sources(wish), []
        for protocol in sorted({port.protocol for port in wish.ports}) if sources else ():
            ports = sorted(str(port.number) for port in wish.ports if port.protocol == protocol)
            text = "_".join((protocol.title(), ",".join(sources), ",".join(ports)))
            digest = hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
            source = {"sourceAddressPrefixes": sources} if len(sources) > 1 else {"sourceAddressPrefix": sources[0]}
            properties = {"protocol": protocol.title(), "destinationPortRanges": ports, **source}
            made.append(self.add(f"k8s-azure-lb_allow_{wish.family}_{digest}", properties, ip))
        if wish.sources and wish.denies_others:
            properties = {"protocol": "*", "access": "Deny", "sourceAddressPrefix": "*", "destinationPortRange": "*"}
            made.append(self.add(f"k8s-azure-lb_deny-all_{wish.family}", properties, ip))
        return made

    def open_in_tree(self, wish: Wish, ip: str) -> list[str]:
        """As the provider inside Kubernetes did: a rule for each port and source, shared only on request."""
        owner = "shared" if wish.shares_rule else wish.name
        return [
            self.add(
                f"{owner}-{port.protocol}-{port.number}-{source.replace('/', '_')}",
                {
                    "protocol": port.protocol.title(),
                    "sourceAddressPrefix": source,
                    "destinationPortRange": str(port.number),
                },
                ip,
            )
            for port in wish.ports
            for source in _sources(wish)
        ]

    def add(self, name: str, properties: Object, destination: str) -> str:
        """Adds the destination to the rule of that name, which is made if need be."""
        id = f"{self._group}/securityRules/{name}"
        with self._resources.lock:
            if not (rule := self._resources.get(id)):
                defaults = {"access": "Allow", "direction": "Inbound", "sourcePortRange": "*"}
                rule = {"name": name, "properties": defaults | properties | {"priority": self._priority(properties)}}
            self._write(id, rule, [*destinations_of(rule), destination])
        return id

    def close(self, id: str, destination: str) -> None:
        if rule := self._resources.get(id):
            self._write(id, rule, [each for each in destinations_of(rule) if each != destination])

    def _write(self, id: str, rule: Object, destinations: list[str]) -> None:
        if not (destinations := sorted(set(destinations))):
            self._resources.delete(id)
            return
        is_single = len(destinations) == 1 and not ids.name_of(id).startswith("shared-")
        rule["properties"]["destinationAddressPrefix"] = destinations[0] if is_single else None
        rule["properties"]["destinationAddressPrefixes"] = [] if is_single else destinations
        self._resources.put(id, rule)

    def _priority(self, properties: Object) -> int:
        taken = {rule["properties"]["priority"] for rule in self._resources[self._group]["properties"]["securityRules"]}
        order = range(4095, 499, -1) if properties.get("access") == "Deny" else range(500, 4096)
        return next(priority for priority in order if priority not in taken)


def destinations_of(rule: Object) -> list[str]:
    single = rule["properties"].get("destinationAddressPrefix")
    return [single] if single else list(rule["properties"].get("destinationAddressPrefixes", ()))


def _sources(wish: Wish) -> list[str]:
    return sorted(wish.sources) or ([] if wish.internal else ["Internet"])
