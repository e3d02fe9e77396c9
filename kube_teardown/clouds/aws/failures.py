"""What AWS's errors mean for a teardown, in words that hold no secret."""

from botocore import exceptions

from kube_teardown.errors import BlockedError, TeardownError, TransientError

DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
BAD_CREDENTIALS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
THROTTLED = {"RequestLimitExceeded", "RequestThrottled", "Throttling", "ThrottlingException"}
BUSY = {"DependencyViolation", "IncorrectInstanceState", "IncorrectState", "InvalidPaginationToken"}


class GoneError(TransientError):
    """What the call named does not exist."""


class ThrottledError(TransientError):
    pass


class UnreachableError(TransientError):
    pass


def translate(error: Exception, action: str) -> TeardownError:
    if isinstance(error, exceptions.ClientError):
        return _answered(error, action)
    # Only the class's name: botocore's text can quote a header, or the output of a credential process.
    cause = type(error).__name__
    if "Credential" in cause or "Token" in cause or "Profile" in cause:
        return BlockedError(
            f"There are no usable AWS credentials for {action} ({cause}).",
            "Name a credentials Secret in the record, or make `aws sts get-caller-identity` work here.",
        )
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return UnreachableError(f"AWS did not answer {action} ({cause}).")
    return TransientError(f"The call {action} failed ({cause}).")


def _answered(error: exceptions.ClientError, action: str) -> TeardownError:
    details = error.response.get("Error", {})
    code = details.get("Code", "")
    if code in BAD_CREDENTIALS:
        # AWS's message can quote the signed request, with its session token.
        return BlockedError(
            f"AWS rejected the credentials for {action} ({code}): they are wrong or have expired.",
            "Renew the cluster's AWS credentials, and check this machine's clock.",
        )
    message = (details.get("Message") or "").partition(" Encoded authorization failure")[0]
    said = f"{action}: {code}: {message}"
    if code in DENIED:
        return BlockedError(f"AWS denied {said}", f"Allow {action} for the cluster's credentials.")
    if code in THROTTLED:
        return ThrottledError(said)
    if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return UnreachableError(f"AWS failed {said}")
    if code.endswith("NotFound"):
        return GoneError(said)
    if code in BUSY or code.endswith("InUse"):
        return TransientError(said)
    return BlockedError(f"AWS refused {said}")
