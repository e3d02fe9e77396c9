"""OpenShift's CredentialsRequests go after the three steps whose controllers work with those credentials."""

from collections.abc import Iterator

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.openshift import (
    AUTHENTICATIONS,
    CLOUD_CREDENTIALS,
    CREDENTIALS_REQUESTS,
    DEPROVISION,
    CredentialsRequest,
)
from kube_teardown.kube.view import View
from kube_teardown.steps import second_look
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.targets import notes
from kube_teardown.targets.notes import Notes

MACHINE_API = "openshift-machine-api"
_MODE = "whether OpenShift's credential operator is in Manual mode"


class CredentialsRequests(InClusterStep):
    kinds = (CREDENTIALS_REQUESTS,)
    comes_and_goes = True

    def needs(self) -> Iterator[Need]:
        yield Need(self.cluster.workload, CREDENTIALS_REQUESTS, f"{READ} get delete")

    def prepare(self) -> None:
        if self.keeper.look().contents.requests:
            second_look.look_again(self.steps)  # The controllers cannot work once these are gone.

    def candidates(self, kept: Kept, view: View) -> Iterator[Finding]:
        requests = kept.contents.requests
        is_held = any(DEPROVISION in request.finalizers for request in requests)
        is_stuck = is_held and DEPROVISION not in self.cluster.options.remove_finalizers and self._are_ignored(view)
        for request in requests:
            finding = findings.delete(self.cluster.workload, request)
            if is_stuck and DEPROVISION in request.finalizers:
                finding.veto = f"its operator is in Manual mode and ignores it, so {DEPROVISION} will never come off"
                finding.remedy = (
                    "Set spec.credentialsMode of the CloudCredential cluster to what it was before.\n"
                    f"Or, to leave its user and keys in the cloud, run again with: --remove-finalizer {DEPROVISION}"
                )
            yield finding

    def _are_ignored(self, view: View) -> bool:
        """In Manual mode the operator looks at requests only if the cluster issues short-lived tokens."""
        cluster = self.cluster
        with cluster.if_permitted(_MODE, "list", CLOUD_CREDENTIALS):
            operator = view.get(cluster.workload, CLOUD_CREDENTIALS, "cluster")
            if operator and operator.spec.credentials_mode == "Manual":
                with cluster.if_permitted(_MODE, "list", AUTHENTICATIONS):
                    tokens = view.get(cluster.workload, AUTHENTICATIONS, "cluster")
                    return not (tokens and tokens.spec.service_account_issuer)
        return False

    def to_note(self, found: list[Finding]) -> Notes:
        going = [f.obj for f in found if isinstance(f.obj, CredentialsRequest) and f.action != "keep"]
        return {notes.NOT_CHECKED: [line for each in going if not each.is_for_another_cloud for line in _left(each)]}


def _left(request: CredentialsRequest) -> Iterator[str]:
    """What the request's deletion does not remove, or does not show to be removed."""
    minted = request.minted
    if minted.service_principal:
        yield f"Azure's service principal {minted.service_principal}: its operator goes on if it cannot delete that"
    elif not (minted.user or minted.service_account):
        yield (
            "the keys and roles behind credentials requests for which the operator made no cloud user, as in Manual "
            "or Passthrough mode and with short-lived tokens: deleting such a request revokes nothing"
        )
    if request.spec.secret_ref.namespace == MACHINE_API:
        yield (
            "OpenShift's own machines (machine.openshift.io): they are not deleted, and their controller loses its "
            "credentials request; end them with `openshift-install destroy cluster`"
        )
