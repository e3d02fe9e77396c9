"""Resource Manager's protocol: paths, pages, preconditions and the headers of a long operation."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from kube_teardown.sandbox.clouds.azure import access, ids, kinds, refusals
from kube_teardown.sandbox.clouds.azure.entra import Principal
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.operations import Operation, Operations
from kube_teardown.sandbox.clouds.azure.resources import Resources
from kube_teardown.sandbox.clouds.rest import Answer, Call, Faults
from kube_teardown.sandbox.objects import Object, dig

_VERSION = re.compile(r"\d{4}-\d\d-\d\d(-preview)?")
_IN_A_GROUPS_LIST = ("id", "name", "type", "location", "tags", "sku", "kind", "managedBy")


@dataclass
class _Request:
    call: Call
    path: str
    access: access.Access
    url: str

    @property
    def body(self) -> Object:
        if not isinstance(self.call.body, dict):
            raise ArmError(400, "InvalidRequestContent", "The request content is not a JSON object.")
        return self.call.body

    def link(self, path: str, query: dict[str, str] | None = None) -> str:
        query = {"api-version": self.call.query["api-version"], **(query or {})}
        return f"{self.url}{quote(path)}?{urlencode(query)}"


class Api:
    def __init__(self, resources: Resources, operations: Operations, faults: Faults, region: str):
        self.page_size = 1000
        self._resources, self._operations, self._faults, self._region = resources, operations, faults, region

    def answer(self, call: Call, path: str, principal: Principal, url: str) -> Answer:
        self._operations.advance()
        _check_address(call, path, principal)
        request = _Request(call, path, access.Access(principal, self._faults, self._resources), url)
        if match := access.OPERATION.fullmatch(path):
            return self._progress(request, self._operations.get(match[2]), as_result=match[1].lower() != "operations")
        if path.count("/") <= 2:
            return _subscriptions(request)
        # A list across the subscription leaves out what may not be read, and is never refused.
        if not (ids.is_list(path) and ids.parent_of(f"{path}/-").count("/") == 2) or ids.is_a(path, kinds.LOCK):
            request.access.require(call.action, path)
        if ids.is_a(path, access.TAGS):
            return self._tags(request)
        match call.method, ids.is_list(path):
            case "GET", True:
                return self._page(request, self._listed(request))
            case "GET", False:
                return Answer(200, self._resources[path])
            case "PUT", False:
                return self._put(request)
            case "PATCH", False:
                return self._patch(request)
            case "DELETE", False:
                return self._delete(request)
        raise _unsupported(request)

    def _listed(self, request: _Request) -> list[Object]:
        path, type = request.path, ids.type_of(request.path)
        scope = ids.parent_of(f"{path}/-")
        if scope.count("/") > 2:
            self._resources[scope]
        wanted = request.call.query.get("$filter", "")
        if wanted and not (ids.same(type, kinds.LOCK) and ids.same(wanted, "atScope()")):
            raise ArmError(400, "InvalidFilterInQueryString", f"The stand-in cannot filter by '{wanted}'.")
        if ids.same(type, kinds.LOCK):
            locks = [(each, ids.parent_of(each["id"])) for each in self._resources.find(kinds.LOCK)]
            return [each for each, at in locks if ids.within(scope, at) or (ids.within(at, scope) and not wanted)]
        if ids.same(type, "Microsoft.Resources/resources"):
            tops = [each for each in self._resources.find(scope=scope) if each["id"].count("/") == 8]
            found = [{key: each[key] for key in _IN_A_GROUPS_LIST if key in each} for each in tops]
            return [each for each in found if each["type"] != kinds.LOCK and request.access.may_read(each["id"])]
        _, _, part = kinds.holder_of(f"{path}/-")
        found = self._resources[scope]["properties"][part] if part else self._resources.find(type, scope)
        return [each for each in found if request.access.may_read(each["id"])]

    def _page(self, request: _Request, found: list[Object]) -> Answer:
        """The token is the last id that was given, so a deletion between two pages hides nothing."""
        query = dict(request.call.query)
        try:
            after = base64.urlsafe_b64decode(query.get("$skiptoken", "")).decode()
        except ValueError:
            raise ArmError(400, "InvalidSkipToken", "The skip token is not valid.") from None
        rest = sorted((each for each in found if each["id"].lower() > after), key=lambda each: each["id"].lower())
        body: Object = {"value": rest[: self.page_size]}
        if len(rest) > self.page_size:
            query["$skiptoken"] = base64.urlsafe_b64encode(body["value"][-1]["id"].lower().encode()).decode()
            body["nextLink"] = request.link(request.path, query)
        return Answer(200, body)

    def _put(self, request: _Request) -> Answer:
        id, body = request.path, request.body
        existed = self._admit(request, "write")
        request.access.require_joins(self._resources.draft(id, body))
        if ids.is_a(id, kinds.LOCK) or ids.is_a(id, ids.GROUP):
            return Answer(200 if existed else 201, self._resources.put(id, body))
        operation = self._operations.start(id, "Updating", lambda: self._resources.prepare_put(id, body))
        answer = self._resources[id]
        if operation.status == "Failed":  # The caller learns that only from the operation.
            answer["properties"]["provisioningState"] = "Updating"
        headers = {"Azure-AsyncOperation": self._link(request, operation, "operations")}
        return Answer(200 if existed or ids.is_a(id, kinds.DISK) else 201, answer, headers)

    def _patch(self, request: _Request) -> Answer:
        """The tags that are given replace all that there were."""
        id = self._resources[request.path]["id"]
        self._admit(request, "write")
        if kinds.holder_of(id)[2] or request.body.keys() != {"tags"}:
            raise ArmError(400, "InvalidRequestContent", "The stand-in can patch only the tags of a resource.")
        self._resources.set_tags(id, request.body["tags"])
        return Answer(200, self._resources[id])

    def _delete(self, request: _Request) -> Answer:
        id = request.path
        if not self._admit(request, "delete"):
            self._resources[ids.group_of(id)]
            return Answer(204)
        if ids.is_a(id, kinds.LOCK):
            self._resources.delete(id)
            return Answer(200)
        operation = self._operations.start(id, "Deleting", lambda: self._resources.prepare_delete(id))
        headers = {"Location": self._link(request, operation, "operationResults")}
        if not ids.is_a(id, ids.GROUP):
            headers["Azure-AsyncOperation"] = self._link(request, operation, "operations")
        return Answer(202, None, headers)

    def _tags(self, request: _Request) -> Answer:
        found = self._resources[ids.parent_of(request.path)]
        tags = found.get("tags", {})
        if request.call.method != "GET":
            request.access.require_unlocked(found["id"], "write")
            refusals.check_tags(given := dig(request.body, "properties", "tags"))
            others = {name: value for name, value in tags.items() if name.lower() not in map(str.lower, given)}
            ways = {"Merge": others | given, "Replace": given, "Delete": others}
            if (way := request.body.get("operation") if request.call.method == "PATCH" else "Replace") not in ways:
                raise ArmError(400, "InvalidRequestContent", "The operation must be Merge, Replace or Delete.")
            self._resources.set_tags(found["id"], tags := ways[way])
        return Answer(200, {"id": request.path, "name": "default", "type": access.TAGS, "properties": {"tags": tags}})

    def _admit(self, request: _Request, verb: str) -> bool:
        """Refuses a change that is locked, stale or second in line. Returns whether the resource exists."""
        id, headers = request.path, request.call.headers
        kind, _, part = kinds.holder_of(id)
        if part and part not in kind.single_parts:
            raise _unsupported(request)
        request.access.require_unlocked(id, verb)
        self._operations.refuse_if_busy(id)
        found = self._resources.get(id)
        if kind.is_network and (found or verb == "write"):
            allowed = (None, "*", found["etag"]) if found else (None,)
            if headers.get("if-match") not in allowed or (found and headers.get("if-none-match") == "*"):
                raise ArmError(412, "PreconditionFailed", "Precondition failed.")
        return found is not None

    def _link(self, request: _Request, operation: Operation, list: str) -> str:
        subscription, provider = ids.subscription_of(request.path), ids.type_of(request.path).partition("/")[0]
        place = f"/subscriptions/{subscription}/providers/{provider}/locations/{self._region}"
        return request.link(f"{place}/{list}/{operation.id}")

    def _progress(self, request: _Request, operation: Operation, as_result: bool) -> Answer:
        running = operation.status == "InProgress"
        if not as_result:
            body = {"status": operation.status} | (operation.error.body if operation.error else {})
            return Answer(200, body, {"Retry-After": "1"} if running else {})
        if operation.error:
            raise operation.error
        return Answer(202, None, {"Location": request.link(request.path), "Retry-After": "1"}) if running else Answer()


def _check_address(call: Call, path: str, principal: Principal) -> None:
    if "api-version" not in call.query:
        raise ArmError(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
    if not _VERSION.fullmatch(version := call.query["api-version"]):
        raise ArmError(400, "InvalidApiVersionParameter", f"The api-version '{version}' is invalid.")
    if not ids.within(path, "/subscriptions"):
        raise ArmError(404, "MissingSubscription", "The request did not have a subscription.")
    if path.count("/") > 1 and (subscription := ids.subscription_of(path)).lower() not in principal.subscriptions:
        raise ArmError(404, "SubscriptionNotFound", f"The subscription '{subscription}' could not be found.")


def _subscriptions(request: _Request) -> Answer:
    principal = request.access.principal
    if request.call.method != "GET":
        raise _unsupported(request)
    found = [
        {"id": f"/subscriptions/{each}", "subscriptionId": each, "tenantId": principal.tenant_id, "state": "Enabled"}
        for each in sorted(principal.subscriptions)
        if ids.within(f"/subscriptions/{each}", request.path)
    ]
    return Answer(200, {"value": found} if ids.is_list(request.path) else found[0])


def _unsupported(request: _Request) -> ArmError:
    return ArmError(405, "MethodNotAllowed", f"{request.call.method} is not supported on {request.path}.")
