"""For objects that hold passwords and keys: neither their annotations nor a server's errors may repeat them."""

from functools import partial
from typing import Any, Self

from pydantic import model_validator

from kube_teardown import findings
from kube_teardown.clusters.record import Record
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.kube.errors import withholding
from kube_teardown.kube.objects import Object, Reference

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MACHINE_GROUPS = ("cluster.x-k8s.io", "machine.sapcloud.io", "platform.tkestack.io")


class Sensitive(Object):
    @model_validator(mode="after")
    def _forget_the_copy_of_its_spec(self) -> Self:
        self.metadata.annotations.pop(_LAST_APPLIED, None)
        return self


def discreet(finding: Finding) -> Finding:
    finding.secret = True
    if act := finding.act:
        finding.act = withholding(str(finding))(act)
    return finding


def kept_secret(record: Record[Any], secret: Object, reason: str) -> Finding:
    """A Secret of the management cluster, freed from the owners that the teardown deletes."""
    finding = findings.keep(record.api, secret, reason)
    if cut := doomed_owners(record, secret):
        finding.patched(findings.cutting(cut), findings.without_owners(secret, cut))
        finding.act = partial(record.api.edit, secret, lambda current: findings.without_owners(current, cut))
        finding.stage, finding.reason = MAKE_SAFE, f"{reason}; first: {finding.verb}"
    return discreet(finding)


def doomed_owners(record: Record[Any], secret: Object) -> list[Reference]:
    """With another owner that stays, the garbage collector would leave it."""
    refs = secret.metadata.owner_references
    return list(refs) if all(ref.uid == record.obj.uid or _is_of_machines(ref, record) for ref in refs) else []


def _is_of_machines(ref: Reference, record: Record[Any]) -> bool:
    spec = record.spec
    return bool(spec.machines or spec.control_plane) and ref.group.endswith(_MACHINE_GROUPS)
