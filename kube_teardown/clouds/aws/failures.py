"""What AWS's errors mean for a teardown, in words that hold no secret. Each service spells its codes its own way."""

import re

from botocore import exceptions

from kube_teardown.clouds.errors import DeniedError, GoneError, InUseError, OutageError, ThrottledError
from kube_teardown.errors import BlockedError, TeardownError, TransientError

# Each pattern is matched against the whole code, less an ending "Exception" or "Fault".
BAD_CREDENTIALS = re.compile(
    "AuthFailure|ExpiredToken|IncompleteSignature|InvalidAccessKeyId|InvalidClientTokenId|InvalidSignature"
    "|InvalidToken|RequestExpired|SignatureDoesNotMatch|TokenRefreshRequired|UnrecognizedClient"
)
DENIED = re.compile("AccessDenied|AuthorizationError|Forbidden|NotAuthorized|UnauthorizedOperation")
THROTTLED = re.compile(".*Throttl.*|PriorRequestNotComplete|RequestLimitExceeded|SlowDown|TooManyRequests")
GONE = re.compile(".*NotFound|NoSuch.*")
IN_USE = re.compile(".*InUse|DependencyViolation")
BUSY = re.compile(
    ".*NotEmpty|.*Conflict|ConcurrentModification|Incorrect.*State|InvalidPaginationToken|OperationAborted"
)
# By the class's name, since older versions of botocore lack some of these classes.
CREDENTIAL_CLASSES = re.compile("Credential|Token|Profile|Login|SSO")


def translate(error: Exception, action: str) -> TeardownError:
    """Translates the failure of a call. `action` is spelled as in an IAM policy."""
    if isinstance(error, exceptions.ClientError):
        return _answered(error, action)
    # Only the class's name: botocore's text can quote a header, or the output of a credential process.
    cause = type(error).__name__
    if CREDENTIAL_CLASSES.search(cause):
        return _no_credentials(cause)
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return OutageError(f"AWS did not answer {action} ({cause}).")
    return TransientError(f"The call {action} failed ({cause}).")


def translate_look_up(error: Exception) -> TeardownError:
    """Translates a failure of boto3's chain of credentials. Unless AWS itself failed, only the user can fix it."""
    if isinstance(error, exceptions.ClientError | exceptions.ConnectionError | exceptions.HTTPClientError):
        return translate(error, "the request for credentials")
    return _no_credentials(type(error).__name__)


def _no_credentials(cause: str) -> BlockedError:
    remedy = "Name a credentials Secret in the record, or make `aws sts get-caller-identity` work here."
    if cause == "MissingDependencyException":
        remedy = "Credentials from `aws login` need one more package. Run: pip install 'botocore[crt]'"
    elif "Login" in cause:
        remedy = "Run `aws login` again, or name a credentials Secret in the record."
    return BlockedError(f"There are no usable AWS credentials ({cause}).", remedy)


def _answered(error: exceptions.ClientError, action: str) -> TeardownError:
    details, status = (
        error.response.get("Error", {}),
        error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0),
    )
    code = details.get("Code") or ""
    stem = re.sub("(Exception|Fault)$", "", code)
    if BAD_CREDENTIALS.fullmatch(stem):
        # AWS's message can quote the signed request, with its session token.
        return BlockedError(
            f"AWS rejected the credentials for {action} ({code}): they are wrong or have expired.",
            "Renew the cluster's AWS credentials, and check this machine's clock.",
        )
    message = (details.get("Message") or "").partition(" Encoded authorization failure")[0]
    said = f"{action}: {code}: {message}"
    if DENIED.fullmatch(stem):
        return DeniedError(f"AWS denied {said}", f"Allow {action} for the cluster's credentials.")
    if THROTTLED.fullmatch(stem) or status == 429:
        return ThrottledError(f"AWS throttled {said}")
    if status >= 500:
        return OutageError(f"AWS failed {said}")
    if GONE.fullmatch(stem):
        return GoneError(said)
    if IN_USE.fullmatch(stem):
        return InUseError(said)
    if BUSY.fullmatch(stem):
        return TransientError(said)
    return BlockedError(f"AWS refused {said}")
