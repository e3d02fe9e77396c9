"""The cloud credentials go last: whoever holds another finalizer may still need them."""

from collections.abc import Iterator
from typing import Any

from kube_teardown import findings
from kube_teardown.clusters import kubermatic, lookup, managed, notes
from kube_teardown.clusters.record import GATED_STEPS, Record
from kube_teardown.errors import BadInputError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import SECRET_NAMES
from kube_teardown.kube.view import View
from kube_teardown.machines.secrecy import discreet, kept_secret
from kube_teardown.tasks.step import Step


class Credentials(Step):
    name = "credentials"
    outlives_record = True  # Kubermatic's controller does this step too, once our pause is lifted.

    def needs(self) -> Iterator[Need]:
        api, spec = self.cluster.management, self.cluster.spec
        if ref := spec.credentials_secret_ref:
            yield Need(api, SECRET_NAMES, READ, ref.namespace, ref.name)
            if spec.delete_credentials:
                yield Need(api, SECRET_NAMES, "get delete", ref.namespace, ref.name)
                yield from (Need(api, kind, "list") for kind in (managed.MANAGED_CLUSTERS, *kubermatic.KINDS))

    def find(self, view: View) -> Iterator[Finding]:
        api, spec, record = self.cluster.management, self.cluster.spec, self.record
        others = foreign_finalizers(record)
        if others:
            yield findings.wait(api, record.obj, f"for the finalizers of others: {', '.join(others)}")
        ref = spec.credentials_secret_ref
        if not ref or not (secret := view.get(api, SECRET_NAMES, ref.name, ref.namespace)):
            return
        if sign := notes.keep_sign(secret):
            yield kept_secret(record, secret, f"it has {sign}")
        elif not spec.delete_credentials:
            yield kept_secret(record, secret, "spec.deleteCredentials is not set")
        elif record.gone and len(record.obj.finalizers) > 1:
            yield findings.keep(api, secret, "the record went before we saw the others finish with it")
        elif sharer := self._sharer(str(ref)):
            yield kept_secret(record, secret, f"{sharer.target} uses it too")
        else:
            yield discreet(findings.delete(api, secret, stage=1))

    def _sharer(self, secret: str) -> Record[Any] | None:
        for other in lookup.all_records(self.cluster.management):
            # One that is as far as we are needs it no more. Otherwise two would each leave it to the other.
            finished = other.obj.terminating and other.obj.finalizers == (other.finalizer(self.name),)
            if other.obj.uid != self.record.obj.uid and (not finished or other.owes("cloud")):
                try:
                    if secret in other.secrets():
                        return other
                except BadInputError:
                    if secret.partition("/")[2] in str(other.obj.spec):
                        return other
        return None


def foreign_finalizers(record: Record[Any]) -> list[str]:
    ours = set(map(record.finalizer, GATED_STEPS))
    return [] if record.gone else [name for name in record.obj.finalizers if name not in ours]
