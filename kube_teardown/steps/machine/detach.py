"""The Node's volumes must detach before its machine goes, so that other Nodes can use them."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import ATTACHMENTS, CLAIMS, Node
from kube_teardown.kube.view import View
from kube_teardown.steps.machine.step import NodeStep, is_lost


class Detach(NodeStep):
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
            finding.given_up = is_lost(node)
            if failure := attachment.status.detach_error:
                finding.problem = f"the volume {volume} does not detach: {failure.message}"
                finding.remedy = "Fix that cause; the CSI driver keeps trying."
            yield finding
