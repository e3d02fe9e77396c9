"""Kubermatic's machines, which live in the workload cluster's `kube-system`."""

from collections.abc import Iterator
from typing import Any

from kube_teardown import findings
from kube_teardown.diagnosis.case import Case
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import ATTACHMENTS, NODES, Node
from kube_teardown.kube.objects import Kind
from kube_teardown.kube.view import View
from kube_teardown.machines import protocol
from kube_teardown.machines.identity import NodeIndex
from kube_teardown.machines.protocol import Machine, MachineSystem
from kube_teardown.machines.secrets import with_redacted_errors
from kube_teardown.systems.kubermatic import waits
from kube_teardown.systems.kubermatic.kinds import DEPLOYMENTS, MACHINES, SETS, KubermaticMachine, Owner

NAMESPACE = "kube-system"
SKIP_EVICTION = "kubermatic.io/skip-eviction"
OWNED_BY = "machine-controller/owned-by"
_MADE_UP = "kubermatic://"
"""Begins the provider ID of a Machine whose controller expects no cloud controller. It names no instance."""


class Machines(MachineSystem):
    in_workload = True
    kind = MACHINES
    groups = r"cluster\.k8s\.io.*"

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
        labelled = {node.labels[OWNED_BY]: name for name, node in nodes.by_name.items() if OWNED_BY in node.labels}
        for machine in view.list(self.api, MACHINES, NAMESPACE):
            instance = "" if (machine.provider_id or "").startswith(_MADE_UP) else machine.provider_id or ""
            node = _node_of(machine, instance, labelled.get(machine.uid, ""), nodes)
            yield Machine(machine, instance or (node.spec.provider_id if node else ""), node)

    def find(self, view: View) -> Iterator[Finding]:
        api = self.api
        for finding in self.owners(view.list(api, DEPLOYMENTS, NAMESPACE), view.list(api, SETS, NAMESPACE)):
            yield _guarded(finding)
        for machine in self.machines(view):
            yield from self.find_one(view, machine)
            # With every node going, a disruption budget could never be met.
            if machine.node and machine.node.annotations.get(SKIP_EVICTION) != "true":
                finding = findings.wait(api, machine.node, "it goes with its machine", protocol.PREPARE)
                yield finding.patched("skip eviction", {"metadata": {"annotations": {SKIP_EVICTION: "true"}}})

    def find_one(self, view: View, machine: Machine) -> Iterator[Finding]:
        obj = machine.obj
        assert isinstance(obj, KubermaticMachine)
        reason = waits.EXTERNAL if obj.provider.cloud_provider == "external" else ""
        finding = findings.delete(self.api, obj, reason, protocol.MACHINES)
        if obj.terminating:
            with self.cluster.if_permitted("the volumes that hold up a machine on vSphere", "list", ATTACHMENTS):
                finding.problem, finding.remedy = waits.cause_of(Case(self.api, obj, view), obj) or ("", "")
        yield _guarded(finding)


def _node_of(machine: KubermaticMachine, instance: str, labelled: str, nodes: NodeIndex) -> Node | None:
    """The controller goes by the name in `nodeRef`, whose UID it does not keep current, or else by its label."""
    ref = machine.status.node_ref
    node = nodes.of_machine(ref.name if ref else labelled, instance)
    is_anothers = node and ref and node.uid != ref.uid and node.labels.get(OWNED_BY, machine.uid) != machine.uid
    return None if is_anothers else node


def _guarded(finding: Finding) -> Finding:
    assert isinstance(finding.obj, KubermaticMachine | Owner)
    return with_redacted_errors(finding) if finding.obj.provider.holds_keys else finding
