"""The fence: a ValidatingAdmissionPolicy that stops what we delete from being made again.

It denies creation, and the change by which a Service asks for a load balancer. It never denies another update, since
controllers have to take their finalizers off.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from kube_teardown import controllers
from kube_teardown.kube import places
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.core import SERVICES
from kube_teardown.kube.errors import AdmissionError, ApiError, ForbiddenError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.targets.notes import KEPT_STEPS, PREFIX
from kube_teardown.targets.signs import refuse_if_signed

NAME = "kube-teardown-fence"
RECORD_UID = PREFIX + "record-uid"
MESSAGE = "this cluster is being torn down; `teardown release` takes the fence down"
CLOSED = " (its nodes are being deleted)"
"""Ends the message once new machines are denied too. Only the message shows which policy a server has loaded."""
FOR_OPERATORS = " (what its operators own goes too)"
LOAD_SECONDS = 15

_GROUP = "admissionregistration.k8s.io"
POLICIES = Kind("ValidatingAdmissionPolicy", _GROUP, "validatingadmissionpolicies", Object)
BINDINGS = Kind("ValidatingAdmissionPolicyBinding", _GROUP, "validatingadmissionpolicybindings", Object)


@dataclass(frozen=True)
class Partly(Kind[Any]):
    """A kind of which the fence still admits some new objects."""

    admitted: str = "false"
    """Says which, in CEL."""


def _message(closed: bool, for_operators: bool) -> str:
    return MESSAGE + FOR_OPERATORS * for_operators + CLOSED * closed


def put_up(
    api: Api,
    kinds: Collection[Kind[Any]],
    kept_steps: Collection[str],
    closed: bool = False,
    for_operators: bool = False,
    vouched: str = "",
) -> None:
    """The fence outlasts the record, and so carries the choices to keep on to later records of the cluster.

    `vouched` is the UID of the run's record, if that lies outside `kube-system`.
    """
    services = _no_new_load_balancer() if SERVICES in kinds else "true"
    plurals: dict[str, set[str]] = {}
    for kind in kinds:
        if kind != SERVICES:
            plurals.setdefault(kind.group, set()).add(kind.plural)
    rules = [
        _rule(SERVICES.group, [SERVICES.plural], "CREATE", "UPDATE"),
        *(_rule(group, plurals[group], "CREATE") for group in sorted(plurals)),
    ]
    admitted = {SERVICES: f"object.metadata.name != '{NAME}' && ({services})"}
    admitted |= {kind: kind.admitted for kind in kinds if isinstance(kind, Partly)}
    allowed = " || ".join(f"({_is_for(kind)} && ({condition}))" for kind, condition in admitted.items())
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": allowed, "message": _message(closed, for_operators), "reason": "Forbidden"}],
    }
    api.apply(POLICIES, {"metadata": {"name": NAME}, "spec": policy})
    annotations = {KEPT_STEPS.key: KEPT_STEPS.extended({}, kept_steps)} | ({RECORD_UID: vouched} if vouched else {})
    metadata = {"name": NAME, "annotations": annotations}
    api.apply(BINDINGS, {"metadata": metadata, "spec": {"policyName": NAME, "validationActions": ["Deny"]}})


def _is_for(kind: Kind[Any]) -> str:
    return f"request.resource.group == '{kind.group}' && request.resource.resource == '{kind.plural}'"


def _no_new_load_balancer() -> str:
    """Admits a Service that asks for none, and an update of one that asked already."""
    had_type = "oldObject != null && oldObject.spec.type == 'LoadBalancer'"
    asks_anew = f"({_asks('object')}) && (oldObject == null || !({_asks('oldObject')}))"
    return f"({had_type}) || (object.spec.type != 'LoadBalancer' && !({asks_anew}))"


def _asks(service: str) -> str:
    """Whether the Service has the annotations for which a controller makes a load balancer, whatever its type."""
    found = f"{service}.metadata.annotations"
    requests = (
        " && ".join(f"{json.dumps(k)} in {found} && {found}[{json.dumps(k)}] == {json.dumps(v)}" for k, v in pairs)
        for controller in controllers.of_load_balancers()
        for pairs in (request.items() for request in controller.service_requests)
    )
    return f"has({found}) && ({' || '.join(requests) or 'false'})"


def kept_steps(api: Api) -> frozenset[str]:
    if binding := api.get(BINDINGS, NAME):
        refuse_if_signed(binding)
    return KEPT_STEPS.read(binding.annotations if binding else {})


def vouches_for(api: Api, record: Object) -> bool:
    """Whether a run with rights to the whole cluster has worked by this record."""
    binding = api.get(BINDINGS, NAME)
    return bool(binding and binding.annotations.get(RECORD_UID) == record.uid)


def _rule(group: str, plurals: Collection[str], *operations: str) -> Body:
    return {
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": sorted(plurals),
        "operations": operations,
    }


def starts_denying(api: Api, closed: bool, for_operators: bool) -> bool:
    """Waits until the server has loaded the fence with this extent."""
    extent = closed, for_operators
    return _probes_until(api, lambda said: bool(said) and (CLOSED in said, FOR_OPERATORS in said) == extent)


def stops_denying(api: Api) -> bool:
    """Waits until the server has dropped a fence that was taken down."""
    return _probes_until(api, lambda said: not said)


def _probes_until(api: Api, is_awaited: Callable[[str], bool]) -> bool:
    """A server takes a moment to load or drop a policy, and shows that in no object."""
    until = api.ctx.now() + LOAD_SECONDS
    while not is_awaited(_denial(api)):
        if api.ctx.now() > until:
            return False
        api.ctx.sleep(0.1)
    return True


def _denial(api: Api) -> str:
    """Tries it with a dry run. The probe's name is always denied, so this works whatever is kept."""
    try:
        return _probe(api, places.SYSTEM)
    except ApiError as error:
        if not places.is_closed(api, error):
            raise
        try:  # Nothing is stored, so no namespace is made for it.
            return _probe(api, places.OWN if places.is_own_in_use(api) else "default")
        except ForbiddenError:
            raise error from None


def _probe(api: Api, namespace: str) -> str:
    """The fence's denial. Empty if the probe is admitted."""
    probe = {"metadata": {"name": NAME, "namespace": namespace}, "spec": {"clusterIP": "None"}}
    try:
        api.create(SERVICES, probe, dry_run=True)
    except AdmissionError as error:
        if MESSAGE not in str(error):
            raise
        return str(error)
    return ""


def parts(api: Api, view: View) -> list[tuple[str, int] | None]:
    """The state of the policy and of its binding. It changes when someone deletes or edits either."""
    found = (view.get(api, kind, NAME) for kind in (POLICIES, BINDINGS))
    return [(part.uid, part.metadata.generation) if part else None for part in found]


def stands(api: Api, view: View) -> bool:
    return view.get(api, BINDINGS, NAME) is not None


def take_down(api: Api) -> bool:
    """Deletes the fence, and returns whether there was one."""
    found = [part for kind in (BINDINGS, POLICIES) if (part := api.get(kind, NAME))]
    for part in found:
        api.delete(part)
    return bool(found)
