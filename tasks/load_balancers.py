"""Load balancers go before the nodes: the controller that removes them runs there."""

import re
import time
from collections.abc import Iterator

from kube_teardown import durations, findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Notes
from kube_teardown.diagnosis.owners import AWS_LOAD_BALANCER, owner_of
from kube_teardown.findings import Finding
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.keeping.kept import TOO_LATE, Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import EVENTS, GATEWAYS, INGRESSES, SERVICES, Entrance, Volume
from kube_teardown.kube.view import View
from kube_teardown.report import StepReport
from kube_teardown.tasks.step import InClusterStep

DNS_ANNOTATIONS = (
    "external-dns.alpha.kubernetes.io/hostname",
    "external-dns.alpha.kubernetes.io/internal-hostname",
)
ATTRIBUTES = (
    "service.beta.kubernetes.io/aws-load-balancer-attributes",
    "alb.ingress.kubernetes.io/load-balancer-attributes",
)
PROTECTED = re.compile(r"(?<![\w.])(deletion_protection\.enabled\s*=\s*)(true|True|TRUE|t|T|1)\b")
UNASKED = "deletion protection that was set in AWS itself, which the Load Balancer Controller lifts: no cloud is named"


class LoadBalancers(InClusterStep):
    name = "load-balancers"
    kinds = (SERVICES, INGRESSES, GATEWAYS)

    def __init__(self, cluster: Cluster, report: StepReport, keeper: Keeper | None = None):
        super().__init__(cluster, report, keeper)
        self._note = notes.silent_load_balancers(self.record.prefix)
        self._settled = frozenset[str]() if self.owed else self.record.noted(self._note)
        self._names: dict[str, tuple[str, str]] = {}
        self._since: dict[str, float] = {}

    def needs(self) -> Iterator[Need]:
        verbs = READ if self.cluster.keeps(self.name) else f"{READ} get delete"
        yield from (Need(self.cluster.workload, kind, verbs) for kind in self.kinds)
        yield Need(self.cluster.workload, EVENTS, READ)

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        workload, mounted = self.cluster.workload, self._mounted_through(kept)
        for entrance in kept.scene.entrances:
            if entrance.type is SERVICES and entrance.spec.type != "LoadBalancer":
                yield findings.wait(workload, entrance, "it was a load balancer, which is still being removed")
                continue
            finding = findings.delete(workload, entrance)
            if volume := mounted.get(entrance.uid):
                finding.act, finding.reason = None, f"{volume} is mounted through it, and goes first"
            yield _with_its_protection(finding, entrance)
        if not self.cluster.keeps(self.name):
            yield from self._silent(view, present={entrance.uid for entrance in kept.scene.entrances})

    def _mounted_through(self, kept: Kept) -> dict[str, Volume]:
        """By a Service's UID. A pod could never unmount a volume whose server it cannot reach."""
        scene = kept.scene
        in_use = (v for v in scene.volumes if (claim := scene.claim_of(v)) and not kept.keeps(claim))
        return {s.uid: v for v in in_use for s in kept.servers.services(v)} if self.record.owes("volumes") else {}

    def _silent(self, view: View, present: set[str]) -> Iterator[Finding]:
        """A Service with no finalizer goes at once. Only an event tells that its load balancer has gone too."""
        if not (awaited := self.record.noted(self._note) - self._settled - present):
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
        silent, kept, doomed, unchecked = [], [], [], [f"{f}: {f.reason}" for f in found if f.given_up]
        for finding in found:
            if not isinstance(entrance := finding.obj, Entrance) or not finding.listed:
                continue
            names = [f"{entrance.namespace}/{entrance.name}", *entrance.addresses]
            # Should its controller fail, `cloud` can still obey a sign that came too late here.
            kept += names if finding.action == "keep" or finding.reason.startswith(TOO_LATE) else []
            if finding.action == "keep":
                continue
            doomed += names if entrance.addresses else []
            unchecked += (f"DNS records for {host}" for host in _host_names(entrance))
            if not self.cluster.spec.cloud and any(owner_of(name) is AWS_LOAD_BALANCER for name in entrance.finalizers):
                unchecked.append(UNASKED)
            if entrance.type is SERVICES and entrance.addresses and not set(entrance.finalizers) - {"orphan"}:
                silent.append(entrance.uid)
                self._names[entrance.uid] = entrance.namespace, entrance.name
        return {
            self._note: silent,
            notes.KEPT_LOAD_BALANCERS: kept,
            notes.DOOMED_LOAD_BALANCERS: doomed,
            notes.NOT_CHECKED: unchecked,
            **self.begun(found),
        }


def _with_its_protection(finding: Finding, entrance: Entrance) -> Finding:
    """The AWS Load Balancer Controller never lets go of an object that has this annotation."""
    for key in ATTRIBUTES:
        if PROTECTED.search(value := entrance.annotations.get(key, "")):
            cause = f"its annotation {key} switches deletion protection on"
            finding.problem, finding.veto = (cause, "") if entrance.terminating else ("", cause)
            lifted = PROTECTED.sub(r"\1false", value)
            finding.remedy = f"If it should go: {finding.kubectl('annotate', '--overwrite', f'{key}={lifted}')}"
    return finding


def _host_names(entrance: Entrance) -> list[str]:
    annotated = ",".join(entrance.annotations.get(key, "") for key in DNS_ANNOTATIONS)
    return [*entrance.hosts, *filter(None, map(str.strip, annotated.split(",")))]
