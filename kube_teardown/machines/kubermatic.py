"""Kubermatic's machines, which live in the workload cluster's `kube-system`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from kube_teardown import findings
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.machines.identity import node_of
from kube_teardown.machines.protocol import Machine

NAMESPACE = "kube-system"
SKIP_EVICTION = "kubermatic.io/skip-eviction"


class _Spec(Model):
    provider_id: str | None = Field(None, alias="providerID")


class _Status(Model):
    node_ref: Reference | None = None


class KubermaticMachine(Object):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)


_API = "cluster.k8s.io"
DEPLOYMENTS = Kind("MachineDeployment", _API, "machinedeployments", Object, ("v1alpha1",))
SETS = Kind("MachineSet", _API, "machinesets", Object, ("v1alpha1",))
MACHINES = Kind("Machine", _API, "machines", KubermaticMachine, ("v1alpha1",))
KINDS: tuple[Kind[Any], ...] = (DEPLOYMENTS, SETS, MACHINES)


class System:
    in_workload: ClassVar = True
    fenced: ClassVar[tuple[Kind[Any], ...]] = (DEPLOYMENTS,)

    def __init__(self, cluster: Cluster):
        self._cluster = cluster

    def needs(self) -> Iterator[Need]:
        workload = self._cluster.workload
        yield from (Need(workload, kind, f"{READ} get delete", NAMESPACE) for kind in KINDS)
        yield Need(workload, NODES, "get patch")

    def machines(self, view: View) -> Iterator[Machine]:
        workload = self._cluster.workload
        nodes = {node.name: node for node in view.list(workload, NODES)}
        for machine in view.list(workload, MACHINES, NAMESPACE):
            ref, provider_id = machine.status.node_ref or Reference(), machine.spec.provider_id or ""
            node = node_of(nodes, ref.name, provider_id, ref.uid)
            yield Machine(machine, provider_id or (node.spec.provider_id if node else ""), node)

    def find(self, view: View) -> Iterator[Finding]:
        workload = self._cluster.workload
        for stage, kind in enumerate(KINDS, start=1):
            yield from (findings.delete(workload, obj, stage=stage) for obj in view.list(workload, kind, NAMESPACE))
        for machine in self.machines(view):
            # With every node going, a disruption budget could never be met.
            if machine.node and machine.node.annotations.get(SKIP_EVICTION) != "true":
                finding = findings.wait(workload, machine.node, "it goes with its machine")
                patch = {"metadata": {"annotations": {SKIP_EVICTION: "true"}}}
                finding.verb, finding.act = "skip eviction", partial(workload.patch, machine.node, patch)
                yield finding
