"""One cluster's load balancers: made, kept in step with its instances, and removed as its controllers would."""

from contextlib import suppress

from kube_teardown.sandbox.clouds.gcp import gateways, links, services
from kube_teardown.sandbox.clouds.gcp.errors import GoogleError
from kube_teardown.sandbox.clouds.gcp.home import Home, Part
from kube_teardown.sandbox.clouds.gcp.ingresses import IngressParts
from kube_teardown.sandbox.clouds.gcp.server import GcpServer
from kube_teardown.sandbox.objects import Object


class Balancers:
    """A load balancer's id is that of its forwarding rule. Callers hold the server's lock."""

    def __init__(self, server: GcpServer, home: Home):
        self._server, self._home = server, home
        self.parts: dict[str, list[Part]] = {}
        self.annotations: dict[str, dict[str, str]] = {}
        self.served: dict[str, Object] = {}
        """The object of each that its controller has not removed yet."""
        self.passed_over: set[str] = set()
        """Parts that the controller leaves, as it does where it is refused."""

    def create(self, owner: Object, instances: list[str]) -> str:
        parts, annotations = self.plan(owner, instances)
        self.build(parts)
        id = parts[-1].id
        self.parts[id], self.annotations[id], self.served[id] = parts, annotations, owner
        return id

    def plan(self, owner: Object, instances: list[str]) -> tuple[list[Part], dict[str, str]]:
        if owner["kind"] == "Ingress":
            ingress = IngressParts(self._home, owner, instances)
            return (parts := ingress.all()), ingress.annotations(parts)
        if owner["kind"] == "Gateway":
            return (parts := gateways.parts(self._home, owner)), gateways.annotations(parts)
        side = "INTERNAL" if services.is_internal(owner) else "EXTERNAL"
        ip = owner["spec"].get("loadBalancerIP") or self._server.store.new_ip(side)
        return services.ServiceParts(self._home, owner, ip, instances).all(), {}

    def build(self, parts: list[Part]) -> None:
        store = self._server.store
        for part in parts:
            if (ref := links.parse(part.id)) not in store:
                self._server.insert(part.id, **part.fields)
                store.members(ref).extend(part.members)

    def delete(self, id: str) -> None:
        self.served.pop(id, None)
        needed = {part.id for other in self.served for part in self.parts[other]}
        for part in reversed(self.parts.get(id, ())):
            if part.id not in needed and part.id not in self.passed_over:
                with suppress(GoogleError):  # It is in use.
                    self._server.delete(part.id)

    def follow(self, instances: list[str]) -> None:
        """Gives each target pool the cluster's present instances."""
        for part in (part for id in self.served for part in self.parts[id]):
            if (ref := links.parse(part.id)).collection == "targetPools" and ref in self._server.store:
                self._server.patch(part.id, instances=instances)
