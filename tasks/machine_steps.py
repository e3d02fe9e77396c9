"""The steps that delete one machine. They keep no state in any record: each works from what is there now."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar

from kube_teardown import findings
from kube_teardown.clusters import cluster_api
from kube_teardown.findings import Finding
from kube_teardown.kube import eviction
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import ATTACHMENTS, CLAIMS, NODES, PODS, Node, Pod
from kube_teardown.kube.view import View, field_is
from kube_teardown.report import StepReport
from kube_teardown.tasks.chosen_machine import ChosenMachine
from kube_teardown.tasks.nodes import nodes_and_traces
from kube_teardown.tasks.step import Step


class MachineStep(Step):
    def __init__(self, chosen: ChosenMachine, report: StepReport):
        super().__init__(chosen.cluster, report)
        self.chosen = chosen

    @property
    def owed(self) -> bool:
        return True

    def look(self, view: View) -> list[Finding]:
        """The signs that count for one machine are read by `chosen`."""
        return list(self.find(view))


class NodeStep(MachineStep):
    """Has nothing to do for a machine without a Node."""

    unconfirmed: ClassVar[str] = ""

    def find(self, view: View) -> Iterable[Finding]:
        machine = self.chosen.current(view)
        return self.on(machine.node, view) if machine and machine.node else ()

    def on(self, node: Node, view: View) -> Iterable[Finding]:
        raise NotImplementedError

    def pods(self, node: Node, view: View) -> list[Pod]:
        return view.list(self.cluster.workload, PODS, fields=field_is("spec.nodeName", node.name))

    def conclude(self, found: list[Finding]) -> None:
        if count := sum(finding.given_up for finding in found):
            self.remark(f"the Node's kubelet does not answer, so {count} {self.unconfirmed}")


class Cordon(NodeStep):
    name = "cordon"

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, NODES, f"{READ} get patch")

    def on(self, node: Node, view: View) -> Iterator[Finding]:
        if not node.spec.unschedulable:
            finding = findings.wait(self.cluster.workload, node, "it is cordoned first")
            yield finding.patched("cordon", {"spec": {"unschedulable": True}})


class Drain(NodeStep):
    name = "drain"
    unconfirmed = "evicted pods were not seen to stop"
    _first_seen: set[str] | None = None

    def needs(self) -> Iterator[Need]:
        workload = self.cluster.workload
        yield Need(workload, PODS, f"{READ} get")
        yield Need(workload, PODS, "create", subresource="eviction")
        yield Need(workload, eviction.BUDGETS, READ)

    def on(self, node: Node, view: View) -> Iterator[Finding]:
        pods = self.pods(node, view)
        if self._first_seen is None:
            self._first_seen = {pod.uid for pod in pods}
        for pod in pods:
            if pod.uid not in self._first_seen:
                # As in kubectl: a pod that tolerates the cordon would otherwise be evicted for ever.
                yield findings.keep(self.cluster.workload, pod, "it came in spite of the cordon")
            elif reason := eviction.why_it_stays(pod):
                yield findings.keep(self.cluster.workload, pod, reason)
            else:
                yield self._eviction(pod, node, view)

    def _eviction(self, pod: Pod, node: Node, view: View) -> Finding:
        workload = self.cluster.workload
        finding = findings.delete(workload, pod, "" if pod.metadata.owner_references else "nothing will make it again")
        if pod.terminating:
            finding.given_up = _is_lost(node)
            return finding
        finding.verb, finding.act = "evict", partial(eviction.evict, workload, pod)
        if budgets := eviction.blocking(view.list(workload, eviction.BUDGETS), pod):
            status = budgets[0].status
            finding.problem = (
                f"{' and '.join(map(str, budgets))} cover it, and the server evicts no pod that has several budgets"
                if len(budgets) > 1
                else f"{budgets[0]} allows no disruption: {status.current_healthy} of its pods are healthy, "
                f"and it needs {status.desired_healthy}"
            )
            finding.remedy = (
                "Add replicas elsewhere or loosen the budget, and run this again.\n"
                f"To keep the machine instead: {workload.kubectl} uncordon {node.name}"
            )
        return finding


class Detach(NodeStep):
    name = "detach"
    unconfirmed = "volumes were not seen to detach"

    def needs(self) -> Iterator[Need]:
        yield from (Need(self.cluster.workload, kind, READ) for kind in (ATTACHMENTS, CLAIMS))

    def on(self, node: Node, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        staying = [pod for pod in self.pods(node, view) if not pod.terminating]
        claims = (view.get(workload, CLAIMS, name, pod.namespace) for pod in staying for name in pod.claims)
        in_use = {claim.spec.volume_name for claim in claims if claim}
        for attachment in view.list(workload, ATTACHMENTS):
            volume = attachment.spec.source.persistent_volume_name
            if attachment.spec.node_name != node.name:
                continue
            if volume in in_use:
                yield findings.keep(workload, attachment, f"a pod that stays uses the volume {volume}")
                continue
            finding = findings.wait(workload, attachment, f"the volume {volume} must detach from {node}")
            finding.given_up = _is_lost(node)
            if failure := attachment.status.detach_error:
                finding.problem = f"the volume {volume} does not detach: {failure.message}"
                finding.remedy = "Mend that cause; the CSI driver keeps trying."
            yield finding


class Delete(MachineStep):
    name = "delete"

    def needs(self) -> Iterator[Need]:
        yield from self.chosen.system.needs_for_one()
        if where := cluster_api.address(self.record):
            yield Need(self.record.api, cluster_api.CLUSTERS, READ, *where)

    def find(self, view: View) -> Iterable[Finding]:
        system, machine = self.chosen.system, self.chosen.current(view)
        system.remark = self.remark
        return system.find_one(view, machine) if machine else ()


class VerifyNode(MachineStep):
    name = "verify"

    def find(self, view: View) -> Iterable[Finding]:
        return nodes_and_traces(self.cluster, [self.chosen.system], self.chosen.node_keys, view)


STEPS = (Cordon, Drain, Detach, Delete, VerifyNode)


def _is_lost(node: Node) -> bool:
    """Its pods can never be confirmed stopped, and deleting the machine is what ends them."""
    return node.status.condition("Ready").status == "Unknown"
