"""A refusal in Resource Manager's form."""

from kube_teardown.sandbox.objects import Object


class ArmError(Exception):
    def __init__(self, status: int, code: str, message: str, *, cause: str = "", retry_after: int | None = None):
        """`cause` is the code of the one entry in `details`."""
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.message, self.cause, self.retry_after = status, code, message, cause, retry_after

    @property
    def body(self) -> Object:
        details = [{"code": self.cause, "message": self.message}] if self.cause else []
        return {"error": {"code": self.code, "message": self.message, "details": details}}
