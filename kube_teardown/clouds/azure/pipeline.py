"""How one request reaches Azure Resource Manager: with a token, to that host only, and with no retry of its own."""

import base64
import json
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from azure.core.credentials import TokenCredential
from azure.core.pipeline import PipelineRequest, PipelineResponse
from azure.core.pipeline.policies import (
    BearerTokenCredentialPolicy,
    RequestIdPolicy,
    SansIOHTTPPolicy,
    UserAgentPolicy,
)
from azure.core.pipeline.transport import RequestsTransport
from azure.mgmt.core import ARMPipelineClient
from requests import Session
from requests.adapters import HTTPAdapter

from kube_teardown.clouds.azure.credentials import TIME_OUTS
from kube_teardown.errors import BadInputError, BlockedError

ENDPOINT = "AZURE_RESOURCE_MANAGER_URL"
PUBLIC_CLOUD = "https://management.azure.com"


class AnswerError(Exception):
    """An answer that is not a success. A redirect is one too."""

    def __init__(self, response: Any):
        self.status: int = response.status_code
        self.body = json_in(response)
        after = response.headers.get("Retry-After", "")
        self.retry_after = float(after) if after.isdecimal() else 0.0


class Guard(SansIOHTTPPolicy[Any, Any]):
    """Checks each link that Azure gives us before a token is added to it, and each answer's status."""

    def __init__(self, endpoint: str):
        self._origin = _origin(endpoint)
        self.identity = ""
        """Whom the last token was issued to."""

    def on_request(self, request: PipelineRequest[Any]) -> None:
        if _origin(request.http_request.url) != self._origin:
            raise BlockedError(
                "Azure's answer goes on at another host, to which the token is not sent.", f"Check {ENDPOINT}."
            )

    def on_response(self, request: PipelineRequest[Any], response: PipelineResponse[Any, Any]) -> None:
        self.identity = self.identity or _holder(request.http_request.headers.get("Authorization", ""))
        if response.http_response.status_code >= 300:
            raise AnswerError(response.http_response)


def endpoint() -> str:
    url = os.environ.get(ENDPOINT) or PUBLIC_CLOUD
    if not _origin(url):
        raise BadInputError(f"{ENDPOINT} must be an https URL, such as {PUBLIC_CLOUD}")
    return url.rstrip("/")


def client(url: str, credential: TokenCredential, guard: Guard) -> ARMPipelineClient[Any, Any]:
    """The library's own policies would retry past the deadline, and register providers even during a plan."""
    session = Session()
    session.auth = lambda request: request  # Or an entry in ~/.netrc would take the token's place.
    session.mount("https://", HTTPAdapter(pool_maxsize=32))
    token = BearerTokenCredentialPolicy[Any, Any](credential, f"{url}/.default")
    policies = [RequestIdPolicy(), UserAgentPolicy("kube-teardown"), guard, token]
    return ARMPipelineClient(url, policies=policies, transport=RequestsTransport(session=session, **TIME_OUTS))


def json_in(response: Any) -> Any:
    """None if the body is not JSON."""
    with suppress(ValueError):
        return json.loads(response.content)
    return None


def _origin(url: str) -> tuple[str, int] | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        # Parsers disagree on where the host is in a URL with a user's name.
        if parts.scheme == "https" and parts.hostname and "@" not in parts.netloc:
            return parts.hostname, parts.port or 443
    return None


def _holder(authorization: str) -> str:
    """The claims are read for the report only, so the signature does not matter."""
    with suppress(ValueError, IndexError, AttributeError):
        claims = json.loads(base64.urlsafe_b64decode(authorization.split(".")[1] + "=="))
        return str(claims.get("upn") or claims.get("oid") or "")
    return ""
