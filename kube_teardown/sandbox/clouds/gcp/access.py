"""Made-up service account keys, the tokens that they are exchanged for, and what each may do."""

import base64
import functools
import json
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from kube_teardown.sandbox.clouds.gcp.errors import GoogleError, forbidden
from kube_teardown.sandbox.objects import Object

_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_SCOPES = {f"https://www.googleapis.com/auth/{name}" for name in ("cloud-platform", "compute")}


@functools.cache
def _private_key() -> rsa.RSAPrivateKey:
    """One for all accounts, since making one is slow."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass
class Key:
    project: str
    email: str
    token_url: str
    projects: set[str]
    """Where it has a role."""
    allowed: list[str] = field(default_factory=lambda: ["*"])
    """The permissions of that role, as patterns."""
    revoked: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(20))
    _denied: list[tuple[str, str | None]] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The key file."""
        pem = _private_key().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return json.dumps(
            {
                "type": "service_account",
                "project_id": self.project,
                "private_key_id": self.id,
                "private_key": pem.decode(),
                "client_email": self.email,
                "client_id": str(int(self.id[:16], 16)),
                "token_uri": self.token_url,
            }
        )

    def deny(self, *permissions: str, project: str | None = None) -> None:
        """Takes patterns such as `compute.firewalls.*`, for one project or all."""
        self._denied += [(permission, project) for permission in permissions]

    def lift_denials(self) -> None:
        self._denied.clear()

    def require(self, permission: str, project: str, path: str) -> None:
        is_allowed = project in self.projects and any(fnmatchcase(permission, each) for each in self.allowed)
        if not is_allowed or any(fnmatchcase(permission, p) and where in (None, project) for p, where in self._denied):
            raise forbidden(permission, path)


class Access:
    def __init__(self) -> None:
        self.token_seconds = 3600
        self._keys: dict[str, Key] = {}
        self._tokens: dict[str, tuple[Key, float]] = {}

    def clear(self) -> None:
        self.token_seconds = 3600
        self._keys.clear()
        self._tokens.clear()

    def issue(self, token_url: str, project: str, also: Iterable[str] = ()) -> Key:
        email = f"sandbox-{secrets.token_hex(4)}@{project}.iam.gserviceaccount.com"
        return self.admit(Key(project, email, token_url, {project, *also}))

    def admit(self, key: Key) -> Key:
        self._keys[key.email] = key
        return key

    def expire_tokens(self) -> None:
        """Ends every token earlier than its holder was told."""
        self._tokens.clear()

    def token_for(self, key: Key) -> str:
        token = f"ya29.sandbox-{secrets.token_urlsafe(24)}"
        self._tokens[token] = key, time.monotonic() + self.token_seconds
        return token

    def exchange(self, form: Mapping[str, str]) -> tuple[int, Object]:
        """The token endpoint's status and answer."""
        if form.get("grant_type") != _GRANT:
            return _refusal("unsupported_grant_type", "Invalid grant_type.")
        if (claims := _verified(form.get("assertion", ""))) is None:
            return _refusal("invalid_grant", "Invalid JWT Signature.")
        if (key := self._keys.get(claims.get("iss", ""))) is None or key.revoked:
            return _refusal("invalid_grant", "Invalid grant: account not found")
        if claims.get("exp", 0) < time.time():
            return _refusal("invalid_grant", "Invalid JWT: Token must be a short-lived token.")
        if not _SCOPES & set(claims.get("scope", "").split()):
            return _refusal("invalid_scope", "Invalid OAuth scope or ID token audience provided.")
        return 200, {"access_token": self.token_for(key), "expires_in": self.token_seconds, "token_type": "Bearer"}

    def caller(self, token: str) -> Key:
        key, end = self._tokens.get(token, (None, 0))
        if key is None or key.revoked or end <= time.monotonic():
            raise GoogleError(401, "authError", "Request had invalid authentication credentials.")
        return key


def _refusal(error: str, description: str) -> tuple[int, Object]:
    return 400, {"error": error, "error_description": description}


def _verified(assertion: str) -> Object | None:
    try:
        _, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in assertion.split("."))
        signed = assertion.rpartition(".")[0].encode()
        _private_key().public_key().verify(signature, signed, padding.PKCS1v15(), hashes.SHA256())
        return dict(json.loads(claims))
    except (ValueError, InvalidSignature):
        return None
