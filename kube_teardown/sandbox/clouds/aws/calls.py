"""One call to the sandbox, and the error that may answer it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from werkzeug import Request, Response

SCOPE = re.compile(r"Credential=([^/]+)/[^/]+/([^/]+)/([^/]+)/")


@dataclass(frozen=True)
class Call:
    access_key_id: str
    region: str
    service: str
    operation: str
    params: Mapping[str, str]

    @classmethod
    def of(cls, request: Request) -> Self:
        scope = SCOPE.search(request.headers.get("Authorization", ""))
        key, region, service = scope.groups() if scope else ("", "", "")
        params = {} if service == "s3" else dict(parse_qsl(request.get_data(as_text=True)))
        return cls(key, region, service, params.get("Action", request.method), params)

    @property
    def action(self) -> str:
        """The call's action, as an IAM policy spells it."""
        return f"{self.service}:{self.operation}"

    def listed(self, name: str) -> list[str]:
        return [value for key, value in self.params.items() if key.startswith(f"{name}.")]


class AwsError(Exception):
    def __init__(self, code: str, message: str, status: int = 400):
        super().__init__(message)
        self.code, self.status = code, status

    def response(self, service: str) -> Response:
        error = f"<Error><Code>{self.code}</Code><Message>{escape(str(self))}</Message></Error>"
        envelopes = {"ec2": f"<Response><Errors>{error}</Errors></Response>", "s3": error}
        body = envelopes.get(service, f"<ErrorResponse>{error}</ErrorResponse>")
        return Response(body, self.status, content_type="text/xml")
