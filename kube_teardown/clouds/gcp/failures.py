"""What Google Cloud's errors mean for a teardown. A call and an operation spell the same one differently."""

from collections.abc import Iterable

from kube_teardown.clouds.errors import DeniedError, GoneError, InUseError, OutageError, ThrottledError
from kube_teardown.errors import BlockedError, TeardownError, TransientError

THROTTLED = {"ratelimitexceeded", "userratelimitexceeded", "resourceoperationrateexceeded"}
BUSY = {"resourcenotready", "conditionnotmet"}
SWITCHED_OFF = {"accessnotconfigured", "servicedisabled"}
LONGEST_QUOTE = 400


class RejectedError(BlockedError):
    """The access token is not accepted."""


def translate(status: int, codes: Iterable[str], message: str, permission: str, project: str) -> TeardownError:
    """`codes` are a call's reasons, or an operation's error codes."""
    reasons = {code.replace("_", "").lower() for code in codes}
    said = f"{permission} in {project}: {message[:LONGEST_QUOTE] or f'HTTP {status}'}"
    if status == 401:
        return RejectedError(
            f"Google Cloud rejected the credentials for {permission}: they are wrong or have expired.",
            "Renew the cluster's Google Cloud credentials, and check this machine's clock.",
        )
    if status == 429 or reasons & THROTTLED:
        return ThrottledError(f"Google Cloud throttled {said}")
    if "resourceinusebyanotherresource" in reasons:
        return InUseError(said)
    if status == 404 and reasons & {"notfound", "resourcenotfound"}:  # Not any 404: a proxy has its own.
        return GoneError(said)
    if status in (409, 412) or reasons & BUSY:
        return TransientError(said)
    if status == 403 and not reasons & SWITCHED_OFF:
        return DeniedError(f"Google Cloud denied {said}", f"Allow {permission} in {project} for the credentials.")
    if status >= 500:
        return OutageError(f"Google Cloud failed {said}")
    return BlockedError(f"Google Cloud refused {said}")
