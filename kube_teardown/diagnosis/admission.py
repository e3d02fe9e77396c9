"""What webhooks and admission policies share: the rules that say which requests they see."""

from pydantic import Field

from kube_teardown.diagnosis.case import Case
from kube_teardown.kube.core import NAMESPACES, LabelSelector
from kube_teardown.kube.objects import Model

GROUP = "admissionregistration.k8s.io"
IN_THE_WAY = {"UPDATE": "its finalizers cannot come off", "DELETE": "it cannot be deleted"}


class Rule(Model):
    operations: tuple[str, ...] = ()
    api_groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()
    scope: str = "*"

    def covers(self, case: Case, operation: str) -> bool:
        obj = case.obj
        return bool(
            {"*", operation} & set(self.operations)
            and {"*", obj.type.group} & set(self.api_groups)
            and {"*", "*/*", obj.type.plural} & set(self.resources)
            and obj.name in (self.resource_names or (obj.name,))
            and self.scope in ("*", "Namespaced" if obj.namespace else "Cluster")
        )


class Reach(Model):
    namespace_selector: LabelSelector = Field(default_factory=LabelSelector)
    object_selector: LabelSelector = Field(default_factory=LabelSelector)

    def selects(self, case: Case) -> bool:
        obj = case.obj
        if not self.object_selector.matches(obj.labels):
            return False
        namespace = case.view.get(case.api, NAMESPACES, obj.namespace) if obj.namespace else None
        return namespace is None or self.namespace_selector.matches(namespace.labels)

    def first_seen(self, case: Case, rules: tuple[Rule, ...]) -> str | None:
        """The first of the requests still to come for that object which these rules see."""
        operation = next((each for each in case.operations if any(rule.covers(case, each) for rule in rules)), None)
        return operation if operation and self.selects(case) else None


class Expression(Model):
    expression: str = ""
