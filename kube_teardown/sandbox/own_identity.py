"""Makes one plane look like many clusters, since a plane for each would not fit.

A cluster is known by the UID of its `kube-system` namespace. Behind this proxy, that UID is the first segment of the
server's URL. All else is shared, and passed on as it is.
"""

import json

from kube_teardown.sandbox.faults import Exchange, Faults, Proxy
from kube_teardown.sandbox.planes.plane import Plane

_KUBE_SYSTEM = "/api/v1/namespaces/kube-system"


class _IdentityExchange(Exchange):
    def _forward(self, body: bytes, fault: str | None) -> None:
        self._uid, _, rest = self.path.removeprefix("/").partition("/")
        self.path = f"/{rest}"
        super()._forward(body, fault)

    def _reply(self, code: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        if (code, self.command, self.path.partition("?")[0]) == (200, "GET", _KUBE_SYSTEM):
            namespace = json.loads(body)
            namespace["metadata"]["uid"] = self._uid
            body = json.dumps(namespace).encode()
        super()._reply(code, body, headers)


class IdentityProxy(Proxy):
    def __init__(self, plane: Plane):
        super().__init__(plane, Faults())
        self.RequestHandlerClass = _IdentityExchange

    def url_for(self, uid: str) -> str:
        return f"{self.url}/{uid}"
