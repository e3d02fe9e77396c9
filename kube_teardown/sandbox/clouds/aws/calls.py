"""One call to the sandbox, and the error that may answer it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from botocore.session import Session
from werkzeug import Request, Response
from werkzeug.routing import Map, MapAdapter, Rule

SCOPE = re.compile(r"Credential=([^/]+)/[^/]+/([^/]+)/([^/]+)/")
SPEAKING_JSON = ("eks", "logs", "pricing")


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
        if service == "eks":
            return cls(key, region, service, *_routed(request))
        if target := request.headers.get("X-Amz-Target"):
            return cls(key, region, service, target.rpartition(".")[2], request.get_json(force=True))
        params = {} if service == "s3" else dict(parse_qsl(request.get_data(as_text=True)))
        return cls(key, region, service, params.get("Action", request.method), params)

    @property
    def action(self) -> str:
        """The call's action, as an IAM policy spells it."""
        return f"{self.service}:{self.operation}"

    def listed(self, name: str) -> list[str]:
        return [value for key, value in self.params.items() if key.startswith(f"{name}.")]


@cache
def _routes() -> MapAdapter:
    """EKS names its operations by method and path. botocore's model of the service has them."""
    model = Session().get_service_model("eks")
    ways = {name: model.operation_model(name).http for name in model.operation_names}
    paths = {name: re.sub(r"\{(\w+)\}", r"<\1>", way["requestUri"]) for name, way in ways.items()}
    return Map(Rule(paths[name], methods=[way["method"]], endpoint=name) for name, way in ways.items()).bind("")


def _routed(request: Request) -> tuple[str, dict[str, str]]:
    path = "/tags/-" if request.path.startswith("/tags/") else request.path  # An ARN has slashes.
    operation, in_path = _routes().match(path, request.method)
    return operation, {**in_path, **request.args}


class AwsError(Exception):
    def __init__(self, code: str, message: str, status: int = 400):
        super().__init__(message)
        self.code, self.status = code, status

    def response(self, service: str) -> Response:
        if service in SPEAKING_JSON:
            said = json.dumps({"__type": self.code, "message": str(self)})
            return Response(said, self.status, {"x-amzn-ErrorType": self.code}, content_type="application/json")
        error = f"<Error><Code>{self.code}</Code><Message>{escape(str(self))}</Message></Error>"
        envelopes = {"ec2": f"<Response><Errors>{error}</Errors></Response>", "s3": error}
        body = envelopes.get(service, f"<ErrorResponse>{error}</ErrorResponse>")
        return Response(body, self.status, content_type="text/xml")
