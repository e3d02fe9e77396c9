"""Cluster API's workers, in the Cluster's namespace of the management cluster. Never its control plane."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import cluster_api
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.cluster_api import CLUSTERS, GROUP, PAUSED, VERSIONS
from kube_teardown.clusters.notes import Notes
from kube_teardown.clusters.record import Record
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.objects import Condition, Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.protocol import Machine, MachineSystem, preparation

CONTROL_PLANE = f"{GROUP}/control-plane"
SKIP_WAITS = {
    f"machine.{GROUP}/exclude-node-draining": "true",
    f"machine.{GROUP}/exclude-wait-for-node-volume-detach": "true",
}
HOOK = f".delete.hook.machine.{GROUP}"
# Null rather than empty: v1beta2 rejects `workers: {}`.
NO_WORKERS = {"spec": {"topology": {"workers": None}}}


class _Labelled(Model):
    labels: dict[str, str] = Field(default_factory=dict)


class _Template(Model):
    metadata: _Labelled = Field(default_factory=_Labelled)


class _Spec(Model):
    cluster_name: str = ""
    provider_id: str | None = Field(None, alias="providerID")
    provider_ids: tuple[str, ...] = Field((), alias="providerIDList")
    template: _Template = Field(default_factory=_Template)


class _Status(Model):
    node_ref: Reference | None = None
    phase: str = ""
    conditions: tuple[Condition, ...] | None = None


class Member(Object):
    """A Machine, or any of its owners."""

    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def is_alive(self) -> bool:
        """A Machine keeps its `nodeRef` when the Node has gone."""
        lost = any(each.reason in ("NodeNotFound", "NodeDeleted") for each in self.status.conditions or ())
        return not (lost or self.terminating or self.status.phase == "Failed")

    @property
    def is_control_plane(self) -> bool:
        labelled = CONTROL_PLANE in self.labels or CONTROL_PLANE in self.spec.template.metadata.labels
        return labelled or any(ref.kind.endswith("ControlPlane") for ref in self.metadata.owner_references)


DEPLOYMENTS = Kind("MachineDeployment", GROUP, "machinedeployments", Member, VERSIONS)
POOLS = Kind("MachinePool", GROUP, "machinepools", Member, VERSIONS)
SETS = Kind("MachineSet", GROUP, "machinesets", Member, VERSIONS)
MACHINES = Kind("Machine", GROUP, "machines", Member, VERSIONS)


class System(MachineSystem):
    in_workload = False
    kind = MACHINES

    def __init__(self, cluster: Cluster):
        super().__init__(cluster)
        where = cluster_api.address(cluster.record)
        assert where
        self._namespace, self._name = where

    @property
    def namespace(self) -> str:
        return self._namespace

    def needs(self) -> Iterator[Need]:
        for kind in (DEPLOYMENTS, POOLS, SETS, MACHINES):
            yield Need(self.api, kind, f"{READ} get delete", self.namespace)
        yield Need(self.api, MACHINES, "patch", self.namespace)
        yield Need(self.api, CLUSTERS, f"{READ} get patch", self.namespace, self._name)

    def guard(self) -> Notes:
        return cluster_api.guard(self.cluster.record)

    def machines(self, view: View) -> Iterator[Machine]:
        nodes = self.nodes(view)
        for machine in self._workers(view, MACHINES):
            ref, provider_id = machine.status.node_ref or Reference(), machine.spec.provider_id or ""
            yield Machine(machine, provider_id, nodes.of_machine(ref.name, provider_id, ref.uid))
        for pool in self._workers(view, POOLS):  # With most providers, its instances have no Machines.
            yield from (Machine(pool, each, nodes.of_machine("", each)) for each in pool.spec.provider_ids)

    def running_nodes(self, view: View) -> Iterator[str]:
        for machine in view.list(self.api, MACHINES, self.namespace):
            if machine.spec.cluster_name == self._name and machine.status.node_ref and machine.is_alive:
                yield machine.status.node_ref.name
        for instance in self.machines(view):
            if isinstance(pool := instance.obj, Member) and pool.type is POOLS and pool.is_alive:
                yield instance.node.name if instance.node else instance.provider_id

    def find(self, view: View) -> Iterator[Finding]:
        api, cluster = self.api, cluster_api.current(self.cluster.record, view)
        if cluster and cluster.makes_workers and not cluster.terminating:
            finding = findings.wait(api, cluster, "its topology would make the workers again", protocol.SOURCE)
            finding.verb, finding.act = "empty spec.topology.workers", partial(api.patch, cluster, NO_WORKERS)
            yield finding
        top = [*self._workers(view, DEPLOYMENTS), *self._workers(view, POOLS)]
        yield from map(_explained, self.owners(top, self._workers(view, SETS)))
        for machine in self._workers(view, MACHINES):
            if SKIP_WAITS.keys() <= machine.annotations.keys():
                yield from self.find_one(view, Machine(machine))
            else:  # With every node going, a disruption budget could never be met.
                patch = {"metadata": {"annotations": SKIP_WAITS}}
                yield preparation(api, machine, "skip the drain", partial(api.patch, machine, patch))

    def find_one(self, view: View, machine: Machine) -> list[Finding]:
        return [_explained(findings.delete(self.api, machine.obj, stage=protocol.MACHINES))]

    def _workers(self, view: View, kind: Kind[Member]) -> list[Member]:
        return view.list(self.api, kind, self.namespace, where=self._is_worker)

    def _is_worker(self, member: Member) -> bool:
        # The field rather than the label: it is required, and cannot be changed.
        return member.spec.cluster_name == self._name and not member.is_control_plane


def control_plane_instances(record: Record[Any], view: View) -> frozenset[str]:
    """Provider IDs. Empty where the record names no Cluster."""
    if not (where := cluster_api.address(record)):
        return frozenset()
    ours = (machine for machine in view.list(record.api, MACHINES, where[0]) if machine.spec.cluster_name == where[1])
    return frozenset(machine.spec.provider_id or machine.name for machine in ours if machine.is_control_plane)


def _explained(finding: Finding) -> Finding:
    obj = finding.obj
    if obj and obj.terminating:
        if PAUSED in obj.annotations:
            finding.problem = f"it has the annotation {PAUSED}, so Cluster API does not delete it"
            finding.remedy = "Remove that annotation."
        elif hooks := sorted(key for key in obj.annotations if key.partition("/")[0].endswith(HOOK)):
            finding.problem = f"Cluster API waits for the hook {', '.join(hooks)}"
            finding.remedy = "The hook's owner removes that annotation when its work is done; see that it is running."
    return finding
