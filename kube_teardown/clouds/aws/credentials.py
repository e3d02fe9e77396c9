"""Where the keys for AWS come from: the record's Secret or boto3's usual chain, and then perhaps a role."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime

from botocore.credentials import Credentials, ReadOnlyCredentials, RefreshableCredentials
from botocore.exceptions import NoCredentialsError

from kube_teardown.clouds.aws.client import Client, exchange, new_session
from kube_teardown.clouds.aws.failures import translate_look_up
from kube_teardown.errors import BlockedError, TeardownError
from kube_teardown.run_context import RunContext
from kube_teardown.spec import AwsSpec

CHAIN = "AWS (the look-up of credentials: credential_process, SSO or the like)"


def client_for(settings: AwsSpec, secret: Mapping[str, str] | None, ctx: RunContext) -> Client:
    """Makes no call. The chain is used only if `secret` is None, so a bad Secret never falls back to other keys."""
    region = settings.region
    keys = _Chain(region, ctx).keys if secret is None else _in_secret(secret).get_frozen_credentials
    client = Client(region, keys, ctx)
    if not settings.role_arn:
        return client
    return Client(region, _Role(client, settings.role_arn, (secret or {}).get("externalId", "").strip()).keys, ctx)


def _in_secret(secret: Mapping[str, str]) -> Credentials:
    # A Secret made with `echo | base64` ends in a newline.
    values = {key: secret.get(key, "").strip() for key in ("accessKeyId", "secretAccessKey", "sessionToken")}
    for key, value in values.items():
        if (value or key != "sessionToken") and not re.fullmatch(r"[!-~]+", value):
            raise BlockedError(
                f"The credentials Secret has no usable {key}, and no other credentials are tried.",
                "Put the cluster's accessKeyId and secretAccessKey into the Secret.",
            )
    return Credentials(values["accessKeyId"], values["secretAccessKey"], values["sessionToken"] or None)


class _Source(ABC):
    """Keys that must be fetched, and renewed when botocore says so.

    They are fetched before a call rather than within it, so that a hang is not blamed on the service being called.
    """

    def __init__(self) -> None:
        self._credentials: Credentials | None = None
        self._keys: ReadOnlyCredentials | None = None
        self._failure: tuple[float, TeardownError] | None = None
        self._lock = threading.Lock()

    def keys(self) -> ReadOnlyCredentials:
        """Threads that queued behind a failed fetch share its error, or each would add a time-out."""
        asked_at = time.monotonic()
        with self._lock:
            is_stale = isinstance(self._credentials, RefreshableCredentials) and self._credentials.refresh_needed()
            if self._keys is None or is_stale:
                if self._failure and self._failure[0] > asked_at:
                    raise self._failure[1]
                try:
                    self._keys = self._fetch()
                except TeardownError as error:
                    self._failure = time.monotonic(), error
                    raise
            return self._keys

    @abstractmethod
    def _fetch(self) -> ReadOnlyCredentials: ...


class _Chain(_Source):
    def __init__(self, region: str, ctx: RunContext):
        super().__init__()
        self._session, self._ctx = new_session(region), ctx

    def _fetch(self) -> ReadOnlyCredentials:
        return exchange(self._ctx, CHAIN, self._look_up)

    def _look_up(self) -> ReadOnlyCredentials:
        try:
            self._credentials = self._session.get_credentials()
            if not self._credentials:
                raise NoCredentialsError
            return self._credentials.get_frozen_credentials()
        except Exception as error:  # A credential_process that is missing or prints no JSON raises Python's own.
            raise translate_look_up(error) from None


class _Role(_Source):
    """A role's session, which is renewed halfway through its life."""

    def __init__(self, client: Client, arn: str, external_id: str):
        super().__init__()
        self._client = client
        self._params = {"RoleArn": arn, "RoleSessionName": "kube-teardown"}
        if external_id:
            self._params["ExternalId"] = external_id

    def _fetch(self) -> ReadOnlyCredentials:
        if not self._credentials:
            first = self._assume()
            half = max(0, round((datetime.fromisoformat(first["expiry_time"]).timestamp() - time.time()) / 2))
            self._credentials = RefreshableCredentials.create_from_metadata(
                first, self._assume, "assume-role", advisory_timeout=half, mandatory_timeout=half
            )
        try:
            return self._credentials.get_frozen_credentials()
        except RuntimeError:
            raise BlockedError(
                "The AWS role's new session has expired already.", "Check this machine's clock."
            ) from None

    def _assume(self) -> dict[str, str]:
        session = self._client.call("sts", "assume_role", **self._params)["Credentials"]
        return {
            "access_key": session["AccessKeyId"],
            "secret_key": session["SecretAccessKey"],
            "token": session["SessionToken"],
            "expiry_time": session["Expiration"].isoformat(),
        }
