"""For objects that hold passwords and keys: neither their annotations nor a server's errors may repeat them."""

from functools import partial
from typing import Self

from pydantic import model_validator

from kube_teardown import findings
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.kube.errors import redacting
from kube_teardown.kube.objects import Object, Reference
from kube_teardown.machines import lookup
from kube_teardown.targets.cluster import Cluster

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Sensitive(Object):
    @model_validator(mode="after")
    def _forget_the_copy_of_its_spec(self) -> Self:
        self.metadata.annotations.pop(_LAST_APPLIED, None)
        return self


def with_redacted_errors(finding: Finding) -> Finding:
    finding.secret = True
    if act := finding.act:
        finding.act = redacting(str(finding))(act)
    return finding


def kept_secret(cluster: Cluster, secret: Object, reason: str) -> Finding:
    """The finding that keeps a Secret of the management cluster, and frees it from owners that go."""
    finding = findings.keep(cluster.management, secret, reason)
    if cut := doomed_owners(cluster, secret):
        finding.patched(findings.cutting(cut), findings.without_owners(secret, cut))
        finding.act = partial(cluster.management.edit, secret, lambda current: findings.without_owners(current, cut))
        finding.stage, finding.reason = MAKE_SAFE, f"{reason}; first: {finding.verb}"
    return with_redacted_errors(finding)


def doomed_owners(cluster: Cluster, secret: Object) -> list[Reference]:
    """The Secret's owners, if the teardown deletes them all. One that stays keeps the garbage collector away."""
    refs, record_uid = secret.metadata.owner_references, cluster.stored and cluster.stored.obj.uid
    return list(refs) if all(ref.uid == record_uid or _is_of_machines(ref, cluster) for ref in refs) else []


def _is_of_machines(ref: Reference, cluster: Cluster) -> bool:
    spec = cluster.spec
    return bool(spec.machines or spec.control_plane) and lookup.is_of_machines(ref.group, in_workload=False)
