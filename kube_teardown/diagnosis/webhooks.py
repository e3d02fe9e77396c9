"""Admission webhooks that stand between an object and its end."""

import re

from pydantic import Field

from kube_teardown.diagnosis.admission import GROUP, IN_THE_WAY, Expression, Reach, Rule
from kube_teardown.diagnosis.case import Case, Cause, quote
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import SERVICES
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View

MEET_IT = "Meet that rule, or ask its owner to lift it."


class _Backend(Model):
    service: Reference | None = None


class _Webhook(Reach):
    name: str
    failure_policy: str = "Fail"
    client_config: _Backend
    rules: tuple[Rule, ...] = ()
    match_conditions: tuple[Expression, ...] = ()


class Configuration(Object):
    webhooks: tuple[_Webhook, ...] = ()


class _Readiness(Model):
    ready: bool | None = None


class _Endpoint(Model):
    conditions: _Readiness = Field(default_factory=_Readiness)


class EndpointSlice(Object):
    endpoints: tuple[_Endpoint, ...] | None = None


CONFIGURATIONS = (
    Kind("MutatingWebhookConfiguration", GROUP, "mutatingwebhookconfigurations", Configuration),
    Kind("ValidatingWebhookConfiguration", GROUP, "validatingwebhookconfigurations", Configuration),
)
ENDPOINT_SLICES = Kind("EndpointSlice", "discovery.k8s.io", "endpointslices", EndpointSlice)


def rejection(case: Case, error: AdmissionError) -> Cause:
    """The cause and remedy for a write of ours that a webhook or a policy turned down."""
    named = re.search(r'webhook "([^"]+)"', str(error))
    for configuration, webhook in _all(case.api, case.view) if named else ():
        if named and webhook.name == named[1]:
            if not error.is_denial:
                reason = f"the webhook {webhook.name} of {configuration} does not answer: {quote(str(error))}"
                return Cause(reason, _revive(case, configuration))
            return Cause(f"the webhook {webhook.name} of {configuration} denies it: {quote(str(error))}", MEET_IT)
    return Cause(f"the server denies it: {quote(str(error))}", MEET_IT)


def dead_webhook(case: Case) -> Cause | None:
    """The cause, if every write to the object must pass a webhook that has nothing behind its Service."""
    for configuration, webhook, operation in on_the_way(case):
        service = webhook.client_config.service
        if service and webhook.failure_policy == "Fail" and not webhook.match_conditions and _is_dead(case, service):
            return Cause(
                f"{IN_THE_WAY[operation]}: the webhook {webhook.name} of {configuration} must agree, "
                f"and its Service {service.namespace}/{service.name} has no ready endpoint",
                _revive(case, configuration),
            )
    return None


def unproven_webhook(case: Case) -> Cause | None:
    """A webhook that must agree to the object's end. Only a write shows whether it answers."""
    for configuration, webhook, _ in on_the_way(case):
        if webhook.failure_policy == "Fail":
            return Cause(f"the webhook {webhook.name} of {configuration}", _revive(case, configuration))
    return None


def on_the_way(case: Case) -> list[tuple[Configuration, _Webhook, str]]:
    """The webhooks that see the object's remaining requests, each with the first request that it sees."""
    return [
        (configuration, webhook, operation)
        for configuration, webhook in _all(case.api, case.view)
        if (operation := webhook.first_seen(case, webhook.rules))
    ]


def backends(api: Api, view: View) -> set[tuple[str, str]]:
    """The namespace and name of each Service without which some writes fail."""
    services = (hook.client_config.service for _, hook in _all(api, view) if hook.failure_policy == "Fail")
    return {(service.namespace, service.name) for service in services if service}


def _is_dead(case: Case, ref: Reference) -> bool:
    try:
        slices = case.look(ENDPOINT_SLICES, ref.namespace, f"kubernetes.io/service-name={ref.name}")
        if any(endpoint.conditions.ready is not False for each in slices for endpoint in each.endpoints or ()):
            return False
        service = case.view.get(case.api, SERVICES, ref.name, ref.namespace)
    except ForbiddenError:
        return False
    return not service or service.spec.type != "ExternalName"


def _revive(case: Case, configuration: Configuration) -> str:
    return f"Bring its backend back, or if it is gone for good: {case.kubectl('delete', on=configuration)}"


def _all(api: Api, view: View) -> list[tuple[Configuration, _Webhook]]:
    try:
        return [(each, hook) for kind in CONFIGURATIONS for each in view.list(api, kind) for hook in each.webhooks]
    except ForbiddenError:  # The rest of the diagnosis stands without them.
        return []
