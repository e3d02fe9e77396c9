"""Kubermatic's machines, which live in the workload cluster's `kube-system`."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import NODES
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.protocol import Machine, MachineSystem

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


class System(MachineSystem):
    in_workload = True
    kind = MACHINES

    @property
    def namespace(self) -> str:
        return NAMESPACE

    @property
    def fenced(self) -> list[Kind[Any]]:
        return [DEPLOYMENTS]

    def needs(self) -> Iterator[Need]:
        yield from self.needs_for_one()
        yield from (Need(self.api, kind, f"{READ} get delete", NAMESPACE) for kind in (DEPLOYMENTS, SETS))
        yield Need(self.api, NODES, "get patch")

    def machines(self, view: View) -> Iterator[Machine]:
        nodes = self.nodes(view)
        for machine in view.list(self.api, MACHINES, NAMESPACE):
            ref, provider_id = machine.status.node_ref or Reference(), machine.spec.provider_id or ""
            node = nodes.of_machine(ref.name, provider_id, ref.uid)
            yield Machine(machine, provider_id or (node.spec.provider_id if node else ""), node)

    def find(self, view: View) -> Iterator[Finding]:
        api = self.api
        yield from self.owners(view.list(api, DEPLOYMENTS, NAMESPACE), view.list(api, SETS, NAMESPACE))
        for machine in self.machines(view):
            yield from self.find_one(view, machine)
            # With every node going, a disruption budget could never be met.
            if machine.node and machine.node.annotations.get(SKIP_EVICTION) != "true":
                finding = findings.wait(api, machine.node, "it goes with its machine", protocol.PREPARE)
                yield finding.patched("skip eviction", {"metadata": {"annotations": {SKIP_EVICTION: "true"}}})
