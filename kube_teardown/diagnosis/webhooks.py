"""Admission webhooks that stand between an object and its end."""

import re

from pydantic import Field

from kube_teardown.diagnosis.case import Case, Cause, quote
from kube_teardown.kube.core import NAMESPACES, LabelSelector
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.kube.objects import Kind, Model, Object, Reference


class _Rule(Model):
    operations: tuple[str, ...] = ()
    api_groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()


class _Backend(Model):
    service: Reference | None = None


class _Webhook(Model):
    name: str
    failure_policy: str = "Fail"
    client_config: _Backend
    rules: tuple[_Rule, ...] = ()
    namespace_selector: LabelSelector = Field(default_factory=LabelSelector)
    object_selector: LabelSelector = Field(default_factory=LabelSelector)


class Configuration(Object):
    webhooks: tuple[_Webhook, ...] = ()


class _Readiness(Model):
    ready: bool | None = None


class _Endpoint(Model):
    conditions: _Readiness = Field(default_factory=_Readiness)


class EndpointSlice(Object):
    endpoints: tuple[_Endpoint, ...] | None = None


_GROUP = "admissionregistration.k8s.io"
CONFIGURATIONS = (
    Kind("MutatingWebhookConfiguration", _GROUP, "mutatingwebhookconfigurations", Configuration),
    Kind("ValidatingWebhookConfiguration", _GROUP, "validatingwebhookconfigurations", Configuration),
)
ENDPOINT_SLICES = Kind("EndpointSlice", "discovery.k8s.io", "endpointslices", EndpointSlice)


def rejection(case: Case, error: AdmissionError) -> Cause:
    """For a write of ours that a webhook or a policy turned down."""
    named = re.search(r'webhook "([^"]+)"', str(error))
    for configuration, webhook in _all(case) if named else ():
        if named and webhook.name == named[1]:
            if "failed calling webhook" in str(error):
                reason = f"the webhook {webhook.name} of {configuration} does not answer: {quote(str(error))}"
                return Cause(reason, _revive(case, configuration))
            reason = f"the webhook {webhook.name} of {configuration} denies it: {quote(str(error))}"
            return Cause(reason, "Meet that rule, or ask its owner to lift it.")
    return Cause(f"the server denies it: {quote(str(error))}", "Meet that rule, or ask its owner to lift it.")


def dead_webhook(case: Case) -> Cause | None:
    """One that the next write to the object must pass, and that has nothing behind its Service."""
    for configuration, webhook in _on_the_way(case):
        if service := webhook.client_config.service:
            slices = case.look(ENDPOINT_SLICES, service.namespace, f"kubernetes.io/service-name={service.name}")
            if not any(e.conditions.ready is not False for s in slices for e in s.endpoints or ()):
                what = "its finalizers cannot come off" if case.obj.terminating else "it cannot be deleted"
                return Cause(
                    f"{what}: the webhook {webhook.name} of {configuration} must agree, "
                    f"and its Service {service.namespace}/{service.name} has no ready endpoint",
                    _revive(case, configuration),
                )
    return None


def outside_webhooks(case: Case) -> str:
    """A clause on those behind a URL, whose health no object shows."""
    names = [f"{hook.name} of {config}" for config, hook in _on_the_way(case) if not hook.client_config.service]
    return f"; taking it off needs an answer from the webhook {', '.join(names)}" if names else ""


def _revive(case: Case, configuration: Configuration) -> str:
    return f"Bring its backend back, or if it is gone for good: {case.kubectl('delete', on=configuration)}"


def _all(case: Case) -> list[tuple[Configuration, _Webhook]]:
    try:
        return [(config, hook) for kind in CONFIGURATIONS for config in case.look(kind) for hook in config.webhooks]
    except ForbiddenError:  # The rest of the diagnosis stands without them.
        return []


def _on_the_way(case: Case) -> list[tuple[Configuration, _Webhook]]:
    return [(config, hook) for config, hook in _all(case) if hook.failure_policy == "Fail" and _sees(hook, case)]


def _sees(webhook: _Webhook, case: Case) -> bool:
    obj = case.obj
    if not webhook.object_selector.matches(obj.labels) or not any(
        {"*", "UPDATE" if obj.terminating else "DELETE"} & set(rule.operations)
        and {"*", obj.type.group} & set(rule.api_groups)
        and {"*", "*/*", obj.type.plural} & set(rule.resources)
        for rule in webhook.rules
    ):
        return False
    namespace = case.view.get(case.api, NAMESPACES, obj.namespace) if obj.namespace else None
    return namespace is None or webhook.namespace_selector.matches(namespace.labels)
