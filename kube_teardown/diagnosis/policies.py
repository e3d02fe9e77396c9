"""ValidatingAdmissionPolicies that stand between an object and its end."""

import re
from dataclasses import replace
from typing import Any

from pydantic import Field

from kube_teardown.diagnosis.admission import Expression, Reach, Rule
from kube_teardown.diagnosis.case import Case
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.targets import fence


class _Constraints(Reach):
    resource_rules: tuple[Rule, ...] = ()


class _PolicySpec(Model):
    match_constraints: _Constraints = Field(default_factory=_Constraints)
    param_kind: Reference | None = None
    validations: tuple[Expression, ...] = ()
    match_conditions: tuple[Expression, ...] = ()
    variables: tuple[Expression, ...] = ()


class Policy(Object):
    spec: _PolicySpec = Field(default_factory=_PolicySpec)

    def mentions(self, word: str) -> bool:
        spec = self.spec
        return any(word in each.expression for each in (*spec.validations, *spec.match_conditions, *spec.variables))

    @property
    def asks_who(self) -> bool:
        """Whether it looks at the sender. If so, its answer to us says nothing of its answer to a controller."""
        return self.mentions("userInfo") or self.mentions("authorizer")


class _ParamRef(Model):
    name: str = ""
    parameter_not_found_action: str = ""


class _BindingSpec(Model):
    policy_name: str = ""
    validation_actions: tuple[str, ...] = ()
    match_resources: _Constraints = Field(default_factory=_Constraints)
    param_ref: _ParamRef | None = None


class Binding(Object):
    spec: _BindingSpec = Field(default_factory=_BindingSpec)


def _as(kind: Kind[Any], model: type[Object]) -> Kind[Any]:
    return replace(kind, model=model)


POLICIES: Kind[Policy] = _as(fence.POLICIES, Policy)
BINDINGS: Kind[Binding] = _as(fence.BINDINGS, Binding)


def on_the_way(case: Case) -> list[Policy]:
    """The policies that see the object's remaining requests. Our fence denies none of these, and is left out."""
    found = {
        policy.uid: policy
        for policy, binding in _all(case)
        if policy.name != fence.NAME
        and "Deny" in binding.spec.validation_actions
        and policy.spec.match_constraints.first_seen(case, policy.spec.match_constraints.resource_rules)
        and binding.spec.match_resources.selects(case)
    }
    return list(found.values())


def named_in(case: Case, message: str) -> tuple[Policy, Binding] | None:
    match = re.search(r"ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)'", message)
    return (
        next((pair for pair in _all(case) if (pair[0].name, pair[1].name) == match.groups()), None) if match else None
    )


def _all(case: Case) -> list[tuple[Policy, Binding]]:
    try:
        policies = {policy.name: policy for policy in case.look(POLICIES)}
        return [(policies[b.spec.policy_name], b) for b in case.look(BINDINGS) if b.spec.policy_name in policies]
    except ForbiddenError:  # The rest of the diagnosis stands without them.
        return []
