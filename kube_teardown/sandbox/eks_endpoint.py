"""An EKS cluster's endpoint: TLS under an authority of its own, before one of our API servers.

It admits a token as EKS does: a request to STS that one of the cluster's keys has signed for the cluster's name, and
that is not too old. Any other token is left to the server.
"""

import base64
import hashlib
import hmac
import ssl
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from kube_teardown.sandbox import identities
from kube_teardown.sandbox.faults import Exchange, Faults, Proxy
from kube_teardown.sandbox.planes.plane import Plane

PREFIX = "Bearer k8s-aws-v1."


class _Exchange(Exchange):
    server: "Endpoint"

    def _forward(self, body: bytes, fault: str | None) -> None:
        if (sent := self.headers.get("Authorization", "")).startswith(PREFIX) and self.server.admits(sent):
            self.server.admitted.add(sent)
            token = self.server.plane.endpoint.tokens[identities.TEARDOWN]
            self.headers.replace_header("Authorization", f"Bearer {token}")
        super()._forward(body, fault)


class Endpoint(Proxy):
    def __init__(self, plane: Plane, name: str, folder: Path):
        self._name = name
        self.keys: dict[str, str] = {}
        """The secrets of the access keys that have access, by id."""
        self.token_seconds = 900.0
        self.admitted: set[str] = set()
        folder.mkdir()
        identities.write_certificates(folder)
        self.authority = folder / "ca.crt"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "server.crt", folder / "server.key")
        super().__init__(plane, Faults())
        self.RequestHandlerClass = _Exchange
        self.url = self.url.replace("http:", "https:")

    def server_bind(self) -> None:
        self.socket = self._tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        super().server_bind()

    def admits(self, authorization: str) -> bool:
        """Works Signature Version 4 out by itself, so that it is a check on the library that signs."""
        url = urlsplit(base64.urlsafe_b64decode(authorization.removeprefix(PREFIX) + "==").decode())
        query = dict(parse_qsl(url.query))
        signature, date = query.pop("X-Amz-Signature"), query["X-Amz-Date"]
        key_id, scope = query["X-Amz-Credential"].split("/", 1)
        age = datetime.now(UTC) - datetime.strptime(date, "%Y%m%dT%H%M%S%z")
        if key_id not in self.keys or age.total_seconds() > self.token_seconds:
            return False
        headers = f"host:{url.netloc}\nx-k8s-aws-id:{self._name}\n"
        request = ("GET", "/", urlencode(sorted(query.items()), quote_via=quote), headers, "host;x-k8s-aws-id", _hash())
        signed = "\n".join(("AWS4-HMAC-SHA256", date, scope, _hash("\n".join(request))))
        key = f"AWS4{self.keys[key_id]}".encode()
        for part in (*scope.split("/"), signed):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == signature and query["Action"] == "GetCallerIdentity" and "/sts/" in scope


def _hash(text: str = "") -> str:
    return hashlib.sha256(text.encode()).hexdigest()
