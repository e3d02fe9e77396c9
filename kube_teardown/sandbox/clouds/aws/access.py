"""Who may call, and the faults that a test can switch on. Signatures are not checked, only key IDs."""

import random
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from xml.etree import ElementTree

from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call

ADMIN = "AKIASANDBOXADMIN0000"


@dataclass
class Faults:
    """The faults to inject into AWS calls. They spare the admin's clients, which the stand-ins use."""

    denied: set[str] = field(default_factory=set)
    """IAM actions, such as `ec2:DescribeVolumes` or `ec2:Delete*`."""
    allowed: set[str] | None = None
    """The actions of an IAM policy. If it is set, all others are denied."""
    throttle_rate: float = 0.0
    down: bool = False
    dice: random.Random = field(default_factory=lambda: random.Random(0))
    after_call: list[Callable[[Call], object]] = field(default_factory=list)
    """Called once a call has had its effect, and before its reply."""

    def check(self, call: Call) -> None:
        ec2 = call.service == "ec2"
        if self.down:
            raise AwsError("ServiceUnavailable", "The service is unavailable.", 503)
        if self.dice.random() < self.throttle_rate:
            raise AwsError("RequestLimitExceeded" if ec2 else "Throttling", "Rate exceeded.")
        is_allowed = self.allowed is None or call.action in self.allowed
        if not is_allowed or any(fnmatchcase(call.action, pattern) for pattern in self.denied):
            code = "UnauthorizedOperation" if ec2 else "AccessDenied"
            raise AwsError(code, "You are not authorized to perform this operation.", 403)


class Keys:
    def __init__(self) -> None:
        self._expiry = {ADMIN: float("inf")}
        self._roles: dict[str, tuple[str | None, float]] = {}

    def issue(self) -> tuple[str, str]:
        key = f"AKIA{secrets.token_hex(8).upper()}"
        self._expiry[key] = float("inf")
        return key, secrets.token_urlsafe(30)

    def expire(self, access_key_id: str) -> None:
        self._expiry[access_key_id] = 0

    def revoke(self, access_key_id: str) -> None:
        del self._expiry[access_key_id]

    def trust(self, role_arn: str, external_id: str | None = None, seconds: float = 3600) -> None:
        """Lets any key assume the role, for sessions of that length."""
        self._roles[role_arn] = external_id, seconds

    def check(self, call: Call) -> None:
        ec2 = call.service == "ec2"
        if call.access_key_id not in self._expiry:
            raise AwsError("AuthFailure" if ec2 else "InvalidClientTokenId", "The key is not known.", 403)
        if self._expiry[call.access_key_id] < time.time():
            raise AwsError("RequestExpired" if ec2 else "ExpiredToken", "The token has expired.", 403)
        if call.action == "sts:AssumeRole":
            role = self._roles.get(call.params["RoleArn"])
            if not role or role[0] not in (None, call.params.get("ExternalId")):
                raise AwsError("AccessDenied", "The role does not trust this caller.", 403)

    def admit_session(self, call: Call, answer: bytes) -> bytes:
        """Learns the key in moto's answer to AssumeRole, and gives it the role's session length."""
        root = ElementTree.fromstring(answer)
        expiry = time.time() + self._roles[call.params["RoleArn"]][1]
        self._expiry[root.findtext(".//{*}AccessKeyId", "")] = expiry
        for element in root.iterfind(".//{*}Expiration"):
            element.text = datetime.fromtimestamp(expiry, UTC).isoformat()
        return bytes(ElementTree.tostring(root))
