"""A garden cluster, whose admission and `adminkubeconfig` no CRD can imitate.

CRDs store the Shoots and the Projects, and a proxy before the management plane does the rest. Another proxy, before the
workload plane, is the Shoot's API server: it takes only the tokens that the garden has issued, and can be switched off.
"""

import base64
import json
import re
import secrets
import select
import socket
import ssl
from contextlib import suppress
from typing import Any

import urllib3

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.faults import Exchange, Faults, Proxy
from kube_teardown.sandbox.identities import TEARDOWN
from kube_teardown.sandbox.objects import Object, dig, new, uid_of
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from kube_teardown.sandbox.standins.gardenlet import FINALIZER, Gardenlet

GROUP = "core.gardener.cloud"
API = f"{GROUP}/v1beta1"
PROJECT, NAMESPACE = "ci", "garden-ci"
CONFIRMATION = "confirmation.gardener.cloud/deletion"
CONFIRMED_BY = "deletion.gardener.cloud/confirmed-by"
_SHOOT = re.compile(rf"/apis/{API}/namespaces/([^/]+)/shoots/([^/?]+)(/adminkubeconfig)?(\?.*)?")


class _TlsProxy(Proxy):
    """Has its plane's certificate, since kubectl sends no token over plain HTTP. kind does not give out the key."""

    def __init__(self, plane: Plane, faults: Faults):
        self._tls, key = None, plane.endpoint.ca.with_name("server.key")
        if key.exists():
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(key.with_suffix(".crt"), key)
        super().__init__(plane, faults)
        self.url = self.url.replace("http:", "https:") if self._tls else self.url

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, address = super().get_request()
        return self._tls.wrap_socket(plain, True, do_handshake_on_connect=False) if self._tls else plain, address


class _TlsExchange(Exchange):
    def _end_with_client(self, answer: urllib3.BaseHTTPResponse, cut: bool) -> None:
        """Does not read, since another thread is writing to the same TLS connection."""
        with suppress(OSError, ValueError):
            waiting = select.poll()
            waiting.register(self.connection, select.POLLIN)
            waiting.poll(1000 * self.server.faults.stall_seconds if cut else None)
        with suppress(OSError, ValueError, RuntimeError):
            answer.shutdown()

    def _fail(self, code: int, message: str) -> None:
        self._reply(
            code, json.dumps({"kind": "Status", "status": "Failure", "message": message, "code": code}).encode()
        )


class _ShootExchange(_TlsExchange):
    server: "_ShootServer"

    def _forward(self, body: bytes, fault: str | None) -> None:
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in self.server.tokens:
            self._fail(401, "Unauthorized")
            return
        self.headers.replace_header("Authorization", f"Bearer {self.server.plane.token_for(TEARDOWN)}")
        super()._forward(body, fault)


class _ShootServer(_TlsProxy):
    def __init__(self, plane: Plane, faults: Faults):
        super().__init__(plane, faults)
        self.RequestHandlerClass = _ShootExchange
        self.tokens: set[str] = set()


class _GardenExchange(_TlsExchange):
    server: "_GardenServer"

    def _forward(self, body: bytes, fault: str | None) -> None:
        match = _SHOOT.fullmatch(self.path) if self.command != "GET" else None
        if not match or not (shoot := self.server.plane.get("Shoot", f"{match[1]}/{match[2]}")):
            super()._forward(body, fault)
        elif match[3]:
            self._issue(shoot)
        elif self.command == "DELETE" and (objection := self._objection(shoot)):
            self._fail(403, f'shoots.{GROUP} "{match[2]}" is forbidden: {objection}')
        else:
            super()._forward(self._signed(shoot, body) if self.command == "PATCH" else body, fault)

    def _issue(self, shoot: Object) -> None:
        if self.headers.get("Transfer-Encoding") == "chunked":  # As kubectl sends it.
            while self.rfile.read(int(self.rfile.readline(), 16) + 2) != b"\r\n":
                pass
        name, server = shoot["metadata"]["name"], self.server
        asked = {"group": GROUP, "resource": "shoots", "subresource": "adminkubeconfig", "verb": "create"}
        asked |= {"namespace": shoot["metadata"]["namespace"], "name": name}
        if not self._review("authorization", "SelfSubjectAccessReview", spec={"resourceAttributes": asked})["allowed"]:
            self._fail(403, f'User "{self._user}" cannot create resource "shoots/adminkubeconfig"')
        elif not (behind := server.shoots.get(uid_of(shoot))):
            self._fail(422, "the Shoot has no API server")
        else:
            server.issued.append((name, token := secrets.token_hex(16)))
            behind.tokens.add(token)
            text = kubeconfig_text({name: (behind.url, behind.plane.endpoint.ca, token)})
            self._reply(201, json.dumps({"status": {"kubeconfig": base64.b64encode(text.encode()).decode()}}).encode())

    def _signed(self, shoot: Object, body: bytes) -> bytes:
        """The merge patch, with the name of whoever confirms the deletion by it."""
        patch = json.loads(body)
        changes = dig(patch, "metadata", "annotations") or {}
        if CONFIRMATION in changes and changes[CONFIRMATION] != dig(shoot, "metadata", "annotations", CONFIRMATION):
            changes[CONFIRMED_BY] = self._user if changes[CONFIRMATION] == "true" else None
        return json.dumps(patch).encode()

    def _objection(self, shoot: Object) -> str:
        annotations, labels = (shoot["metadata"].get(each, {}) for each in ("annotations", "labels"))
        if annotations.get(CONFIRMATION) != "true":
            return f"its deletion is not confirmed by the annotation {CONFIRMATION}"
        rules = dig(self.server.plane.get("Project", PROJECT), "spec", "dualApprovalForDeletion") or []
        rule = next((each for each in rules if each["resource"] == "shoots"), None)
        if not rule or not (dig(rule, "selector", "matchLabels") or {}).items() <= labels.items():
            return ""
        user = self._user
        is_exempt = user.startswith("system:serviceaccount:") and rule.get("includeServiceAccounts") is False
        return (
            "whoever confirmed it may not delete it" if annotations.get(CONFIRMED_BY) == user and not is_exempt else ""
        )

    @property
    def _user(self) -> str:
        return str(self._review("authentication", "SelfSubjectReview")["userInfo"]["username"])

    def _review(self, group: str, kind: str, **fields: Object) -> Object:
        """Asks the real API server, as the client."""
        answer = self.server.upstream.request(
            "POST",
            f"/apis/{group}.k8s.io/v1/{kind.lower()}s",
            json={"apiVersion": f"{group}.k8s.io/v1", "kind": kind, **fields},
            headers={"Authorization": self.headers.get("Authorization", "")},
        )
        status: Object = answer.json()["status"]
        return status


class _GardenServer(_TlsProxy):
    def __init__(self, plane: Plane, faults: Faults):
        super().__init__(plane, faults)
        self.RequestHandlerClass = _GardenExchange
        self.issued: list[tuple[str, str]] = []
        self.shoots: dict[str, _ShootServer] = {}
        """By the Shoot's UID."""


class Garden:
    def __init__(self, cluster: Cluster, technical_id: str = ""):
        """Makes the management plane a garden, and the cluster a Shoot in it, with one worker.

        With a cloud, give the name that the cluster's resources are tagged with as the `technical_id`.
        """
        self._cluster, self.plane, self.faults = cluster, cluster.management, Faults()
        self.key = f"{NAMESPACE}/{cluster.name}"
        self.target = f"gardener/{self.key}"
        cluster.sandbox.put_behind_proxies(self.faults, self.plane, kind=_GardenServer)
        proxy = self.faults.proxies[self.plane.name]
        assert isinstance(proxy, _GardenServer)
        self._servers, self.issued = proxy.shoots, proxy.issued
        """The Shoot's name and the token, for each admin kubeconfig."""
        self.plane.create(new("v1", "Namespace", NAMESPACE, {"labels": {"project.gardener.cloud/name": PROJECT}}))
        self.plane.create(new(API, "Project", PROJECT, spec={"namespace": NAMESPACE}))
        self._server = self._servers[uid_of(self.add_shoot(cluster.name, cluster.workload, technical_id))]
        cluster.run(Gardenlet(cluster.site, self.key, self._server.faults.refuse))
        cluster.add_node("worker")

    def shoot(self) -> Object | None:
        return self.plane.get("Shoot", self.key)

    def add_shoot(self, name: str, behind: Plane | None = None, technical_id: str = "") -> Object:
        """Adds a Shoot that no gardenlet serves. Without a plane behind it, it gets no kubeconfig."""
        key, metadata = f"{NAMESPACE}/{name}", {"finalizers": [FINALIZER]}
        made = self.plane.create(new(API, "Shoot", key, metadata, spec={"provider": {"type": "aws"}}))
        url = f"https://api.{name}.invalid"
        if behind:
            self._servers[uid_of(made)] = server = _ShootServer(behind, Faults())
            self._cluster.sandbox.until_reset.callback(server.close)
            url = server.url
        status = {
            "technicalID": technical_id or f"shoot--{PROJECT}--{name}",
            "advertisedAddresses": [{"name": "external", "url": url}],
            "lastOperation": {"type": "Reconcile", "state": "Succeeded", "progress": 100},
        }
        return self.plane.patch("Shoot", key, {"status": status}, "status")

    def hibernate(self, asleep: bool = True) -> None:
        self.plane.patch("Shoot", self.key, {"spec": {"hibernation": {"enabled": asleep}}})
        self.plane.patch("Shoot", self.key, {"status": {"hibernated": asleep}}, "status")
        self._server.faults.refuse() if asleep else self._server.faults.heal()

    def expire_kubeconfigs(self) -> None:
        self._server.tokens.clear()
