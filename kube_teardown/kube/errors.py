"""An API server's answers as our own errors, so that the client library does not leak upward."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kube_teardown.errors import TeardownError, TransientError


class ApiError(TeardownError):
    def __init__(self, message: str, status: int = 0, host: str = ""):
        super().__init__(message)
        self.status, self.host = status, host
        self.path = ""
        """The request's path, since a server's message does not always say what it is about."""
        self.is_worth_repeating = False
        """Whether the transport sends the request again."""
        self.retry_after = 0
        """How many seconds to leave the server alone, from its `Retry-After` header."""
        self.summary = ""
        """The part of the message that is in our own words, and so holds no secret."""


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    """A stale resourceVersion, another UID, or a name that is taken."""


class ExpiredError(ApiError, TransientError):
    """410: the resourceVersion or the page token is too old."""


class ForbiddenError(ApiError):
    cause = "forbidden"


class ReservedError(ForbiddenError):
    """The cluster's provider keeps this to itself, whatever roles the user has."""


class AdmissionError(ApiError):
    """A webhook or a policy said no, or could not be asked. Asking again at once would not help."""

    @property
    def is_denial(self) -> bool:
        """False if a webhook could not be asked."""
        return not any(sign in str(self) for sign in _NO_ANSWER)


class UnavailableError(ApiError, TransientError):
    """The server answers, but with 429 or 5xx."""


class BudgetError(ApiError, TransientError):
    """A disruption budget refuses an eviction. It comes as 429 or 500, but the transport does not retry it."""


class UnreachableError(ApiError, TransientError):
    """The server does not answer, its certificate is not valid, or our credentials fail.

    `host` is empty if we got no credentials, and so never asked the server.
    """


class CutOffError(UnreachableError):
    """The run's deadline passed before the server answered. It may only be slow."""


class AbsentError(UnreachableError):
    """No connection to the server's own address can be made. This alone is evidence that a cluster is gone."""


_BY_STATUS = {403: ForbiddenError, 404: NotFoundError, 409: ConflictError, 410: ExpiredError}
_NO_ANSWER = ("failed calling webhook", "conversion webhook")
_ADMISSION = ("admission webhook", "ValidatingAdmissionPolicy", *_NO_ANSWER)
_RESERVED = re.compile(r"GKE ?(Warden|Autopilot) authz|\(automatic-authz\)|aks-managed-protect-system-namespaces")
"""How GKE Autopilot and AKS Automatic sign their denials: two authorizers, and a policy."""
_WITHHELD = "the server's message is withheld, as it may quote secrets"
_HARMLESS = re.compile(
    r'User "[^"]*" cannot \w+ resource "[^"]*"'
    r'|(admission|calling) webhook "[-.\w]+"'
    r"|ValidatingAdmissionPolicy '[-.\w]+'"
)


def from_answer(status: int, body: bytes) -> ApiError:
    try:
        message = str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        message = f"HTTP {status}: {body[:200].decode(errors='replace').strip()}"
    if any(sign in message for sign in _ADMISSION):
        return AdmissionError(message, status)
    if status in (429, 500) and ("disruption budget" in message or "more than one PodDisruptionBudget" in message):
        return BudgetError(message, status)
    if status == 403 and is_reserved(message):
        return ReservedError(message, status)
    if status == 429 or status >= 500:
        return UnavailableError(message, status)
    return _BY_STATUS.get(status, ApiError)(message, status)


def is_reserved(reason: str) -> bool:
    return bool(_RESERVED.search(reason))


def redacted(error: ApiError, what: str) -> ApiError:
    """Returns the error without the server's message, which may quote a secret. It still names who refused."""
    if isinstance(error, UnreachableError) or not error.status or _WITHHELD in str(error):  # Our own words.
        return error
    who = f" ({match[0]})" if (match := _HARMLESS.search(str(error))) else ""
    message = f"{error.summary + ': ' if error.summary else ''}HTTP {error.status} for {what}{who}; {_WITHHELD}"
    # The diagnosis would look for a webhook's words in an AdmissionError.
    return (ApiError if isinstance(error, AdmissionError) else type(error))(message, error.status)


@contextmanager
def redacting(what: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise redacted(error, what) from None
