"""Google's errors, as an answer and as the result of an Operation."""

import re
from http import HTTPStatus

from kube_teardown.sandbox.objects import Object


class GoogleError(Exception):
    def __init__(self, status: int, reason: str, message: str, domain: str = "global"):
        super().__init__(message)
        self.status, self.reason, self.message, self.domain = status, reason, message, domain

    def answer(self) -> Object:
        detail = {"message": self.message, "domain": self.domain, "reason": self.reason}
        return {"error": {"code": self.status, "message": self.message, "errors": [detail]}}

    def in_operation(self) -> Object:
        code = "RESOURCE_NOT_FOUND" if self.reason == "notFound" else re.sub("(?=[A-Z])", "_", self.reason).upper()
        return {
            "error": {"errors": [{"code": code, "message": self.message}]},
            "httpErrorStatusCode": self.status,
            "httpErrorMessage": HTTPStatus(self.status).phrase.upper(),
        }


def not_found(path: object) -> GoogleError:
    return GoogleError(404, "notFound", f"The resource '{path}' was not found")


def forbidden(permission: str, path: object) -> GoogleError:
    return GoogleError(403, "forbidden", f"Required '{permission}' permission for '{path}'")


def invalid(field: str, value: object, why: str = "") -> GoogleError:
    return GoogleError(400, "invalid", f"Invalid value for field '{field}': '{value}'. {why}".strip())


def in_use(singular: str, path: object, user: object) -> GoogleError:
    kind = re.sub("(?=[A-Z])", "_", singular).lower()
    message = f"The {kind} resource '{path}' is already being used by '{user}'"
    return GoogleError(400, "resourceInUseByAnotherResource", message)


def stale(what: str) -> GoogleError:
    return GoogleError(412, "conditionNotMet", f"The {what} is either invalid or the resource has changed")


def throttled(status: int) -> GoogleError:
    """Google throttles with 429, or with a 403 that only its reason tells from a refusal."""
    return GoogleError(status, "rateLimitExceeded", "Rate Limit Exceeded", "usageLimits")


def unavailable() -> GoogleError:
    return GoogleError(503, "backendError", "The service is currently unavailable.")
