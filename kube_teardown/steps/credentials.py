"""The cloud credentials go last: whoever holds another finalizer may still need them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from kube_teardown import findings
from kube_teardown.errors import BadInputError
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import SECRET_NAMES
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.machines.secrets import kept_secret, with_redacted_errors
from kube_teardown.steps import second_look
from kube_teardown.steps.fence import Fence
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.steps.nodes import Nodes
from kube_teardown.targets import lookup, signs
from kube_teardown.targets.stored_record import StoredRecord


class Credentials(Step):
    outlives_record = True  # A record's own controller may do this step too.
    _deleted = ""
    """The UID of the Secret, once we have deleted it. It is then too late to ask who shares it."""

    def needs(self) -> Iterator[Need]:
        spec = self.cluster.spec
        if ref := spec.credentials_secret_ref:
            api = self.cluster.management
            yield Need(api, SECRET_NAMES, READ, ref.namespace, ref.name)
            if spec.delete_credentials:
                yield Need(api, SECRET_NAMES, "get delete", ref.namespace, ref.name)
                yield from (Need(api, kind, "list") for each in lookup.target_types() for kind in each.record_kinds)

    def prepare(self) -> None:
        """Names what has come into a cluster that lived on since an earlier run passed `nodes`."""
        if self.cluster.is_only_emptied and self.steps.of(Nodes).report.state != "done":
            self.steps.of(Fence).put_up()
            for step in self.steps:
                if isinstance(step, InClusterStep):
                    second_look.name_what_is_left(step)

    def find(self, view: View) -> Iterator[Finding]:
        stored, ref = self.cluster.stored, self.cluster.spec.credentials_secret_ref
        if stored and (others := stored.foreign_finalizers):
            yield findings.wait(stored.api, stored.obj, f"for the finalizers of others: {', '.join(others)}")
        if ref and (secret := view.get(self.cluster.management, SECRET_NAMES, ref.name, ref.namespace)):
            yield self._fate_of(secret, str(ref))

    def _fate_of(self, secret: Object, ref: str) -> Finding:
        cluster, api = self.cluster, self.cluster.management
        if sign := signs.keep_sign(secret):
            return kept_secret(cluster, secret, f"it has {sign}")
        if not cluster.spec.delete_credentials:
            return kept_secret(cluster, secret, "spec.deleteCredentials is not set")
        if self.record.gone and len(self.record.finalizers) > 1:
            return findings.keep(api, secret, "the record went before we saw the others finish with it")
        if secret.uid != self._deleted and (sharer := self._sharer(ref)):
            return kept_secret(cluster, secret, f"{sharer.target} uses it too")
        finding = findings.delete(api, secret, stage=1)
        finding.act = finding.act and partial(self._delete, secret)
        return with_redacted_errors(finding)

    def _delete(self, secret: Object) -> None:
        self.cluster.management.delete(secret)
        self._deleted = secret.uid

    def _sharer(self, secret: str) -> StoredRecord[Any] | None:
        for other in lookup.all_records(self.cluster.management):
            # One that is as far as we are needs it no more. Otherwise two would each leave it to the other.
            finished = other.is_being_deleted and other.finalizers == (other.finalizer(self.name),)
            if other.obj.uid != self.cluster.uid and (not finished or other.is_pending("cloud")):
                try:
                    if secret in other.secrets():
                        return other
                except BadInputError:
                    if secret.partition("/")[2] in str(other.obj.spec):
                        return other
        return None
