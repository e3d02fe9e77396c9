"""The controllers that give Services, Ingresses and Gateways a load balancer in the cloud."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass

from kube_teardown.sandbox.objects import Object, dig, finalizers_of, is_deleting, key_of, uid_of
from kube_teardown.sandbox.standins.base import RETRY_SECONDS, Item, StandIn
from kube_teardown.sandbox.standins.site import Site

GROUP = "alb.ingress.kubernetes.io/group.name"
AWS_FINALIZER = "service.k8s.aws/resources"
AWS_REQUEST = {
    "service.beta.kubernetes.io/aws-load-balancer-type": "external",
    "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "instance",
}
"""With these annotations a Service of any type gets a load balancer from the AWS Load Balancer Controller."""


def address_of(found: Object | None) -> object:
    return dig(found, "status", "loadBalancer", "ingress") or dig(found, "status", "addresses")


def _asks_aws(found: Object) -> bool:
    return AWS_REQUEST.items() <= (dig(found, "metadata", "annotations") or {}).items()


def _can_have_address(found: Object) -> bool:
    return bool(found["kind"] != "Service" or found["spec"]["type"] == "LoadBalancer")


def _is_ip(address: str) -> bool:
    return address.replace(".", "").isdigit()


@dataclass
class _Balancer:
    id: str
    owner: Object
    group: str | None


class LoadBalancer(StandIn):
    name = "load-balancer"
    watches = ("Service", "Ingress", "Gateway")
    needs_requests = True

    def __init__(self, site: Site):
        super().__init__(site)
        self.sharing: dict[str, str] = {}
        """A group for an object's key. Like Ingresses with GROUP, a group has one load balancer until its last goes."""
        self.waits_for_routes = False
        """Whether a Gateway stays while a route names it, as under the AWS Load Balancer Controller 2.13 to 2.17."""
        self._balancers: dict[Item, _Balancer] = {}
        self._groups_lock = threading.Lock()
        site.listen(self.plane.informer("IngressClass"), lambda found, gone: site.wake("classes"))

    def reconcile(self, item: Item, found: Object | None) -> None:
        balancer = self._balancers.get(item)
        if balancer and (found is None or uid_of(found) != uid_of(balancer.owner)):
            if item.key not in self.site.without_finalizer:
                # Someone took the finalizer off by force, and the load balancer leaks.
                del self._balancers[item]
            elif not self._remove(item, balancer.owner):
                return
        if found is None or not self.site.holds(lambda: self._has_class(found), item, "classes"):
            return
        if not is_deleting(found) and (_can_have_address(found) or _asks_aws(found)):
            self._ensure(item, found)
        elif item.kind == "Gateway" and self.waits_for_routes and self._has_routes(found):
            self.warn(found, "FailedDeleteRoutesAttached", "Gateway deletion invoked with routes attached")
            self.site.queue.add(item, RETRY_SECONDS)
        elif self._is_ours(item, found) and self._remove(item, found):
            self.remove_finalizers(found, self._finalizer_for(balancer.owner if balancer else found))

    def _finalizer_for(self, found: Object) -> str:
        return AWS_FINALIZER if _asks_aws(found) else self.site.cloud.dialect.finalizers[found["kind"]]

    def _has_routes(self, gateway: Object) -> bool:
        return any(
            f"{ref.get('namespace', route['metadata']['namespace'])}/{ref['name']}" == key_of(gateway)
            for route in self.plane.list("HTTPRoute")
            for ref in dig(route, "spec", "parentRefs") or ()
            if ref.get("kind", "Gateway") == "Gateway"
        )

    def _is_ours(self, item: Item, found: Object) -> bool:
        return item in self._balancers or self._finalizer_for(found) in finalizers_of(found)

    def _has_class(self, found: Object) -> bool:
        name = dig(found, "spec", "ingressClassName")
        return not name or self.cached("IngressClass", name) is not None

    def _ensure(self, item: Item, found: Object) -> None:
        if item.key not in self.site.without_finalizer:
            found = self.add_finalizers(found, self._finalizer_for(found))
        if item not in self._balancers:
            self._join(item, found)
        if _can_have_address(found) and not address_of(found):
            self._publish(item, found, self._balancers[item].id)

    def _publish(self, item: Item, found: Object, id: str) -> None:
        address = self.site.cloud.address(id)
        if annotations := self.site.cloud.annotations(id):
            found = self.plane.patch(item.kind, item.key, {"metadata": {"annotations": annotations}})
        if item.kind == "Gateway":
            type = "IPAddress" if _is_ip(address) else "Hostname"
            self.set_status(found, {"addresses": [{"type": type, "value": address}]})
        else:
            self.set_status(found, {"loadBalancer": {"ingress": [{"ip" if _is_ip(address) else "hostname": address}]}})

    def _remove(self, item: Item, owner: Object) -> bool:
        if not self.cloud_allows(item, owner, "SyncLoadBalancerFailed"):
            return False
        if balancer := self._balancers.get(item):
            if not self.has_taken_its_time(item, balancer.id):
                return False
            self._leave(item, balancer)
            if item.kind == "Service":
                self.emit(owner, "DeletedLoadBalancer", "Deleted load balancer")
        return True

    def _join(self, item: Item, found: Object) -> None:
        group = dig(found, "metadata", "annotations", GROUP) or self.sharing.get(item.key)
        with self._groups_lock if group else nullcontext():
            members = self._members(group)
            id = members[0].id if members else self.site.cloud.create("load-balancer", item.key, found)
            self._balancers[item] = _Balancer(id, found, group)

    def _leave(self, item: Item, balancer: _Balancer) -> None:
        with self._groups_lock if balancer.group else nullcontext():
            if len(self._members(balancer.group)) <= 1:
                self.site.cloud.delete("load-balancer", balancer.id)
            del self._balancers[item]

    def _members(self, group: str | None) -> list[_Balancer]:
        return [each for each in list(self._balancers.values()) if each.group == group] if group else []
