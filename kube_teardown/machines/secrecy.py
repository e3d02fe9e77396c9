"""For objects that hold passwords and keys: neither their annotations nor a server's errors may repeat them."""

from typing import Self

from pydantic import model_validator

from kube_teardown.findings import Finding
from kube_teardown.kube.errors import withholding
from kube_teardown.kube.objects import Object

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Sensitive(Object):
    @model_validator(mode="after")
    def _forget_the_copy_of_its_spec(self) -> Self:
        self.metadata.annotations.pop(_LAST_APPLIED, None)
        return self


def discreet(finding: Finding) -> Finding:
    if act := finding.act:
        finding.act = withholding(str(finding))(act)
    return finding
