"""A proxy before an API server that fails as networks and busy servers do, at random or on cue."""

import json
import random
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import urllib3

from kube_teardown.sandbox.host.processes import LOOPBACK
from kube_teardown.sandbox.planes.plane import Plane

FAULTS = ("429", "500", "503", "timeout", "drop", "cut-watch", "410", "409", "lost-reply")
_REASONS = {
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Expired",
    429: "TooManyRequests",
    500: "InternalError",
    503: "ServiceUnavailable",
    504: "Timeout",
}


@dataclass
class _Cue:
    fault: str
    method: str | None
    path: re.Pattern[str]
    plane: str | None
    times: float


class Faults:
    """What goes wrong, shared by the proxies of one cluster. Attributes may be changed at any time."""

    def __init__(self, rate: float = 0, seed: int = 0):
        self.rate = rate
        self.kinds: Collection[str] = FAULTS
        """The kinds of fault that are drawn at random."""
        self.retry_after = 1
        self.stall_seconds = 0.2
        self.counts: Counter[str] = Counter()
        self.requests = 0
        self.writes = 0
        """The writes that reached a server, except dry runs and access reviews."""
        self._seed = seed
        self._seen: Counter[tuple[str, str, str]] = Counter()
        self._lock = threading.Lock()
        self._cues: list[_Cue] = []
        self._hooks: list[Callable[[int, str, str], object]] = []
        self._refused: set[str | None] = set()
        self._rejected: set[str] = set()
        self.proxies: dict[str, Proxy] = {}

    def on_write(self, hook: Callable[[int, str, str], object]) -> None:
        """Calls hook(n, method, path) after the n-th write reached the server, and before its reply."""
        self._hooks.append(hook)

    def script(
        self,
        fault: str | int,
        method: str | None = None,
        path: str = "",
        *,
        times: float = 1,
        plane: str | None = None,
    ) -> None:
        """Fails the next requests whose path and query match that regular expression.

        The fault is one of FAULTS, or any HTTP status.
        """
        if str(fault) not in FAULTS and not str(fault).isdecimal():
            raise ValueError(f"no such fault: {fault}")
        self._cues.append(_Cue(str(fault), method, re.compile(path), plane, times))

    def refuse(self, plane: str | None = None) -> None:
        """That server, or every one, is lost: open connections are cut, and new ones dropped."""
        self._refused.add(plane)
        for name, proxy in self.proxies.items():
            if plane in (None, name):
                proxy.cut_connections()

    def reject(self, token: str) -> None:
        self._rejected.add(f"Bearer {token}")

    def heal(self) -> None:
        self.rate = 0
        for setting in (self._cues, self._hooks, self._refused, self._rejected):
            setting.clear()

    def choose(self, plane: str, method: str, path: str, authorization: str) -> str | None:
        with self._lock:
            self.requests += 1
            if self._refused & {None, plane}:
                fault: str | None = "refused"
            elif authorization in self._rejected:
                fault = "401"
            else:
                fault = self._cued(plane, method, path) or self._drawn(plane, method, path)
            if fault:
                self.counts[fault] += 1
            return fault

    def wrote(self, method: str, path: str) -> None:
        with self._lock:
            self.writes += 1
            n = self.writes
        for hook in list(self._hooks):
            hook(n, method, path)

    def _cued(self, plane: str, method: str, path: str) -> str | None:
        for cue in self._cues:
            if cue.times > 0 and cue.method in (None, method) and cue.plane in (None, plane) and cue.path.search(path):
                cue.times -= 1
                return cue.fault
        return None

    def _drawn(self, plane: str, method: str, path: str) -> str | None:
        # Dice for each kind of request, so that a seed means the same however threads interleave.
        request = (plane, method, path.partition("?")[0])
        self._seen[request] += 1
        dice = random.Random(f"{self._seed} {request} {self._seen[request]}")
        possible = [fault for fault in self.kinds if _can_befall(fault, method, path)]
        return dice.choice(possible) if possible and dice.random() < self.rate else None


def _is_watch(path: str) -> bool:
    return bool(re.search(r"[?&]watch=(true|1)", path, re.IGNORECASE))


def _can_befall(fault: str, method: str, path: str) -> bool:
    return {
        "cut-watch": _is_watch(path),
        "410": _is_watch(path) or "continue=" in path,
        "409": method in ("PATCH", "PUT"),
        "lost-reply": method != "GET",
    }.get(fault, True)


def _status(code: int) -> dict[str, object]:
    reason = _REASONS.get(code, "Unknown")
    failure = {"status": "Failure", "reason": reason, "message": f"injected fault: {reason}", "code": code}
    return {"apiVersion": "v1", "kind": "Status", **failure}


class Proxy(ThreadingHTTPServer):
    """Speaks plain HTTP to its clients, and passes their tokens on."""

    request_queue_size = 256

    def __init__(self, plane: Plane, faults: Faults):
        super().__init__((LOOPBACK, 0), Exchange)
        self.plane, self.faults = plane, faults
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.upstream = urllib3.connection_from_url(plane.url, ca_certs=str(plane.endpoint.ca), maxsize=64)
        self.connections: set[socket.socket] = set()
        faults.proxies[plane.name] = self
        threading.Thread(target=self.serve_forever, args=(0.05,), name="proxy", daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer's own would ask DNS for this machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def cut_connections(self) -> None:
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.shutdown()
        self.cut_connections()
        self.server_close()
        self.upstream.close()


class Exchange(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(OSError, urllib3.exceptions.HTTPError):  # Either side may go away at any time.
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        faults = self.server.faults
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = faults.choose(self.server.plane.name, self.command, self.path, self.headers.get("Authorization", ""))
        if fault in ("timeout", "drop"):
            time.sleep(faults.stall_seconds)
        if fault in ("drop", "refused"):
            self.close_connection = True
        elif fault == "410" and _is_watch(self.path):
            self._reply(200, json.dumps({"type": "ERROR", "object": _status(410)}).encode() + b"\n")
        elif fault and fault not in ("cut-watch", "lost-reply"):
            code = 504 if fault == "timeout" else int(fault)
            headers = {"Retry-After": str(faults.retry_after)} if code == 429 else {}
            self._reply(code, json.dumps(_status(code)).encode(), headers)
        else:
            self._forward(body, fault)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, body: bytes, fault: str | None) -> None:
        passed = {name: self.headers[name] for name in ("Authorization", "Accept", "Content-Type", "User-Agent")}
        answer = self.server.upstream.urlopen(
            self.command,
            self.path,
            body=body or None,
            headers={name: value for name, value in passed.items() if value},
            retries=False,
            preload_content=False,
        )
        if _is_watch(self.path) and answer.status == 200:
            self._relay(answer, cut=fault is not None)
            return
        data = answer.read()
        answer.release_conn()
        if self.command != "GET" and not re.search(r"dryRun=|^/apis/auth\w+\.k8s\.io/", self.path):
            self.server.faults.wrote(self.command, self.path)
        if fault:
            self.close_connection = True
        else:
            kept = {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers}
            self._reply(answer.status, data, kept)

    def _relay(self, answer: urllib3.BaseHTTPResponse, cut: bool) -> None:
        self.close_connection = True
        hang_up = threading.Thread(target=self._end_with_client, args=(answer, cut), daemon=True)
        try:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            hang_up.start()
            for chunk in answer.stream(1 << 16):
                # A cut falls in the middle of an event, if one comes in time.
                sent = chunk[: len(chunk) // 2 + 1] if cut else chunk
                self.wfile.write(b"%x\r\n%b\r\n" % (len(sent), sent))
                if cut:
                    return
            self.wfile.write(b"0\r\n\r\n")
        finally:
            answer.close()
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    def _end_with_client(self, answer: urllib3.BaseHTTPResponse, cut: bool) -> None:
        """A quiet watch would otherwise hold its thread and its connection long after the client has gone."""
        with suppress(OSError):
            time.sleep(self.server.faults.stall_seconds) if cut else self.connection.recv(1)
        with suppress(OSError, ValueError, RuntimeError):
            answer.shutdown()

    def _reply(self, code: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(code)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
