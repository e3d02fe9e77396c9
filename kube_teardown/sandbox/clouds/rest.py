"""What the stand-ins for clouds with a JSON API share: a server on loopback, its log of calls, and its faults."""

import json
import random
import re
import ssl
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from kube_teardown.sandbox import identities
from kube_teardown.sandbox.host.folder import Folder
from kube_teardown.sandbox.host.processes import LOOPBACK

Refusal = Literal["denied", "throttled", "down"]
Fault = Literal[Refusal, "hang", "cut", "lost-answer"]
"""`hang` and `cut` have no effect and no answer. `lost-answer` cuts the connection once the call has had its effect."""


@dataclass
class Answer:
    status: int = 200
    body: Any = None
    """Sent as JSON. Bytes are sent as they are."""
    headers: Mapping[str, str] = field(default_factory=dict)


class RefusedError(Exception):
    """Ends a call with that answer."""

    def __init__(self, answer: Answer):
        super().__init__(f"{answer.status} {answer.body}")
        self.answer = answer


@dataclass
class Call:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """With names in lower case."""
    body: Any
    """The JSON, a form's fields, or None."""
    action: str = ""
    """The permission that it needs. Empty for a call that needs none, such as one for a token."""
    answer: Answer | None = None
    """None while it hangs, and if it was cut before it had an effect."""

    @property
    def token(self) -> str:
        return self.headers.get("authorization", "").removeprefix("Bearer ")


@dataclass
class _Script:
    fault: Fault | Answer
    method: str | None
    path: str
    times: float


@dataclass
class Faults:
    """All but `script` and the hooks spare the calls that need no permission."""

    denied: set[str] = field(default_factory=set)
    """Patterns of actions, such as `*.delete`."""
    allowed: set[str] | None = None
    """The actions of a role. If it is set, all others are denied."""
    throttle_rate: float = 0.0
    down: bool = False
    dice: random.Random = field(default_factory=lambda: random.Random(0))
    before_call: list[Callable[[Call], object]] = field(default_factory=list)
    after_call: list[Callable[[Call], object]] = field(default_factory=list)
    """Called once a call has had its effect, and before its answer is sent. No hook is called under the lock."""
    _scripts: list[_Script] = field(default_factory=list)

    def script(self, fault: Fault | Answer, method: str | None = None, path: str = "", times: float = 1) -> None:
        """The next calls that match get this fault or answer. `path` is a regular expression to search for."""
        self._scripts.append(_Script(fault, method, path, times))

    def clear_scripts(self) -> None:
        self._scripts.clear()

    def draw(self, call: Call) -> Fault | Answer | None:
        for script in self._scripts:
            if script.times > 0 and script.method in (None, call.method) and re.search(script.path, call.path):
                script.times -= 1
                return script.fault
        if not call.action:
            return None
        if self.down:
            return "down"
        if self.dice.random() < self.throttle_rate:
            return "throttled"
        return None if self.permits(call.action) else "denied"

    def permits(self, action: str) -> bool:
        is_allowed = self.allowed is None or action in self.allowed
        return is_allowed and not any(fnmatchcase(action, pattern) for pattern in self.denied)


class RestServer:
    """A subclass says how its cloud answers. The server runs on threads of this process, so it cannot outlive it."""

    tls = False

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held during `answer`. Whoever else reads or changes the cloud takes it too."""
        self.calls: list[Call] = []
        """Every call since the last reset, refused ones too."""
        self.crashes: list[Exception] = []
        """Bugs in the stand-in since the last reset."""
        self.faults = Faults()
        self._hanging = threading.Event()
        self._exits = ExitStack()

    def answer(self, call: Call) -> Answer:
        """May raise `RefusedError`."""
        raise NotImplementedError

    def action_of(self, call: Call) -> str:
        """The permission that a call needs, as the cloud spells it. Empty if it needs none."""
        raise NotImplementedError

    def refusal(self, why: Refusal, call: Call) -> Answer:
        """How this cloud says so."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        folder = Folder("cloud")
        self._exits.callback(folder.remove)
        self.folder = folder.path
        self.authority = self.folder / "ca.crt"
        """With `tls`, the made-up authority that a client must trust."""
        listener = self._exits.enter_context(_Listener(self))
        if self.tls:
            identities.write_certificates(self.folder)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.folder / "server.crt", self.folder / "server.key")
            listener.socket = context.wrap_socket(listener.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if self.tls else 'http'}://{LOOPBACK}:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.05,), name="cloud", daemon=True).start()
        self._exits.callback(listener.shutdown)
        return self

    def __exit__(self, *_: object) -> None:
        self.end_hangs()
        self._exits.close()

    def reset(self) -> None:
        """Forgets the calls and the faults. A subclass also empties its cloud."""
        with self.lock:
            self.calls, self.crashes, self.faults = [], [], Faults()
        self.end_hangs()

    def end_hangs(self) -> None:
        """Cuts the calls that hang now."""
        hanging, self._hanging = self._hanging, threading.Event()
        hanging.set()

    def serve(self, call: Call) -> Answer | None:
        """None cuts the connection."""
        try:
            return self._serve(call)
        except Exception as error:
            traceback.print_exc()
            self.crashes.append(error)
            call.answer = Answer(500, {"error": {"message": f"the stand-in crashed: {error!r}"}})
            return call.answer

    def _serve(self, call: Call) -> Answer | None:
        faults, hanging = self.faults, self._hanging
        call.action = self.action_of(call)
        for hook in list(faults.before_call):
            hook(call)
        with self.lock:
            self.calls.append(call)
            fault = faults.draw(call)
            call.answer = self._answer(call, fault)
        if fault == "hang":
            hanging.wait()
        for hook in list(faults.after_call) if call.answer else ():
            hook(call)
        return None if fault == "lost-answer" else call.answer

    def _answer(self, call: Call, fault: Fault | Answer | None) -> Answer | None:
        match fault:
            case Answer():
                return fault
            case "hang" | "cut":
                return None
            case "denied" | "throttled" | "down":
                return self.refusal(fault, call)
        try:
            answer = self.answer(call)
        except RefusedError as error:
            answer = error.answer
        # A copy, since the cloud's own objects change later, and outside the lock.
        body = answer.body if isinstance(answer.body, bytes) else json.loads(json.dumps(answer.body))
        return Answer(answer.status, body, answer.headers)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, cloud: RestServer):
        self.cloud = cloud
        super().__init__((LOOPBACK, 0), _Exchange)


class _Exchange(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):  # The client was killed, or does not trust the authority.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each request would bury the demo's output."""

    def _exchange(self) -> None:
        url, headers = urlsplit(self.path), {name.lower(): value for name, value in self.headers.items()}
        body = _parsed(self.rfile.read(int(headers.get("content-length", 0))), headers.get("content-type", ""))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if answer := self.server.cloud.serve(Call(self.command, unquote(url.path), query, headers, body)):
            self._send(answer)
        else:
            self.close_connection = True

    def _send(self, answer: Answer) -> None:
        body = answer.body
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _exchange


def _parsed(data: bytes, content_type: str) -> Any:
    if content_type.startswith("application/x-www-form-urlencoded"):
        return dict(parse_qsl(data.decode()))
    try:
        return json.loads(data)
    except ValueError:
        return None
