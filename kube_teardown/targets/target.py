"""How users name a cluster."""

import re
from dataclasses import dataclass
from typing import Self

from kube_teardown.errors import BadInputError
from kube_teardown.spec import LABEL, NAME
from kube_teardown.tables import systems
from kube_teardown.targets import spelling


@dataclass(frozen=True)
class Target:
    type: str
    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.type, self.namespace, self.name)))

    @property
    def region(self) -> str:
        """Empty unless it is a target in a cloud."""
        return self.namespace if systems.named(self.type).form.startswith("REGION/") else ""

    @classmethod
    def parse(cls, text: str) -> Self:
        type_, _, name = text.partition("/")
        types = {entry.name: entry for entry in systems.with_targets()}
        if type_ not in types or not name:
            forms = ", ".join(entry.usage for entry in types.values())
            meant = [f"{each}/{name[:300]}" for each in spelling.near(type_, types)[:1] if name]
            raise BadInputError(f"{text[:300]!r} is not a target; write one of {forms}{spelling.did_you_mean(meant)}")
        entry, namespace = types[type_], ""
        if "/" in entry.form:
            namespace, _, name = name.partition("/")
            if len(namespace) > 63 or not re.fullmatch(LABEL, namespace):
                name = ""
        if entry.name_pattern and not re.fullmatch(entry.name_pattern, name):
            raise BadInputError(f"{text[:300]!r} is not a target; write {entry.usage}")
        if not entry.name_pattern and (len(name) > 253 or not re.fullmatch(NAME, name)):
            raise BadInputError(f"{text[:300]!r} is not a target; write {entry.usage}, with Kubernetes names")
        return cls(type_, name, namespace)
