"""Whom we are to Google Cloud: a Secret's service account or, only if no Secret is named, the default credentials."""

import base64
import json
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import google.auth
from google.auth import exceptions
from google.auth.credentials import TokenState
from google.auth.transport.requests import Request
from google.oauth2 import service_account

from kube_teardown.clouds.errors import OutageError
from kube_teardown.clouds.gcp import paths
from kube_teardown.errors import BlockedError, TeardownError
from kube_teardown.run_context import RunContext

R = TypeVar("R")

KEY = "serviceAccount"
SCOPES = ("https://www.googleapis.com/auth/cloud-platform",)
PARTY = "Google Cloud (the request for credentials)"
TIMEOUT_SECONDS = 10


class Login:
    """Safe under threads. A token is fetched before a call rather than within it, so a hang names the right party."""

    def __init__(self, secret: Mapping[str, str] | None, ctx: RunContext):
        self._ctx, self._lock = ctx, threading.Lock()
        self._credentials: Any = None if secret is None else _in_secret(secret)
        self._project: str | None = self._credentials and self._credentials.project_id
        self._rejected: Mapping[str, str] | None = None
        self._failure: tuple[float, TeardownError] | None = None

    @property
    def identity(self) -> str:
        """Empty for a person's credentials, which do not say."""
        return str(getattr(self._credentials, "service_account_email", None) or "")

    def project(self) -> str | None:
        self.headers()
        return self._project if paths.is_project(self._project) else None

    def headers(self) -> dict[str, str]:
        """Threads that queued behind a failed fetch share its error, or each would add a time-out."""
        asked_at = time.monotonic()
        with self._lock:
            if self._failure and self._failure[0] >= asked_at:
                raise self._failure[1].with_traceback(None)
            if self._credentials is None:
                self._credentials, self._project = self._fetch(partial(google.auth.default, SCOPES))
            if self._credentials.token_state is not TokenState.FRESH or self._applied() == self._rejected:
                self._fetch(partial(self._credentials.refresh, partial(Request(), timeout=TIMEOUT_SECONDS)))
                self._rejected = None
            return self._applied()

    def reject(self, headers: Mapping[str, str]) -> None:
        """The next call gets a new token, unless another thread has fetched one since."""
        self._rejected = headers

    def _applied(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        self._credentials.apply(headers)
        return headers

    def _fetch(self, function: Callable[[], R]) -> R:
        try:
            return self._ctx.call(PARTY, function)
        except (exceptions.GoogleAuthError, ValueError, TypeError, AttributeError, OSError) as error:
            self._failure = time.monotonic(), _explained(error)
            raise self._failure[1] from None


def _explained(error: Exception) -> TeardownError:
    """Gives only the class's name: the library's text can quote a key file or a token."""
    cause = type(error).__name__
    if isinstance(error, exceptions.TransportError) or getattr(error, "retryable", False):
        return OutageError(f"Google Cloud did not answer the request for credentials ({cause}).")
    if isinstance(error, exceptions.RefreshError):
        return BlockedError(
            f"Google Cloud rejected the credentials ({cause}): they are wrong or have expired.",
            "Renew the cluster's Google Cloud credentials, and check this machine's clock.",
        )
    return BlockedError(
        f"There are no usable Google Cloud credentials ({cause}).",
        "Name a credentials Secret in the record, or set up Application Default Credentials here.",
    )


def _in_secret(secret: Mapping[str, str]) -> Any:
    """Takes a service account's key only. Other credential files can name a program to run, or a file to send."""
    text = secret.get(KEY, "").removeprefix("\ufeff").strip()
    try:
        key = json.loads(text if text.startswith("{") else base64.b64decode(text))
        if key["type"] == "service_account":
            return service_account.Credentials.from_service_account_info(key, scopes=SCOPES)
    except (exceptions.GoogleAuthError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise BlockedError(
        f"The credentials Secret has no usable {KEY}, and no other credentials are tried.",
        f"Put a service account's JSON key file into the Secret's {KEY}, as it is or in base64.",
    )
