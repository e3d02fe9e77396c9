"""A Cluster's Machines and their owners, and which of them are workers."""

import re

from pydantic import Field

from kube_teardown.kube.objects import Condition, Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.systems.cluster_api import clusters
from kube_teardown.systems.cluster_api.clusters import GROUP, VERSIONS
from kube_teardown.targets.cluster import Cluster

CONTROL_PLANE = f"{GROUP}/control-plane"
ETCD = f"{GROUP}/etcd-cluster"
_MAKE_WORKERS = ("MachineSet", "MachinePool", "Cluster")
_BOUND_POOLS = re.compile(r"Azure\w*ManagedMachinePool")
"""AKS refuses to delete its last system pool while the Cluster lives, and the MachinePool would hang for good."""


class _Labelled(Model):
    labels: dict[str, str] = Field(default_factory=dict)


class _MachineSpec(Model):
    infrastructure_ref: Reference | None = None


class _Template(Model):
    metadata: _Labelled = Field(default_factory=_Labelled)
    spec: _MachineSpec = Field(default_factory=_MachineSpec)


class _Spec(_MachineSpec):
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
        """Whether it may be running. Its `nodeRef` does not tell, since that stays when the Node has gone."""
        lost = any(each.reason in ("NodeNotFound", "NodeDeleted") for each in self.status.conditions or ())
        return not (lost or self.terminating or self.status.phase == "Failed")

    @property
    def infrastructure(self) -> Reference | None:
        return self.spec.infrastructure_ref or self.spec.template.spec.infrastructure_ref

    @property
    def why_no_worker(self) -> str:
        owners = self.metadata.owner_references
        is_labelled = {CONTROL_PLANE, ETCD} & {*self.labels, *self.spec.template.metadata.labels}
        if is_labelled or any(ref.kind.endswith("ControlPlane") for ref in owners):
            return "it is part of the control plane"
        others = (ref for ref in owners if self.type is MACHINES and ref.controller and ref.kind not in _MAKE_WORKERS)
        return next((f"its controller {ref.kind} {ref.name} is not one that makes workers" for ref in others), "")

    @property
    def is_worker(self) -> bool:
        return not self.why_no_worker

    @property
    def is_of_a_pool(self) -> bool:
        return self.type is POOLS or any(ref.kind == POOLS.name for ref in self.metadata.owner_references)


DEPLOYMENTS = Kind("MachineDeployment", GROUP, "machinedeployments", Member, VERSIONS)
POOLS = Kind("MachinePool", GROUP, "machinepools", Member, VERSIONS)
SETS = Kind("MachineSet", GROUP, "machinesets", Member, VERSIONS)
MACHINES = Kind("Machine", GROUP, "machines", Member, VERSIONS)


def members(cluster: Cluster, view: View, kind: Kind[Member] = MACHINES) -> list[Member]:
    """All objects of that kind in the record's Cluster. Empty where it names none."""
    if not (where := clusters.address(cluster)):
        return []
    # The field rather than the label: it is required, and cannot be changed.
    return [each for each in view.list(cluster.management, kind, where[0]) if each.spec.cluster_name == where[1]]


def bound_pools(cluster: Cluster, view: View) -> list[Member]:
    """The pools that may go only with their Cluster. It is all of them or none."""
    pools = members(cluster, view, POOLS)
    refs = (pool.infrastructure for pool in pools)
    return pools if any(_BOUND_POOLS.fullmatch(ref.kind) for ref in refs if ref) else []
