"""Load balancers go before the nodes: the controller that removes them runs there."""

from collections.abc import Iterable, Iterator
from typing import Any

from kube_teardown import clouds, controllers, durations, findings
from kube_teardown.controllers import LoadBalancerController
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Steps
from kube_teardown.keeping.kept import TOO_LATE, Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import EVENTS, GATEWAYS, INGRESSES, SERVICES, Exposed, Volume
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.steps import dns_names
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.steps.routes import Routes
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Notes


class LoadBalancers(InClusterStep):
    kinds = (SERVICES, INGRESSES, GATEWAYS)

    def __init__(self, name: str, steps: Steps):
        super().__init__(name, steps)
        self._note = notes.silent_load_balancers(self.record.prefix)
        self._settled = frozenset[str]() if self.is_pending else self.record.noted(self._note)
        self._names: dict[str, tuple[str, str]] = {}
        self._since: dict[str, float] = {}
        self._routes = Routes(self)

    def needs(self) -> Iterator[Need]:
        verbs = READ if self.cluster.keeps(self.name) else f"{READ} get delete"
        yield from (Need(self.cluster.workload, kind, verbs) for kind in self.kinds)
        yield Need(self.cluster.workload, EVENTS, READ)

    def fenced(self) -> Iterable[Kind[Any]]:
        return () if self.cluster.keeps(self.name) else (*self.kinds, *self._routes.fenced())

    def find(self, view: View) -> list[Finding]:
        found = super().find(view)
        return [*self._routes.going_before(found, view), *found]

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        workload, mounted = self.cluster.workload, self._mounted_through(kept)
        owners = controllers.of_load_balancers()
        for exposed in kept.contents.exposed:
            if controllers.is_losing_load_balancer(exposed):
                finding = findings.wait(workload, exposed, "it was a load balancer, which is still being removed")
                yield _with_its_protection(finding, exposed, controllers.holders(exposed))
                continue
            is_unusual = exposed.type is SERVICES and exposed.spec.type != "LoadBalancer"
            finding = findings.delete(workload, exposed, "its annotations give it a load balancer" * is_unusual)
            if volume := mounted.get(exposed.uid):
                finding.act, finding.reason = None, f"{volume} is mounted through it, and goes first"
            yield _with_its_protection(finding, exposed, owners)
        if not self.cluster.keeps(self.name):
            yield from self._silent(view, present={exposed.uid for exposed in kept.contents.exposed})

    def _mounted_through(self, kept: Kept) -> dict[str, Volume]:
        """By a Service's UID, a volume that is mounted through it. The volume goes first, or it could never unmount."""
        contents = kept.contents
        in_use = (v for v in contents.volumes if (claim := contents.claim_of(v)) and not kept.keeps(claim))
        return {s.uid: v for v in in_use for s in kept.servers.services(v)} if self.record.is_pending("volumes") else {}

    def _silent(self, view: View, present: set[str]) -> Iterator[Finding]:
        """Waits for the load balancers of Services that had no finalizer. Only an event tells that one has gone."""
        if not (awaited := self.record.noted(self._note) - self._settled - present):
            return
        events = view.list(self.cluster.workload, EVENTS, fields="reason=DeletedLoadBalancer")
        limit = self.cluster.options.confirm_timeout
        for uid in sorted(awaited - {event.involved_object.uid for event in events}):
            namespace, name = self._names.get(uid, ("", f"of the Service with the UID {uid}"))
            finding = Finding("LoadBalancer", name, "wait", namespace, "its Service had no finalizer", is_timed=True)
            if self.ctx.now() - self._since.setdefault(uid, self.ctx.now()) > durations.parse(limit):
                finding.given_up, finding.reason = (
                    True,
                    f"unconfirmed: no DeletedLoadBalancer event in {limit}",
                )
            else:
                finding.reason += f", so its DeletedLoadBalancer event is awaited, for {limit} at most"
            yield finding

    def to_note(self, found: list[Finding]) -> Notes:
        silent, kept, doomed, unchecked = [], [], [], [f"{f}: {f.reason}" for f in found if f.given_up]
        seen: list[Exposed] = []
        for finding in found:
            if not isinstance(exposed := finding.obj, Exposed) or not finding.listed:
                continue
            names = [f"{exposed.namespace}/{exposed.name}", *exposed.addresses]
            seen.append(exposed)
            # Should its controller fail, `cloud` can still obey a sign that came too late here.
            kept += names if finding.action == "keep" or finding.reason.startswith(TOO_LATE) else []
            if finding.action == "keep":
                continue
            doomed += names if exposed.addresses or controllers.holders(exposed) else []
            unchecked += () if self.cluster.spec.cloud else _unasked_protections(exposed)
            if exposed.type is SERVICES and exposed.addresses and not set(exposed.finalizers) - {"orphan"}:
                silent.append(exposed.uid)
                self._names[exposed.uid] = exposed.namespace, exposed.name
        ours: Notes = {
            self._note: silent,
            notes.KEPT_LOAD_BALANCERS: kept,
            notes.DOOMED_LOAD_BALANCERS: doomed,
            notes.BALANCER_MARKS: clouds.marks_of_balancers(self.cluster.spec.cloud, seen),
            notes.NOT_CHECKED: unchecked,
        }
        return notes.merged([ours, self.begun(found), dns_names.to_note(self.cluster, found)])


def _with_its_protection(finding: Finding, exposed: Exposed, owners: list[LoadBalancerController]) -> Finding:
    """Adds a veto for an annotation with which its controller would never let go of the object."""
    for key, lifted in filter(None, (each.protection(exposed) for each in owners)):
        cause = f"its annotation {key} switches deletion protection on"
        finding.problem, finding.veto = (cause, "") if exposed.terminating else ("", cause)
        finding.is_protected = True
        finding.remedy = f"If it should go: {finding.kubectl('annotate', '--overwrite', f'{key}={lifted}')}"
    return finding


def _unasked_protections(exposed: Exposed) -> Iterator[str]:
    for owner in map(controllers.owner_of, exposed.finalizers):
        if isinstance(owner, LoadBalancerController) and owner.lifts_protection:
            yield f"{owner.lifts_protection}: no cloud is named"
