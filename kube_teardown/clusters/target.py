"""How users name a cluster."""

import re
from dataclasses import dataclass
from typing import Self

from kube_teardown.errors import BadInputError
from kube_teardown.spec import LABEL, NAME

FORMS = {
    "kubermatic": "kubermatic/NAME",
    "managed": "managed/NAME",
    "cluster-api": "cluster-api/NAMESPACE/NAME",
    "kind": "kind/NAME",
    "context": "context/NAME",
}


@dataclass(frozen=True)
class Target:
    type: str
    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.type, self.namespace, self.name)))

    @classmethod
    def parse(cls, text: str) -> Self:
        type_, _, name = text.partition("/")
        if type_ not in FORMS or not name:
            raise BadInputError(f"{text[:300]!r} is not a target; write one of {', '.join(FORMS.values())}")
        if type_ == "context":  # Any text can name a context; EKS uses ARNs, with their slashes.
            return cls(type_, name)
        namespace = ""
        if "NAMESPACE" in FORMS[type_]:
            namespace, _, name = name.partition("/")
            if len(namespace) > 63 or not re.fullmatch(LABEL, namespace):
                name = ""
        if len(name) > 253 or not re.fullmatch(NAME, name):
            raise BadInputError(f"{text[:300]!r} is not a target; write {FORMS[type_]}, with Kubernetes names")
        return cls(type_, name, namespace)
