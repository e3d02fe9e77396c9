"""Microsoft Entra, for made-up service principals: who they are, what they may do, and their tokens."""

import secrets
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from kube_teardown.sandbox.clouds.azure import ids
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.objects import Object

AUDIENCES = ("https://management.azure.com", "https://management.core.windows.net")


@dataclass
class Principal:
    tenant_id: str
    subscriptions: set[str]
    client_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    secret: str = field(default_factory=lambda: f"made-up~{secrets.token_hex(16)}", repr=False)
    allowed: list[str] = field(default_factory=lambda: ["*"])
    """The actions of its role, such as `Microsoft.Compute/disks/read`. `*` stands for any text."""
    denied: list[tuple[str, str]] = field(default_factory=list)

    def deny(self, action: str, scope: str = "") -> None:
        """Everywhere, or at and below the id `scope`."""
        self.denied.append((action, scope))

    def env(self) -> dict[str, str]:
        return {
            "AZURE_TENANT_ID": self.tenant_id,
            "AZURE_CLIENT_ID": self.client_id,
            "AZURE_CLIENT_SECRET": self.secret,
        }

    def may(self, action: str, id: str) -> bool:
        def matches(pattern: str) -> bool:
            return fnmatchcase(action.lower(), pattern.lower())

        return (
            ids.subscription_of(id).lower() in self.subscriptions
            and any(map(matches, self.allowed))
            and not any(matches(pattern) and ids.within(id, scope) for pattern, scope in self.denied)
        )


class Entra:
    def __init__(self) -> None:
        self.tenant_id = str(uuid.uuid4())
        self.token_seconds = 3599
        """How long a new token lasts."""
        self._principals: dict[str, Principal] = {}
        self._tokens: dict[str, tuple[Principal, str, float]] = {}

    def principal(self, *subscriptions: str) -> Principal:
        """A new one, which may do everything in those subscriptions."""
        made = Principal(self.tenant_id, {each.lower() for each in subscriptions})
        self._principals[made.client_id] = made
        return made

    def remove(self, principal: Principal) -> None:
        """It gets no new token. As in Entra, those that it has stay good until they expire."""
        del self._principals[principal.client_id]

    def expire_tokens(self) -> None:
        self._tokens = {token: (who, audience, 0) for token, (who, audience, _) in self._tokens.items()}

    def configuration(self, url: str, tenant: str, version: str) -> tuple[int, Object]:
        """`version` is `/v2.0`, or empty for the first."""
        if not ids.same(tenant, self.tenant_id):
            return _refusal(400, "invalid_tenant", 90002, f"Tenant '{tenant}' not found.")
        return 200, {
            "issuer": f"{url}/{tenant}{version or '/'}",
            "authorization_endpoint": f"{url}/{tenant}/oauth2{version}/authorize",
            "token_endpoint": f"{url}/{tenant}/oauth2{version}/token",
        }

    def token(self, tenant: str, version: str, form: Mapping[str, str]) -> tuple[int, Object]:
        if not ids.same(tenant, self.tenant_id):
            return _refusal(400, "invalid_request", 90002, f"Tenant '{tenant}' not found.")
        if form.get("grant_type") != "client_credentials":
            return _refusal(400, "unsupported_grant_type", 70003, "The grant type is not supported.")
        if not (principal := self._principals.get(client := form.get("client_id", ""))):
            return _refusal(400, "unauthorized_client", 700016, f"Application '{client}' was not found.")
        if form.get("client_secret") != principal.secret:
            return _refusal(401, "invalid_client", 7000215, "Invalid client secret provided.")
        if version and not form.get("scope", "").endswith("/.default"):
            return _refusal(400, "invalid_scope", 1002012, "The scope must end in /.default.")
        audience = form["scope"].removesuffix("/.default") if version else form.get("resource", "")
        token, now = f"made-up.{secrets.token_urlsafe(24)}", int(time.time())
        self._tokens[token] = principal, audience.rstrip("/"), now + self.token_seconds
        body: Object = {"token_type": "Bearer", "access_token": token, "expires_in": self.token_seconds}
        if not version:
            times = {"expires_in": self.token_seconds, "expires_on": now + self.token_seconds, "not_before": now}
            body |= {"resource": audience} | {name: str(value) for name, value in times.items()}
        return 200, body

    def owner(self, token: str) -> Principal | None:
        return self._tokens[token][0] if token in self._tokens else None

    def bearer(self, authorization: str, url: str) -> Principal:
        """Whose the `Authorization` header is. `url` is the fake's own, which is an audience too."""
        if not authorization:
            raise ArmError(401, "AuthenticationFailed", "The 'Authorization' header is missing.")
        if not (issued := self._tokens.get(authorization.removeprefix("Bearer "))):
            raise ArmError(401, "InvalidAuthenticationToken", "The access token is invalid.")
        principal, audience, expiry = issued
        if audience not in (*AUDIENCES, url):
            raise ArmError(401, "InvalidAuthenticationTokenAudience", f"The token is for the audience '{audience}'.")
        if expiry <= time.time():
            raise ArmError(401, "ExpiredAuthenticationToken", "The access token has expired.")
        return principal


def _refusal(status: int, error: str, number: int, message: str) -> tuple[int, Object]:
    return status, {"error": error, "error_description": f"AADSTS{number}: {message}", "error_codes": [number]}
