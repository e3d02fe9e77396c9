"""What Azure's errors mean for a teardown, in words that hold no secret."""

import re
from typing import Any

from azure.core.exceptions import ClientAuthenticationError, ServiceRequestError, ServiceResponseError
from azure.identity import CredentialUnavailableError

from kube_teardown.clouds.errors import DeniedError, GoneError, InUseError, OutageError, ThrottledError, UsedByError
from kube_teardown.errors import BlockedError, RefusedError, TeardownError, TransientError

ELSEWHERE = re.compile("SubscriptionNotFound|InvalidSubscriptionId|InvalidAuthenticationTokenTenant")
GONE = re.compile("(Resource|ParentResource)?NotFound")
IN_USE = re.compile(".*InUse.*|.*CannotBeDeleted|CannotDelete.*|OperationNotAllowed")
BUSY = re.compile("AnotherOperationInProgress|RetryableError.*|.*Superseded.*|Conflict|Canceled|.*NotProvisioned")
LONGEST_MESSAGE = 600


class ChangedError(TransientError):
    """The resource is no longer as it was read."""


class GroupGoneError(GoneError):
    """The resource group does not exist."""


class LockedError(BlockedError):
    """A lock stands against the write."""


class SlowDownError(ThrottledError):
    def __init__(self, message: str, seconds: float):
        super().__init__(message)
        self.seconds = seconds


def answered(action: str, status: int, body: Any, retry_after: float = 0) -> TeardownError:
    """Translates an answer, or with status 200 an operation that has failed. `action` is spelled as in a role."""
    error = body.get("error") if isinstance(body, dict) else None
    details = error if isinstance(error, dict) else {}
    code = str(details.get("code") or (f"HTTP {status}" if status != 200 else "the operation did not succeed"))
    if ELSEWHERE.fullmatch(code):
        return RefusedError(f"The Azure credentials do not lead to the cluster's subscription ({code}). Check both.")
    if status == 401:
        return BlockedError(
            f"Azure rejected the credentials for {action} ({code}): they are wrong or have expired.",
            "Renew the cluster's Azure credentials, and check this machine's clock.",
        )
    said = f"{action}: {code}: {str(details.get('message', ''))[:LONGEST_MESSAGE]}".rstrip(": ")
    if code == "ScopeLocked":
        return LockedError(f"Azure refused {said}")
    if code == "ResourceGroupNotFound":
        return GroupGoneError(said)
    if code == "LoadBalancerInUseByVirtualMachineScaleSet":
        return UsedByError(said, "Take the load balancer's pool out of that scale set, or delete the scale set.")
    if status == 403:
        return DeniedError(f"Azure denied {said}", _way_to_allow(code, action))
    if status == 429:
        return SlowDownError(f"Azure throttled {said}", retry_after)
    if status >= 500 or code.startswith("Internal"):
        return OutageError(f"Azure failed {said}")
    if status == 412 or code == "PreconditionFailed":
        return ChangedError(said)
    classes = ((GONE, GoneError), (IN_USE, InUseError), (BUSY, TransientError))
    return next((each(said) for codes, each in classes if codes.fullmatch(code)), BlockedError(f"Azure refused {said}"))


def _way_to_allow(code: str, action: str) -> str:
    if code == "DenyAssignmentAuthorizationFailed":
        return "A deny assignment forbids this, such as AKS's lockdown of its node resource group. Lift that."
    needed = "the action that the message names" if code == "LinkedAuthorizationFailed" else action
    return f"Allow {needed} for the cluster's credentials."


def unanswered(error: Exception, action: str) -> TeardownError:
    """Gives only the class's name, since the library's text can quote a header or the output of a program."""
    if isinstance(error, ClientAuthenticationError):
        return _not_signed_in(error)
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return _untrusted()
    return OutageError(f"Azure gave no usable answer to {action} ({type(error).__name__}).")


def _not_signed_in(error: ClientAuthenticationError) -> TeardownError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return _untrusted()
    status = getattr(error.response, "status_code", 0)
    if isinstance(error.__cause__, ServiceRequestError | ServiceResponseError) or status == 429 or status >= 500:
        return OutageError("Azure did not answer the request for a token.")
    code = re.search(r"AADSTS\d+", str(error))
    if code and not isinstance(error, CredentialUnavailableError):
        return BlockedError(
            f"Azure rejected the credentials ({code[0]}): they are wrong or have expired.",
            "Renew the cluster's Azure credentials.",
        )
    return BlockedError(
        "There are no usable Azure credentials, or Azure's sign-in did not answer.",
        "Check the record's credentials Secret. If it names none, make `az account get-access-token` work here.",
    )


def _untrusted() -> BlockedError:
    return BlockedError("Azure's certificate is not trusted.", "Name its certificate authority in REQUESTS_CA_BUNDLE.")
