"""What a dry run's denial shows: whether it would hold a controller up too, and whether the teardown will lift it."""

import re
from collections.abc import Iterator
from typing import Any

from kube_teardown.diagnosis import policies, webhooks
from kube_teardown.diagnosis.admission import IN_THE_WAY
from kube_teardown.diagnosis.case import Case, Cause, quote
from kube_teardown.findings import Finding
from kube_teardown.kube import discovery
from kube_teardown.kube.core import Volume
from kube_teardown.kube.errors import AdmissionError, ApiError, redacted

_PREAMBLE = re.compile(r".*?denied (the )?request:", re.DOTALL)
_DEPENDENCY = re.compile(
    r"\b(still|while|until|before|first|remain\w*|exists?|present|left|has|have|in use|used|referenced|depend\w*)\b"
)
_ALSO_CALLED = {
    "machine|worker|node|instance": ("Machine", "MachineSet", "MachineDeployment", "MachinePool", "NodeClaim", "Node"),
    "volume|claim|pvc?|disk": ("PersistentVolumeClaim", "PersistentVolume"),
    "load.?balancer": ("Service", "Ingress", "Gateway"),
}


def refused_request(case: Case) -> Cause | None:
    """The cause, if a dry run shows that the controller's next request fails whoever sends it."""
    if not (failure := _try(case)):
        return None
    operation, error = failure
    if error.is_denial:
        named = policies.named_in(case, str(error))
        if not named or named[0].asks_who:
            return None
    elif any(hook.match_conditions and hook.name in str(error) for _, hook, _ in webhooks.on_the_way(case)):
        return None
    reason, remedy = webhooks.rejection(case, _shown(case, error))
    return Cause(f"{IN_THE_WAY[operation]}: {reason}", remedy)


def in_doubt(case: Case) -> str:
    """A clause that names the webhooks and policies which may deny the controller's next request."""
    failure = _try(case)
    if failure:
        return f"; its controller may be denied as a dry run of ours is: {quote(str(_shown(case, failure[1])))}"
    hooks = [(config, hook) for config, hook, _ in webhooks.on_the_way(case) if hook.failure_policy == "Fail"]
    names = [f"the webhook {hook.name} of {config}" for config, hook in hooks if not hook.client_config.service]
    names += [str(policy) for policy in policies.on_the_way(case) if policy.asks_who or not _can_try(case)]
    return f"; its controller's request must pass {', '.join(names)}" if names else ""


def may_be_lifted(case: Case, message: str, gone: list[Finding], patched: list[Finding]) -> bool:
    """Whether the denial depends on something of `gone`, or on what `patched` changes.

    A policy's parameters and expressions show that. Of a webhook only the words are known.
    """
    said = _PREAMBLE.sub("", message, count=1).lower()
    changed = [key for finding in patched for key in _leaves(finding.patch)]
    if named := policies.named_in(case, message):
        (policy, binding), kind = named, named[0].spec.param_kind
        if (ref := binding.spec.param_ref) and kind and ref.parameter_not_found_action == "Allow":
            return any(each.kind == kind.kind and ref.name in ("", each.name) for each in gone)
        if any(map(policy.mentions, changed)):
            return True
    if any(key.lower() in said for key in changed):
        return True
    kinds = {each.kind for each in gone} - {case.obj.type.name}
    words = [kind.lower() for kind in kinds]
    words += (
        pattern for pattern, alike in _ALSO_CALLED.items() if kinds & {*alike} and case.obj.type.name not in alike
    )
    return bool(words and _DEPENDENCY.search(said) and re.search(rf"\b({'|'.join(words)})(e?s)?\b", said))


def _leaves(patch: Any) -> Iterator[str]:
    for key, value in patch.items():
        yield from _leaves(value) if isinstance(value, dict) else (key,)


def _can_try(case: Case) -> bool:
    try:
        return case.may_try and discovery.obeys_dry_runs(case.api, case.obj.type)
    except ApiError:
        return False


def _try(case: Case) -> tuple[str, AdmissionError] | None:
    """Sends the controller's next requests as dry runs, if a webhook or policy sees them. Returns a denial."""
    obj = case.obj
    is_untouched = not obj.terminating and not isinstance(obj, Volume) and case.operations[0] == "DELETE"
    if not case.may_try or (is_untouched and obj.type.name != "Node"):
        return None
    if not (webhooks.on_the_way(case) or policies.on_the_way(case)) or not _can_try(case):
        return None
    for operation in case.operations:
        try:
            if operation == "DELETE":
                case.api.delete(obj, dry_run=True)
            else:
                case.api.patch(obj, {"metadata": {"finalizers": list(obj.finalizers[1:])}}, dry_run=True)
        except AdmissionError as error:
            return operation, error
        except ApiError:
            continue
    return None


def _shown(case: Case, error: AdmissionError) -> AdmissionError:
    """Redacts a denial for a kind that may hold keys, since the server's message may quote the object."""
    is_harmless = case.obj.type.group in ("", "networking.k8s.io") and case.obj.type.name not in ("Secret", "Pod")
    return error if is_harmless or not error.is_denial else AdmissionError(str(redacted(error, str(case.obj))))
