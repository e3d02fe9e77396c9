"""The Node's pods are evicted, within their disruption budgets."""

from collections.abc import Iterator
from functools import partial

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube import eviction
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import PODS, Node, Pod
from kube_teardown.kube.view import View
from kube_teardown.steps.machine.step import NodeStep, is_lost


class Drain(NodeStep):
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
            if reason := eviction.why_it_stays(pod):
                yield findings.keep(self.cluster.workload, pod, reason)
            elif finding := self.chosen.system.holding(pod):
                finding.remedy += f"\n{self._way_back(node)}"
                yield finding
            elif pod.uid not in self._first_seen:
                # As in kubectl: a pod that tolerates the cordon would otherwise be evicted for ever.
                yield findings.keep(self.cluster.workload, pod, "it came in spite of the cordon")
            else:
                yield self._eviction(pod, node, view)

    def _eviction(self, pod: Pod, node: Node, view: View) -> Finding:
        workload = self.cluster.workload
        finding = findings.delete(workload, pod, "" if pod.metadata.owner_references else "nothing will make it again")
        if pod.terminating:
            finding.given_up = is_lost(node)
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
            finding.remedy = f"Add replicas elsewhere or loosen the budget, and run this again.\n{self._way_back(node)}"
        return finding

    def _way_back(self, node: Node) -> str:
        return f"To keep the machine instead: {self.cluster.workload.kubectl} uncordon {node.name}"
