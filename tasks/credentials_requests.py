"""OpenShift's CredentialsRequests go after the three steps whose controllers work with those credentials."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.openshift import CREDENTIALS_REQUESTS
from kube_teardown.kube.view import View
from kube_teardown.tasks.step import InClusterStep


class CredentialsRequests(InClusterStep):
    name = "credentials-requests"
    kinds = (CREDENTIALS_REQUESTS,)

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, CREDENTIALS_REQUESTS, f"{READ} get delete")

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        return (findings.delete(self.cluster.workload, request) for request in kept.scene.requests)
