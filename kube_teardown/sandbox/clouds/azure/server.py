"""The one address that is both Entra and Resource Manager, with what a test may set and see there."""

import re
import uuid
from contextlib import suppress

from kube_teardown.sandbox.clouds.azure import access, ids, kinds
from kube_teardown.sandbox.clouds.azure.api import Api
from kube_teardown.sandbox.clouds.azure.entra import AUDIENCES, Entra, Principal
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.operations import Operations
from kube_teardown.sandbox.clouds.azure.resources import Resources
from kube_teardown.sandbox.clouds.rest import Answer, Call, Refusal, RestServer
from kube_teardown.sandbox.objects import Object

_CONFIGURATION = re.compile(r"/([^/]+)(/v2\.0|)/\.well-known/openid-configuration")
_TOKEN = re.compile(r"/([^/]+)/oauth2(/v2\.0|)/token")


class AzureServer(RestServer):
    tls = True
    region = "westeurope"

    def __init__(self) -> None:
        super().__init__()
        self.reset()

    def reset(self) -> None:
        """Moves to a new tenant, with one empty subscription."""
        with self.lock:
            super().reset()
            self.subscription_id = str(uuid.uuid4())
            self.entra = Entra()
            self.principal = self.entra.principal(self.subscription_id)
            """The one that `env` names."""
            self.retry_after = 1
            """The seconds that a throttled call is told to wait."""
            self._resources = Resources(self.lock)
            self.operations = Operations(self._resources)
            self._api = Api(self._resources, self.operations, self.faults, self.region)

    @property
    def resources(self) -> Resources:
        """What exists. Changes made here need no permission, pass every lock and take no time."""
        self.operations.advance()
        return self._resources

    def env(self) -> dict[str, str]:
        return {
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_RESOURCE_MANAGER_URL": self.url,
            "REQUESTS_CA_BUNDLE": str(self.authority),
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
            **self.principal.env(),
        }

    def ids(self) -> set[str]:
        """Of all groups, resources and their parts."""
        return self.resources.all_ids()

    def page_by(self, size: int) -> None:
        self._api.page_size = size

    def group_id(self, name: str) -> str:
        return f"/subscriptions/{self.subscription_id}/resourceGroups/{name}"

    def add_group(self, name: str, tags: dict[str, str] | None = None, managed_by: str = "") -> str:
        body = {"location": self.region, "tags": tags, "managedBy": managed_by}
        return str(self.resources.put(self.group_id(name), body)["id"])

    def add_lock(self, scope: str, level: str = "CanNotDelete", name: str = "do-not-delete") -> str:
        """`scope` is the id of a subscription, a group or a resource. The other level is `ReadOnly`."""
        return str(self.resources.put(f"{scope}/providers/{kinds.LOCK}/{name}", {"properties": {"level": level}})["id"])

    def caller(self, call: Call) -> Principal | None:
        return self.entra.owner(call.token)

    def writes(self, by: Principal | None = None) -> list[Call]:
        """The calls that asked Resource Manager for a change, refused ones too."""
        writes = [call for call in list(self.calls) if call.action and call.method != "GET"]
        return [call for call in writes if by is None or self.caller(call) is by]

    def action_of(self, call: Call) -> str:
        return access.action_of(call.method, _clean(call.path))

    def answer(self, call: Call) -> Answer:
        if found := self._sign_in(call):
            return Answer(*found)
        try:
            principal = self.entra.bearer(call.headers.get("authorization", ""), self.url)
            return self._api.answer(call, _clean(call.path), principal, self.url)
        except ArmError as error:
            return _answer_of(error)

    def refusal(self, why: Refusal, call: Call) -> Answer:
        if why == "denied":
            client = ""
            with suppress(ArmError):
                client = self.entra.bearer(call.headers.get("authorization", ""), self.url).client_id
            return _answer_of(access.denial(client, call.action, call.path))
        if why == "down":
            return _answer_of(ArmError(503, "ServiceUnavailable", "The service is unavailable."))
        message = f"Too many requests for subscription '{ids.subscription_of(call.path + '//')}'."
        return _answer_of(ArmError(429, "SubscriptionRequestsThrottled", message, retry_after=self.retry_after))

    def _sign_in(self, call: Call) -> tuple[int, Object] | None:
        path = _clean(call.path)
        if match := _CONFIGURATION.fullmatch(path):
            return self.entra.configuration(self.url, match[1], match[2])
        if (match := _TOKEN.fullmatch(path)) and call.method == "POST":
            return self.entra.token(match[1], match[2], call.body if isinstance(call.body, dict) else {})
        if path == "/metadata/endpoints":  # Resource Manager's own list of addresses, which Go's SDK starts from.
            return 200, {"authentication": {"loginEndpoint": f"{self.url}/", "audiences": list(AUDIENCES)}}
        return None


def _clean(path: str) -> str:
    return re.sub("/+", "/", path).rstrip("/")


def _answer_of(error: ArmError) -> Answer:
    headers = {} if error.retry_after is None else {"Retry-After": str(error.retry_after)}
    if error.status == 401:
        headers["WWW-Authenticate"] = f'Bearer error="invalid_token", error_description="{error.message}"'
    return Answer(error.status, error.body, headers)
