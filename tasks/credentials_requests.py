"""OpenShift's CredentialsRequests go after the three steps whose controllers work with those credentials."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.tasks.step import InClusterStep

CREDENTIALS_REQUESTS = Kind("CredentialsRequest", "cloudcredential.openshift.io", "credentialsrequests", Object)


class CredentialsRequests(InClusterStep):
    name = "credentials-requests"

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, CREDENTIALS_REQUESTS, f"{READ} get delete")

    def find(self, view: View) -> Iterator[Finding]:
        workload = self.cluster.workload
        return (findings.delete(workload, request) for request in view.list(workload, CREDENTIALS_REQUESTS))
