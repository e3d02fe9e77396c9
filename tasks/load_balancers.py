"""Load balancers go before the nodes: the controller that removes them runs there."""

import time
from collections.abc import Iterator

from kube_teardown import durations, findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import EVENTS, GATEWAYS, INGRESSES, SERVICES, Entrance
from kube_teardown.kube.view import View
from kube_teardown.report import StepReport
from kube_teardown.tasks.step import InClusterStep

CLEAN_UP_FINALIZERS = {"service.kubernetes.io/load-balancer-cleanup", "service.k8s.aws/resources"}
DNS_ANNOTATIONS = (
    "external-dns.alpha.kubernetes.io/hostname",
    "external-dns.alpha.kubernetes.io/internal-hostname",
)


def holds_load_balancer(service: Entrance) -> bool:
    """One whose type was changed still does, until its controller has taken the finalizer off."""
    return service.spec.type == "LoadBalancer" or not CLEAN_UP_FINALIZERS.isdisjoint(service.finalizers)


class LoadBalancers(InClusterStep):
    name = "load-balancers"

    def __init__(self, cluster: Cluster, report: StepReport):
        super().__init__(cluster, report)
        self._note = notes.silent_load_balancers(self.record.prefix)
        self._names: dict[str, tuple[str, str]] = {}
        self._since: dict[str, float] = {}

    def needs(self) -> Iterator[Need]:
        verbs = READ if self.cluster.keeps(self.name) else f"{READ} get delete"
        yield from (Need(self.cluster.workload, kind, verbs) for kind in (SERVICES, INGRESSES, GATEWAYS))
        yield Need(self.cluster.workload, EVENTS, READ)

    def find(self, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        services = view.list(workload, SERVICES, where=holds_load_balancer)
        routes = [*view.list(workload, INGRESSES), *view.list(workload, GATEWAYS)]
        kept = _kept(services, routes)
        for entrance in (*services, *routes):
            if self.cluster.keeps(self.name):
                yield findings.keep(workload, entrance, "load balancers are kept in this teardown")
            elif entrance.uid in kept:
                yield findings.keep(workload, entrance, kept[entrance.uid])
            elif entrance.type is SERVICES and entrance.spec.type != "LoadBalancer":
                yield findings.wait(workload, entrance, "it was a load balancer, which is still being removed")
            else:
                yield findings.delete(workload, entrance)
        if not self.cluster.keeps(self.name):
            yield from self._silent(view, present={service.uid for service in services})

    def _silent(self, view: View, present: set[str]) -> Iterator[Finding]:
        """A Service with no finalizer goes at once. Only an event tells that its load balancer has gone too."""
        if not (awaited := self.record.noted(self._note) - present):
            return
        events = view.list(self.cluster.workload, EVENTS, fields="reason=DeletedLoadBalancer")
        limit = self.cluster.options.confirm_timeout
        for uid in sorted(awaited - {event.involved_object.uid for event in events}):
            namespace, name = self._names.get(uid, ("", f"of the Service with the UID {uid}"))
            finding = Finding("LoadBalancer", name, "wait", namespace, "its Service had no finalizer")
            if time.monotonic() - self._since.setdefault(uid, time.monotonic()) > durations.parse(limit):
                finding.given_up, finding.reason = (
                    True,
                    f"unconfirmed: no DeletedLoadBalancer event in {limit}",
                )
            else:
                finding.reason += f", so its DeletedLoadBalancer event is awaited, for {limit} at most"
            yield finding

    def notes(self, found: list[Finding]) -> Notes:
        silent, kept, unchecked = [], [], [f"{f}: {f.reason}" for f in found if f.given_up]
        for finding in found:
            if not isinstance(entrance := finding.obj, Entrance):
                continue
            if finding.action == "keep":
                kept += [f"{entrance.namespace}/{entrance.name}", *entrance.addresses]
                continue
            unchecked += (f"DNS records for {host}" for host in _host_names(entrance))
            if entrance.type is SERVICES and entrance.addresses and not entrance.finalizers:
                silent.append(entrance.uid)
                self._names[entrance.uid] = entrance.namespace, entrance.name
        return {self._note: silent, notes.KEPT_LOAD_BALANCERS: kept, notes.NOT_CHECKED: unchecked}


def _kept(services: list[Entrance], routes: list[Entrance]) -> dict[str, str]:
    """The reason for each UID. A kept Ingress or Gateway may have its load balancer through a Service."""
    kept = {each.uid: f"it has {sign}" for each in (*services, *routes) if (sign := notes.keep_sign(each))}
    served = {key: route for route in routes if route.uid in kept for key in (route.uid, *route.addresses)}
    for service in services:
        owners = [ref.uid for ref in service.metadata.owner_references]
        if route := next((served[key] for key in (*owners, *service.addresses) if key in served), None):
            kept.setdefault(service.uid, f"it is the load balancer of {route}, which is kept")
        if service.uid in kept:  # Deleting its owner would take it along.
            for uid in owners:
                kept.setdefault(uid, "it owns a Service that is kept")
    return kept


def _host_names(entrance: Entrance) -> list[str]:
    annotated = ",".join(entrance.annotations.get(key, "") for key in DNS_ANNOTATIONS)
    return [*entrance.hosts, *filter(None, map(str.strip, annotated.split(",")))]
