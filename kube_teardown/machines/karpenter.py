"""Karpenter's NodePools, NodeClaims and node classes, which live in the workload cluster."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube import eviction
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import PODS, Pod
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.protocol import Machine, MachineSystem

FINALIZER = "karpenter.sh/termination"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
CONTROLLER = "app.kubernetes.io/name=karpenter"
CLASS_KINDS = Note(notes.PREFIX + "node-class-kinds", 512)
"""Only pools and claims say which kinds these are, and they go first."""
USUAL_CLASS_KINDS = frozenset({"EC2NodeClass.karpenter.k8s.aws", "AKSNodeClass.karpenter.azure.com"})
_CLASS_KIND = re.compile(r"\w*NodeClass\.[a-z0-9][-.a-z0-9]*")
"""Every object of such a kind is deleted, so a reference to any other kind is not followed."""


class _ClassRef(Model):
    group: str = ""
    kind: str = ""


class _ClaimSpec(Model):
    node_class_ref: _ClassRef = Field(default_factory=_ClassRef)


class _ClaimStatus(Model):
    node_name: str = ""
    provider_id: str = Field("", alias="providerID")


class NodeClaim(Object):
    spec: _ClaimSpec = Field(default_factory=_ClaimSpec)
    status: _ClaimStatus = Field(default_factory=_ClaimStatus)


class _Template(Model):
    spec: _ClaimSpec = Field(default_factory=_ClaimSpec)


class _PoolSpec(Model):
    template: _Template = Field(default_factory=_Template)


class NodePool(Object):
    spec: _PoolSpec = Field(default_factory=_PoolSpec)


POOLS = Kind("NodePool", "karpenter.sh", "nodepools", NodePool)
CLAIMS = Kind("NodeClaim", "karpenter.sh", "nodeclaims", NodeClaim)


class System(MachineSystem):
    in_workload = True
    kind = CLAIMS

    def __init__(self, cluster: Cluster):
        super().__init__(cluster)
        self._referenced: set[str] = set()
        self._kinds: dict[str, Kind[Object] | None] = {}

    @property
    def fenced(self) -> list[Kind[Any]]:
        """Not claims: only a pool makes them."""
        with View() as view:
            return [POOLS, *self._class_kinds(view)] if self.api.version(CLAIMS) else []

    def needs(self) -> Iterator[Need]:
        if kinds := self.fenced:
            yield from (Need(self.api, kind, f"{READ} get delete") for kind in (*kinds, CLAIMS, PODS))
            yield Need(self.api, eviction.BUDGETS, READ)

    def guard(self) -> Notes:
        with View() as view:
            ours = {machine.node.name for machine in self.machines(view) if machine.node}
        pods = self.api.list(PODS, labels=CONTROLLER) if ours else []
        if (hosts := {pod.spec.node_name for pod in pods} - {""}) and hosts <= ours:
            raise RefusedError(
                f"Karpenter's controller runs only on its own nodes ({', '.join(sorted(hosts))}), so it would be gone "
                "before it had deleted their instances; move it to other nodes"
            )
        return {}

    def notes(self) -> Notes:
        return {CLASS_KINDS: self._referenced - USUAL_CLASS_KINDS}

    def machines(self, view: View) -> Iterator[Machine]:
        if claims := view.list(self.api, CLAIMS):
            nodes = self.nodes(view)
            for claim in claims:
                status = claim.status
                yield Machine(claim, status.provider_id, nodes.of_machine(status.node_name, status.provider_id))

    def find(self, view: View) -> Iterator[Finding]:
        api = self.api
        if not api.version(CLAIMS):
            return
        yield from self.owners(view.list(api, POOLS))
        machines = list(self.machines(view))
        for machine in machines:
            yield from self.find_one(view, machine)
        # Only once a Node is terminating does Karpenter keep a deleted pod's replacement away from it.
        yield from self._blocking_pods(view, {m.node.name for m in machines if m.node and m.node.terminating})
        for node in self.nodes(view).remaining():
            if FINALIZER in node.finalizers:
                yield findings.wait(api, node, "it goes with its machine", protocol.OWNERS_GOING)
        for kind in self._class_kinds(view):
            yield from (findings.delete(api, obj, stage=protocol.CLASSES) for obj in view.list(api, kind))

    def _blocking_pods(self, view: View, nodes: set[str]) -> Iterator[Finding]:
        """Karpenter would wait for these for ever, and with every node going no budget can be met."""
        for pod in view.list(self.api, PODS, where=_is_drained) if nodes else ():
            if pod.spec.node_name not in nodes:
                continue
            if budgets := eviction.blocking(view.list(self.api, eviction.BUDGETS), pod):
                yield findings.delete(self.api, pod, f"{budgets[0]} would hold its node", protocol.MACHINES)
            elif notes.is_set(pod, DO_NOT_DISRUPT):
                yield findings.delete(self.api, pod, f"{DO_NOT_DISRUPT} would hold its node", protocol.MACHINES)

    def _class_kinds(self, view: View) -> list[Kind[Object]]:
        specs = [pool.spec.template.spec for pool in view.list(self.api, POOLS)]
        specs += [claim.spec for claim in view.list(self.api, CLAIMS)]
        self._referenced |= {f"{spec.node_class_ref.kind}.{spec.node_class_ref.group}" for spec in specs}
        names = USUAL_CLASS_KINDS | self._referenced | self.cluster.record.noted(CLASS_KINDS)
        for name in filter(_CLASS_KIND.fullmatch, sorted(names - self._kinds.keys())):
            kind, _, group = name.partition(".")
            self._kinds[name] = find_kind(self.api, group, kind)
        return [kind for kind in self._kinds.values() if kind]


def _is_drained(pod: Pod) -> bool:
    return not pod.terminating and not eviction.why_it_stays(pod)
