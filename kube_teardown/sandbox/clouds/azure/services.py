"""What Azure's controller makes for a Service, and removes again, when its cluster has the default name."""

from dataclasses import dataclass, field

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.kinds import FRONTENDS, POOLS, PROBES, RULES
from kube_teardown.sandbox.clouds.azure.machines import Machines
from kube_teardown.sandbox.clouds.azure.network import Network
from kube_teardown.sandbox.clouds.azure.security_rules import SecurityRules
from kube_teardown.sandbox.clouds.azure.wishes import Port, Wish
from kube_teardown.sandbox.objects import Object, dig

CLUSTER = "kubernetes"
_SERVICE_TAGS = ("k8s-azure-service", "service")


@dataclass
class Exposure:
    """One Service's place on a load balancer. Its attributes are ids, but for `ip`."""

    wish: Wish
    balancer: str
    frontend: str = ""
    ip: str = ""
    address: str = ""
    private_link: str = ""
    rules: list[str] = field(default_factory=list)
    """Its load balancing rules and their probes."""
    security_rules: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """Its frontend, or its first rule if the frontend is another Service's."""
        return self.frontend if ids.name_of(self.frontend).startswith(self.wish.name) else self.rules[0]

    @property
    def pool(self) -> str:
        return f"{self.balancer}/{POOLS}/{CLUSTER}{self.wish.suffix}"

    @property
    def parts(self) -> set[str]:
        """What bears its name."""
        named = (self.frontend, self.address, *self.rules, *self.security_rules)
        return {each for each in named if self.wish.name in ids.name_of(each)} | {self.private_link} - {""}


class Services:
    """The caller holds the lock."""

    def __init__(self, network: Network, machines: Machines):
        self._network, self._resources, self._machines = network, network.resources, machines
        self._security = SecurityRules(network)

    def expose(self, wish: Wish, in_tree: bool) -> Exposure:
        made = Exposure(wish, self._network.id_of(kinds.BALANCER, CLUSTER + "-internal" * wish.internal))
        if not wish.internal:
            made.address = self._address(wish, in_tree)
        empty: Object = {"properties": {part: [] for part in (FRONTENDS, POOLS, RULES, PROBES)}}
        body = self._resources.get(made.balancer) or empty | {"location": self._network.region}
        parts = body["properties"]
        if made.pool not in self._resources:
            parts[POOLS].append({"name": ids.name_of(made.pool)})
        made.frontend = f"{made.balancer}/{FRONTENDS}/{self._frontend(made, parts[FRONTENDS])}"
        for port in wish.ports:
            _add_rule(made, port, parts)
        self._resources.put(made.balancer, body | {"sku": {"name": "Standard"}})
        private = self._resources[made.frontend]["properties"].get("privateIPAddress")
        made.ip = private or self._network.ip_of(made.address)
        made.security_rules = (self._security.open_in_tree if in_tree else self._security.open)(wish, made.ip)
        if wish.private_link and not in_tree:
            made.private_link = self._private_link(made)
        for machine in self._machines.alive() if wish.family == "IPv4" else ():
            self._machines.join(machine, made.pool)
        return made

    def withdraw(self, made: Exposure) -> None:
        for rule in made.security_rules:
            self._security.close(rule, made.ip)
        if body := self._resources.get(made.balancer):
            self._leave_balancer(made, body)
        if made.address and (address := self._resources.get(made.address)):
            self._leave_address(made, address)

    def _address(self, wish: Wish, in_tree: bool) -> str:
        network = self._network
        name = wish.address_name or f"{CLUSTER}-{wish.name}{wish.suffix}"
        id = network.id_of(kinds.ADDRESS, name, wish.address_group)
        if wish.ip and not wish.address_name:
            listed = self._resources.find(kinds.ADDRESS, ids.group_of(id))
            id = next((each["id"] for each in listed if each["properties"]["ipAddress"] == wish.ip), f"{id}-missing")
        if not (wish.ip or wish.address_name):
            names = ("service", "kubernetes-cluster-name") if in_tree else (_SERVICE_TAGS[0], "k8s-azure-cluster-name")
            return network.add_address(name, {names[0]: wish.key, names[1]: CLUSTER}, wish.address_group, wish.family)
        found = self._resources[id]
        if tag := _service_tag(found):
            self._resources.set_tags(id, found["tags"] | {tag: f"{found['tags'][tag]},{wish.key}"})
        return str(found["id"])

    def _frontend(self, made: Exposure, frontends: list[Object]) -> str:
        """Returns the name of the one that has the Service's address, which is added if there is none."""
        wish = made.wish
        for each in frontends:
            has_ip = wish.ip and each["properties"].get("privateIPAddress") == wish.ip
            if has_ip or dig(each, "properties", "publicIPAddress", "id") == made.address:
                return str(each["name"])
        properties: Object = {"publicIPAddress": {"id": made.address}}
        if wish.internal:
            subnet = self._network.add_subnet(wish.subnet) if wish.subnet else self._network.subnet
            properties = {"subnet": {"id": subnet}, "privateIPAllocationMethod": "Static" if wish.ip else "Dynamic"}
            properties |= {"privateIPAddress": wish.ip or None}
        frontends.append({"name": f"{_stem(wish)}{wish.suffix}", "properties": properties})
        return str(frontends[-1]["name"])

    def _private_link(self, made: Exposure) -> str:
        wish, subnet = made.wish, self._network.subnet
        name = wish.private_link_name or f"pls-{ids.name_of(made.frontend)}"
        own_address = {"primary": True, "privateIPAllocationMethod": "Dynamic", "subnet": {"id": subnet}}
        properties = {
            "loadBalancerFrontendIpConfigurations": [{"id": made.frontend}],
            "ipConfigurations": [{"name": f"{name}-dynamic-0"[-80:], "properties": own_address}],
        }
        tags = {"k8s-azure-owner-service": wish.key, "k8s-azure-cluster-name": CLUSTER}
        return self._network.make(kinds.PRIVATE_LINK, name, properties, wish.private_link_group, tags=tags)

    def _leave_balancer(self, made: Exposure, body: Object) -> None:
        parts = body["properties"]
        for part in (RULES, PROBES):
            parts[part] = [each for each in parts[part] if each["id"] not in made.rules]
        if all(dig(each, "properties", "frontendIPConfiguration", "id") != made.frontend for each in parts[RULES]):
            for link in self._resources.users_of(made.frontend):
                if ids.is_a(link.source, kinds.PRIVATE_LINK):
                    self._remove_private_link(link.source)
            parts[FRONTENDS] = [each for each in parts[FRONTENDS] if each["id"] != made.frontend]
        if parts[FRONTENDS]:
            self._resources.put(made.balancer, body)
            return
        self._machines.leave(made.balancer)
        for user in self._resources.users_of(made.balancer):
            if ids.is_a(ids.top_of(user.source), kinds.SCALE_SET):
                return  # Another cluster's scale set holds it. The real controller would try for ever.
        self._resources.delete(made.balancer)

    def _remove_private_link(self, id: str) -> None:
        for connection in self._resources.users_of(id):
            with self._resources.editing(ids.top_of(connection.source)) as endpoint:
                endpoint["properties"]["privateLinkServiceConnections"] = []
        self._resources.delete(id)

    def _leave_address(self, made: Exposure, address: Object) -> None:
        if not (tag := _service_tag(address)):
            return
        if others := [key for key in address["tags"][tag].split(",") if key != made.wish.key]:
            self._resources.set_tags(made.address, address["tags"] | {tag: ",".join(others)})
        elif not self._resources.users_of(made.address):
            self._resources.delete(made.address)


def _service_tag(address: Object) -> str:
    """The tag that lists an address's Services. The user's own address has none."""
    tags = address.get("tags", {})
    is_managed = CLUSTER in (tags.get("k8s-azure-cluster-name"), tags.get("kubernetes-cluster-name"))
    return next((tag for tag in _SERVICE_TAGS if tags.get(tag) and is_managed), "")


def _stem(wish: Wish) -> str:
    return f"{wish.name}-{wish.subnet}" if wish.internal and wish.subnet else wish.name


def _add_rule(made: Exposure, port: Port, parts: Object) -> None:
    name = f"{_stem(made.wish)}-{port.protocol}-{port.number}{made.wish.suffix}"
    rule: Object = {
        "protocol": port.protocol.title(),
        "frontendIPConfiguration": {"id": made.frontend},
        "backendAddressPool": {"id": made.pool},
        "frontendPort": port.number,
        "backendPort": port.number,
        "loadDistribution": "Default",
        "disableOutboundSnat": False,
        "enableFloatingIP": True,
    }
    made.rules.append(f"{made.balancer}/{RULES}/{name}")
    if port.protocol == "TCP":
        rule["enableTcpReset"] = True
    if port.protocol == "TCP" or made.wish.health_port:
        made.rules.append(probe := f"{made.balancer}/{PROBES}/{name}")
        rule["probe"] = {"id": probe}
        check = {"protocol": "Tcp", "port": port.node_port, "intervalInSeconds": 5, "numberOfProbes": 2}
        if made.wish.health_port:
            check |= {"protocol": "Http", "port": made.wish.health_port, "requestPath": "/healthz"}
        parts[PROBES].append({"name": name, "properties": check})
    parts[RULES].append({"name": name, "properties": rule})
