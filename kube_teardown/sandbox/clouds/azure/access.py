"""Which action a call needs, and what a role or a lock forbids."""

import re
from dataclasses import dataclass

from kube_teardown.sandbox.clouds.azure import ids, kinds
from kube_teardown.sandbox.clouds.azure.entra import Principal
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.references import references_of
from kube_teardown.sandbox.clouds.azure.resources import Resources
from kube_teardown.sandbox.clouds.rest import Faults
from kube_teardown.sandbox.objects import Object

OPERATION = re.compile(r"(?i)/subscriptions/[^/]+/providers/[^/]+/locations/[^/]+/(operations|operationResults)/(.+)")
TAGS = "Microsoft.Resources/tags"
_VERBS = {"GET": "read", "PUT": "write", "PATCH": "write", "DELETE": "delete"}
_SPELLINGS = {
    **{type: kind.type for type, kind in kinds.KINDS.items()},
    **{f"{type}/{part.lower()}": f"{kind.type}/{part}" for type, kind in kinds.KINDS.items() for part in kind.parts},
    ids.GROUP.lower(): f"{ids.SUBSCRIPTION}/resourceGroups",
    "microsoft.resources/resources": f"{ids.SUBSCRIPTION}/resourceGroups/resources",
}


def action_of(method: str, path: str) -> str:
    """Whoever started an operation may follow it, so that needs no action."""
    if not ids.within(path, "/subscriptions") or OPERATION.fullmatch(path):
        return ""
    return _action(ids.type_of(path), _VERBS.get(method, "action"))


def _action(type: str, verb: str) -> str:
    return f"{_SPELLINGS.get(type.lower(), type)}/{verb}"


def denial(client: str, action: str, scope: str, code: str = "AuthorizationFailed") -> ArmError:
    message = f"The client '{client}' does not have authorization to perform action '{action}' over scope '{scope}'."
    return ArmError(403, code, message)


@dataclass
class Access:
    principal: Principal
    faults: Faults
    resources: Resources

    def may(self, action: str, id: str) -> bool:
        return self.principal.may(action, id) and self.faults.permits(action)

    def may_read(self, id: str) -> bool:
        return self.may(action_of("GET", id), id)

    def require(self, action: str, id: str, code: str = "AuthorizationFailed") -> None:
        if not self.may(action, id):
            raise denial(self.principal.client_id, action, id, code)

    def require_joins(self, body: Object) -> None:
        """A write needs leave to join every network resource that its body names, the unchanged ones too."""
        for reference in references_of(body):
            type = ids.type_of(reference.target)
            if type.lower().startswith("microsoft.network/") and not ids.within(reference.target, body["id"]):
                self.require(_action(type, "join/action"), reference.target, "LinkedAuthorizationFailed")

    def require_unlocked(self, id: str, verb: str) -> None:
        if not ids.is_a(id, kinds.LOCK) and (scopes := self.resources.locks_on(id, verb)):
            message = (
                f"The scope '{id}' cannot perform {verb} operation because following scope(s) are locked: "
                f"'{','.join(scopes)}'. Please remove the lock and try again."
            )
            raise ArmError(409, "ScopeLocked", message)
