"""Karpenter's NodePools, NodeClaims and node classes, which live in the workload cluster."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field

from kube_teardown import findings
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.kube import eviction
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import PODS, Pod, Status
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.protocol import Machine, MachineSystem
from kube_teardown.systems.karpenter import drain
from kube_teardown.systems.karpenter.drain import DO_NOT_DISRUPT
from kube_teardown.targets import notes, signs
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Note, Notes

FINALIZER = "karpenter.sh/termination"
LAST_MOMENT = "karpenter.sh/nodeclaim-termination-timestamp"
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


class _ClaimStatus(Status):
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


class Machines(MachineSystem):
    in_workload = True
    kind = CLAIMS
    groups = r"karpenter\..*"
    is_add_on = True

    def __init__(self, cluster: Cluster, remark: Callable[[str], None] = lambda _: None):
        super().__init__(cluster, remark)
        self._referenced: set[str] = set()
        self._kinds: dict[str, Kind[Object] | None] = {}

    @property
    def fenced(self) -> list[Kind[Any]]:
        """Pools and node classes. Claims need no fence, since only a pool makes them."""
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

    def to_note(self) -> Notes:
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
        yield from map(self._deletion, machines)
        # With every node going, no budget can be met.
        for pod, holder in drain.holders(api, view, _being_drained(machines)):
            yield findings.delete(api, pod, f"{holder} would hold its node", protocol.MACHINES)
        for node in self.nodes(view).remaining():
            if FINALIZER in node.finalizers:
                yield findings.wait(api, node, "it goes with its machine", protocol.OWNERS_GOING)
        for kind in self._class_kinds(view):
            yield from (findings.delete(api, obj, stage=protocol.CLASSES) for obj in view.list(api, kind))

    def find_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        finding = self._deletion(machine)
        if held := next(drain.holders(self.api, view, _being_drained([machine])), None):
            finding.problem = f"Karpenter cannot evict {held[0]}, which {held[1]} holds"
            finding.remedy = f"If that pod may stop: {self.api.command(held[0], 'delete')}"
        yield finding

    def own_drain(self, view: View, machine: Machine) -> str:
        for obj in filter(None, (machine.obj, machine.node)):
            if not machine.obj.terminating and (sign := signs.sign(obj, DO_NOT_DISRUPT)):
                raise RefusedError(f"{obj} has {sign}; remove that to go on")
        return ""

    def holding(self, pod: Pod) -> Finding | None:
        if not drain.is_undisturbed(pod, self.api.transport.now()):
            return None
        finding = findings.wait(self.api, pod, f"it has {signs.sign(pod, DO_NOT_DISRUPT)}")
        finding.problem = f"{finding.reason}, so it is not evicted"
        finding.remedy = f"Wait until it ends. If it may stop now: {finding.kubectl('delete')}"
        return finding

    def _deletion(self, machine: Machine) -> Finding:
        claim = machine.obj
        assert isinstance(claim, NodeClaim)
        finding = findings.delete(self.api, claim, stage=protocol.MACHINES)
        detached = claim.status.condition("VolumesDetached")
        if claim.terminating and detached.status == "Unknown" and detached.reason:
            finding.problem = f"Karpenter waits for its Node's volumes to detach (VolumesDetached: {detached.reason})"
            give_up = f"{LAST_MOMENT}={claim.metadata.deletion_timestamp:%Y-%m-%dT%H:%M:%SZ}"
            finding.remedy = (
                "See that their CSI controller runs and has its credentials.\n"
                f"To end the instance with them attached: {finding.kubectl('annotate', '--overwrite', give_up)}"
            )
        return finding

    def _class_kinds(self, view: View) -> list[Kind[Object]]:
        specs = [pool.spec.template.spec for pool in view.list(self.api, POOLS)]
        specs += [claim.spec for claim in view.list(self.api, CLAIMS)]
        self._referenced |= {f"{spec.node_class_ref.kind}.{spec.node_class_ref.group}" for spec in specs}
        names = USUAL_CLASS_KINDS | self._referenced | self.cluster.record.noted(CLASS_KINDS)
        for name in filter(_CLASS_KIND.fullmatch, sorted(names - self._kinds.keys())):
            kind, _, group = name.partition(".")
            self._kinds[name] = find_kind(self.api, group, kind)
        return [kind for kind in self._kinds.values() if kind]


def _being_drained(machines: list[Machine]) -> set[str]:
    """Only once a Node is terminating does Karpenter keep a deleted pod's replacement away from it."""
    return {machine.node.name for machine in machines if machine.node and machine.node.terminating}
