"""HTTP exchanges with one API server, with time-outs and retries, under a run's deadline and stop signal.

The client library's model objects are skipped: building them costs more than the request.
"""

import json
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3
from urllib3.util.ssltransport import SSLTransport

from kube_teardown.errors import NoAnswerError
from kube_teardown.kube import documents, errors
from kube_teardown.kube.credentials import Credentials, Login, Source
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext

JSON = "application/json"
CONNECT_SECONDS = 5
READ_SECONDS = 20
ATTEMPTS = 10
RETRY_BUDGET_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120
_REVIEWS = "/apis/authorization.k8s.io/"
_NO_LOGIN = "the proxy wants another user or password"

Params = Mapping[str, str | int | None]


class Server(NamedTuple):
    """The server that a kubeconfig names."""

    url: str
    authority: bytes = b""
    """The certificates that the kubeconfig trusts for it."""


class Stream:
    """The lines of a response that stays open. It ends when its run is stopped, or another thread closes it."""

    def __init__(self, response: urllib3.BaseHTTPResponse, ctx: RunContext):
        self._response, self._ctx = response, ctx

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        try:
            with self._ctx.on_stop(self.close):
                for chunk in self._response.stream(1 << 16):
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from filter(None, lines)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise errors.UnreachableError(f"the watch was cut: {_cause(error)}") from None
        finally:
            self._response.close()
            self._response.release_conn()

    def close(self) -> None:
        with suppress(ValueError, RuntimeError, OSError):  # It has ended by itself.
            # The response's own `shutdown` cannot reach under the second layer of TLS that an https proxy adds.
            layer = getattr(self._response.connection, "sock", None)
            if isinstance(layer, SSLTransport):
                layer.socket.shutdown(socket.SHUT_RD)
            else:
                self._response.shutdown()


class _Request(NamedTuple):
    method: str
    path: str
    params: Params
    data: bytes | None
    headers: dict[str, str]
    read_seconds: float
    is_stream: bool = False

    @property
    def is_write(self) -> bool:
        return not (self.method == "GET" or self.params.get("dryRun") or self.path.startswith(_REVIEWS))


class Transport:
    def __init__(self, load: Callable[[RunContext], Source], ctx: RunContext | None = None):
        """`ctx` bounds the first `load`. Each request has its own, and loads again if its credentials are rejected."""
        self._credentials = Credentials(load, ctx or RunContext())
        self._date = "", 0.0
        self.host = self._credentials.latest.source.host
        self.party = f"the API server at {self.host}{_through(self._credentials.latest.source)}"

    @property
    def server(self) -> Server:
        return Server(self.host, self._credentials.latest.source.authority)

    @property
    def plugin_arguments(self) -> list[str]:
        """Those of the kubeconfig's exec plugin. They may hold a secret."""
        plugin = self._credentials.latest.source.plugin
        return plugin.arguments if plugin else []

    def now(self) -> datetime:
        """The server's time, from its last answer. Timestamps of objects are by that clock, and ours may be wrong."""
        date, received = self._date
        try:
            return parsedate_to_datetime(date).astimezone(UTC) + timedelta(seconds=time.monotonic() - received)
        except ValueError:
            return datetime.now(UTC)

    def close(self) -> None:
        self._credentials.latest.pool.clear()

    def request(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        body: Any = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        ctx: RunContext | None = None,
        read_seconds: float = READ_SECONDS,
        attempts: int = 0,
    ) -> bytes:
        """Returns the answer's body. Writes are retried too, so each must be guarded or safe to repeat."""
        headers = {"Accept": accept, "Content-Type": content_type}
        # The server reads the body of an apply as YAML.
        data = None if body is None else documents.json_for_yaml(json.dumps(body)).encode()
        request = _Request(method, path, params or {}, data, headers, read_seconds)
        return self._send(request, ctx or RunContext(), attempts).data

    def stream(
        self,
        path: str,
        params: Params,
        *,
        accept: str = JSON,
        ctx: RunContext | None = None,
        read_seconds: float,
    ) -> Stream:
        ctx = ctx or RunContext()
        request = _Request("GET", path, params, None, {"Accept": accept}, read_seconds, is_stream=True)
        return Stream(self._send(request, ctx), ctx)

    def _send(self, request: _Request, ctx: RunContext, attempts: int = 0) -> urllib3.BaseHTTPResponse:
        rejections = 0

        def attempt() -> urllib3.BaseHTTPResponse:
            nonlocal rejections
            login = self._credentials.current(ctx)
            try:
                return ctx.call(self.party, partial(self._exchange, request, login), request.is_write)
            except NoAnswerError as error:
                if error.party != self.party:
                    raise
                # Never an AbsentError: a server that we stopped waiting for may be alive.
                failure: errors.ApiError = errors.CutOffError(str(error))
            except errors.ApiError as error:
                failure = error
            if failure.status == 401:
                rejections += 1
                failure.is_worth_repeating = rejections == 1 and self._credentials.replace(login, ctx)
            failure.host, failure.path = self.host, request.path
            raise failure

        retry = Retry(
            when=lambda error: (
                isinstance(error, errors.ApiError) and error.is_worth_repeating and error.host == self.host
            ),
            attempts=attempts or ATTEMPTS,
            seconds=RETRY_BUDGET_SECONDS,
            asked_pause=lambda error: error.retry_after if isinstance(error, errors.ApiError) else 0,
        )
        return retry.call(ctx, self.party, attempt)

    def _exchange(self, request: _Request, login: Login) -> urllib3.BaseHTTPResponse:
        """Sends the request once, and reads the whole answer unless it is a stream that was granted."""
        given = {key: value for key, value in request.params.items() if value not in (None, "")}
        query = urlencode(given, errors="replace")
        try:
            response = login.pool.request(
                request.method,
                f"{self.host}{request.path}?{query}" if query else self.host + request.path,
                body=request.data,
                headers=login.headers | request.headers | {"User-Agent": "kube-teardown"},
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=request.read_seconds),
                retries=False,
                preload_content=not request.is_stream,
            )
            if response.status == 407 and login.source.proxy:
                raise errors.UnreachableError(f"cannot reach {self.host}{_through(login.source)}: {_NO_LOGIN}")
            if response.status >= 300:
                raise self._refusal(response)
        except (urllib3.exceptions.HTTPError, UnicodeError) as error:  # The second is for a name that DNS cannot hold.
            failure = self._unreachable(error, login.source)
            failure.is_worth_repeating = not _is_final(error)
            raise failure from None
        self._date = response.headers.get("Date", ""), time.monotonic()
        return response

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> errors.ApiError:
        failure = errors.from_answer(response.status, response.data)
        if response.status == 401:
            return errors.UnreachableError(f"{self.host} rejects our credentials", 401)
        if isinstance(failure, errors.UnavailableError):
            wanted = _retry_after(response)
            asked = f" and asked us to wait {wanted}s" if wanted else ""
            answered = f"{self.party} answered {response.status}{asked}"
            failure = errors.UnavailableError(f"{answered}: {failure}", response.status)
            failure.summary, failure.is_worth_repeating = answered, True
            failure.retry_after = min(wanted, LONGEST_RETRY_AFTER_SECONDS)
        return failure

    def _unreachable(self, error: Exception, source: Source) -> errors.UnreachableError:
        # Whatever fails after a connection was made, be it a handshake or a reset, shows that something is there.
        # What a proxy does or says shows nothing of the server.
        failed = isinstance(error, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ConnectTimeoutError)
        kind = errors.AbsentError if failed and not source.proxy else errors.UnreachableError
        return kind(f"cannot reach {self.host}{_through(source)}: {_cause(error)}")


def _through(source: Source) -> str:
    return f" through the proxy {source.proxy.endpoint}" if source.proxy else ""


def _retry_after(response: urllib3.BaseHTTPResponse) -> int:
    wanted = response.headers.get("Retry-After", "")
    return int(wanted) if wanted.isdecimal() else 0


def _root(error: BaseException) -> BaseException:
    # urllib3 does not give a SOCKS error as the cause, and that keeps its own cause in an attribute.
    from_socks = error.__context__ if isinstance(error, urllib3.exceptions.NewConnectionError) else None
    wrapped = (error.__cause__, *error.args, from_socks, getattr(error, "socket_err", None))
    inner = next((each for each in wrapped if isinstance(each, BaseException)), None)
    return _root(inner) if inner else error


def _lacks_login(root: BaseException) -> bool:
    return type(root).__name__ == "SOCKS5AuthError" or str(root).startswith("Tunnel connection failed: 407")


def _is_final(error: BaseException) -> bool:
    final = ssl.SSLCertVerificationError | urllib3.exceptions.LocationValueError | UnicodeError
    return isinstance(root := _root(error), final) or _lacks_login(root)


def _cause(error: BaseException) -> str:
    root = _root(error)
    if isinstance(root, ssl.SSLCertVerificationError):
        whose = "the proxy's" if isinstance(error, urllib3.exceptions.ProxyError) else "its"
        return f"{whose} certificate is not valid ({root.verify_message})"
    return _NO_LOGIN if _lacks_login(root) else str(getattr(root, "strerror", None) or root)
