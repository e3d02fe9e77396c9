"""Cluster API's workers, in the Cluster's namespace of the management cluster. Never its control plane."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters import cluster_api
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.cluster_api import CLUSTERS, GROUP, VERSIONS
from kube_teardown.clusters.notes import Notes
from kube_teardown.clusters.record import Record
from kube_teardown.errors import BadInputError, BlockedError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.objects import Condition, Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.cluster_api_providers import explained, hooks, parts
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.proof import Selection
from kube_teardown.machines.protocol import Machine, MachineSystem, preparation

CONTROL_PLANE = f"{GROUP}/control-plane"
CLUSTER_NAME, CLUSTER_NAMESPACE = f"{GROUP}/cluster-name", f"{GROUP}/cluster-namespace"
SKIP_WAITS = {
    f"machine.{GROUP}/exclude-node-draining": "true",
    f"machine.{GROUP}/exclude-wait-for-node-volume-detach": "true",
}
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
    infrastructure_ref: Reference | None = None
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
        yield from (_machine(machine, nodes) for machine in self._workers(view, MACHINES))
        for pool in self._workers(view, POOLS):  # With most providers, its instances have no Machines.
            yield from (Machine(pool, each, nodes.of_machine("", each)) for each in pool.spec.provider_ids)

    def selection(self, view: View) -> Selection:
        nodes, record, where = self.nodes(view), self.cluster.record, (self.namespace, self._name)
        selected = [*self.machines(view), *(_machine(m, nodes) for m in members(record, view) if m.is_control_plane)]
        alive: dict[str, Object] = {m.obj.uid: m.obj for m in selected if isinstance(m.obj, Member) and m.obj.is_alive}
        cluster = cluster_api.current(record, view)
        endpoint = cluster.spec.control_plane_endpoint if cluster else None
        if cluster and endpoint and endpoint.host and self.cluster.spec.control_plane and not cluster.terminating:
            alive[cluster.uid] = cluster  # A hosted control plane has no Machines.
        is_linked = cluster_api.owner_of_kubeconfig(self.cluster.spec) == where
        with suppress(BadInputError, BlockedError):  # Under --workload-gone there may be no kubeconfig.
            if endpoint and not is_linked:
                server = urlsplit(self.cluster.server.url)
                is_linked = (server.hostname, server.port or 443) == (endpoint.host, endpoint.port) and not server.path
        claimed = (node.annotations for node in nodes.by_name.values() if CLUSTER_NAME in node.annotations)
        others = {(each.get(CLUSTER_NAMESPACE, ""), each[CLUSTER_NAME]) for each in claimed} - {where}
        elsewhere = f"the Cluster {'/'.join(min(others))}" if others else ""
        home = CLUSTERS.metadata_only, self._name, self.namespace
        return Selection(selected, [*alive.values()], home, is_linked, elsewhere)

    def find(self, view: View) -> Iterator[Finding]:
        api, cluster = self.api, cluster_api.current(self.cluster.record, view)
        if cluster and cluster.makes_workers and not cluster.terminating:
            finding = findings.wait(api, cluster, "its topology would make the workers again", protocol.SOURCE)
            yield finding.patched("empty spec.topology.workers", NO_WORKERS)
        top = [*self._workers(view, DEPLOYMENTS), *self._workers(view, POOLS)]
        yield from map(explained, self.owners(top, self._workers(view, SETS)))
        for machine in self._workers(view, MACHINES):
            if SKIP_WAITS.keys() <= machine.annotations.keys():
                yield from self.find_one(view, Machine(machine))
            else:  # With every node going, a disruption budget could never be met.
                yield explained(preparation(api, machine, "skip the drain", {"metadata": {"annotations": SKIP_WAITS}}))

    def depends_on(self, view: View) -> Iterator[Finding]:
        workers = self._workers(view, MACHINES)
        if held := sorted({hook for machine in workers for hook in hooks(machine)}):
            self.remark(
                f"Cluster API will wait until their owners take these hooks off the machines: {', '.join(held)}"
            )
        return parts(self.cluster, self.namespace, (machine.spec.infrastructure_ref for machine in workers), view)

    def find_one(self, view: View, machine: Machine) -> list[Finding]:
        return [explained(findings.delete(self.api, machine.obj, stage=protocol.MACHINES))]

    def _workers(self, view: View, kind: Kind[Member]) -> list[Member]:
        return view.list(self.api, kind, self.namespace, where=self._is_worker)

    def _is_worker(self, member: Member) -> bool:
        # The field rather than the label: it is required, and cannot be changed.
        return member.spec.cluster_name == self._name and not member.is_control_plane


def _machine(member: Member, nodes: NodeIndex) -> Machine:
    ref, provider_id = member.status.node_ref or Reference(), member.spec.provider_id or ""
    return Machine(member, provider_id, nodes.of_machine(ref.name, provider_id, ref.uid))


def members(record: Record[Any], view: View) -> list[Member]:
    """All Machines of the record's Cluster. Empty where it names none."""
    if not (where := cluster_api.address(record)):
        return []
    return [machine for machine in view.list(record.api, MACHINES, where[0]) if machine.spec.cluster_name == where[1]]


def control_plane_instances(record: Record[Any], view: View) -> frozenset[str]:
    """Provider IDs."""
    return frozenset(m.spec.provider_id or m.name for m in members(record, view) if m.is_control_plane)
