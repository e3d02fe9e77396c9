"""One HTTP exchange with an API server: credentials, time-outs and retries.

The client library supplies the credentials and the connection pool. Its model objects are skipped: building
them costs more than the request.
"""

import json
import random
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject

from kube_teardown.errors import BadInputError
from kube_teardown.kube import errors
from kube_teardown.kube.brake import Brake

JSON = "application/json"
POOL_SIZE = 64
CONNECT_SECONDS = 5
READ_SECONDS = 20
TOKEN_SECONDS = 5
"""Asking the client for the token costs a fifth of a request, and it renews one minutes before its end."""
ATTEMPTS = 10
RETRY_BUDGET_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120

Params = Mapping[str, str | int | None]


class Server(NamedTuple):
    """Where a kubeconfig leads, as far as its text shows."""

    url: str
    authority: bytes = b""
    """The certificates that it trusts."""


class Stream:
    """The lines of a response that stays open. Another thread may close it."""

    def __init__(self, response: urllib3.BaseHTTPResponse):
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        try:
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
            self._response.shutdown()


class Transport:
    def __init__(self, load: Callable[[], Configuration]):
        """`load` is called again when the server stops accepting our credentials."""
        self._load = load
        self._lock, self._refreshing = threading.Lock(), threading.Lock()
        self._token: tuple[Configuration | None, float, str] = None, 0, ""
        self._date = "", 0.0
        self._use(load())
        self.host = _host(self._config)

    def _use(self, config: Configuration) -> None:
        config.connection_pool_maxsize = POOL_SIZE
        pool: urllib3.PoolManager = RESTClientObject(config).pool_manager
        if config.host.startswith("https:"):
            loaded = dict.fromkeys(("ca_certs", "ca_cert_data", "cert_file", "key_file"))
            pool.connection_pool_kw |= loaded | {"ssl_context": _tls_context(config)}
        self._config, self._pool = config, pool

    @property
    def server(self) -> Server:
        file = self._config.ssl_ca_cert
        return Server(self.host, Path(file).read_bytes().strip() if file else b"")

    def now(self) -> datetime:
        """The server's time, from its last answer. Its objects' timestamps are by that clock, and ours may be wrong."""
        date, received = self._date
        try:
            return parsedate_to_datetime(date).astimezone(UTC) + timedelta(seconds=time.monotonic() - received)
        except ValueError:
            return datetime.now(UTC)

    def close(self) -> None:
        self._pool.clear()

    def request(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        body: Any = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        brake: Brake | None = None,
        read_seconds: float = READ_SECONDS,
    ) -> bytes:
        """The answer's body. Writes are retried too, so each must be guarded or safe to repeat."""
        headers = {"Accept": accept, "Content-Type": content_type}
        data = None if body is None else json.dumps(body).encode()
        return self._send(method, path, params, data, headers, brake, read_seconds, stream=False).data

    def stream(
        self,
        path: str,
        params: Params,
        *,
        accept: str = JSON,
        brake: Brake | None = None,
        read_seconds: float,
    ) -> Stream:
        return Stream(self._send("GET", path, params, None, {"Accept": accept}, brake, read_seconds, stream=True))

    def _send(
        self,
        method: str,
        path: str,
        params: Params | None,
        data: bytes | None,
        headers: dict[str, str],
        brake: Brake | None,
        read_seconds: float,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        brake = brake or Brake()
        query = urlencode({key: value for key, value in (params or {}).items() if value not in (None, "")})
        url = f"{self.host}{path}?{query}" if query else self.host + path
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=read_seconds)
        give_up = time.monotonic() + RETRY_BUDGET_SECONDS
        rejections = 0
        failure: errors.ApiError
        for attempt in range(ATTEMPTS):
            brake.check() if method == "GET" else brake.before_write()
            config = self._config
            try:
                response = self._pool.request(
                    method,
                    url,
                    body=data,
                    headers=headers | self._identity(),
                    timeout=timeout,
                    retries=False,
                    preload_content=not stream,
                )
                if response.status < 300:
                    self._date = response.headers.get("Date", ""), time.monotonic()
                    return response
                failure = errors.from_answer(response.status, response.data)
            except urllib3.exceptions.HTTPError as error:
                failure = self._unreachable(error)
                again = not _is_final(error)
            else:
                if again := isinstance(failure, errors.UnavailableError):
                    # Also after the last attempt: our caller must not come back sooner either.
                    brake.sleep(_retry_after(response))
                elif response.status == 401:
                    failure = errors.UnreachableError(f"{self.host} rejects our credentials", 401, self.host)
                    rejections += 1
                    again = rejections == 1 and self._refresh(config)
            if not again or time.monotonic() > give_up:
                break
            brake.sleep(min(1.0, 0.05 * 2**attempt) * random.uniform(0.5, 1.0))
        failure.host, failure.path = self.host, path
        raise failure

    def _unreachable(self, error: urllib3.exceptions.HTTPError) -> errors.UnreachableError:
        if proxy := self._pool.proxy:
            return errors.UnreachableError(
                f"cannot reach {self.host} through the proxy {proxy.netloc}: {_cause(error)}"
            )
        # Whatever fails after a connection was made, be it a handshake or a reset, shows that something is there.
        absent = isinstance(error, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ConnectTimeoutError)
        return (errors.AbsentError if absent else errors.UnreachableError)(f"cannot reach {self.host}: {_cause(error)}")

    def _identity(self) -> dict[str, str]:
        with self._lock:
            config, now = self._config, time.monotonic()
            if self._token[0] is not config or now > self._token[1]:
                # The client runs an exec plugin here when its token is about to expire.
                self._token = config, now + TOKEN_SECONDS, config.get_api_key_with_prefix("BearerToken") or ""
            token = self._token[2].strip()  # A token file ends with a line break.
        if not (token.isascii() and token.isprintable()):  # The HTTP library's own error would quote it.
            raise BadInputError(f"the token for {self.host} has characters that no token has")
        return {"User-Agent": "kube-teardown"} | ({"Authorization": token} if token else {})

    def _refresh(self, rejected: Configuration) -> bool:
        """Whether there are credentials to try."""
        with self._refreshing:
            # Credentials for another server are another cluster's: we never follow them there.
            if self._config is rejected and _host(config := self._load()) == self.host:
                self._use(config)
            return self._config is not rejected


def _host(config: Configuration) -> str:
    """Without a user and a password, since messages and records name it."""
    return re.sub(r"(?<=://)[^/]*@", "", config.host, count=1)


def _tls_context(config: Configuration) -> ssl.SSLContext:
    """Verifies as kubectl does. Python 3.13's strict mode rejects the certificates of older EKS and GKE clusters."""
    try:
        context = ssl.create_default_context(cafile=config.ssl_ca_cert)
        if config.cert_file:
            context.load_cert_chain(config.cert_file, config.key_file)
    except OSError as error:
        raise BadInputError(f"the certificates for {_host(config)} cannot be used ({_cause(error)})") from None
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not config.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _retry_after(response: urllib3.BaseHTTPResponse) -> int:
    wanted = response.headers.get("Retry-After", "")
    return min(int(wanted), LONGEST_RETRY_AFTER_SECONDS) if wanted.isdecimal() else 0


def _root(error: BaseException) -> BaseException:
    inner = error.__cause__ or next((arg for arg in error.args if isinstance(arg, BaseException)), None)
    return _root(inner) if inner else error


def _is_final(error: BaseException) -> bool:
    return isinstance(_root(error), ssl.SSLCertVerificationError | urllib3.exceptions.LocationValueError)


def _cause(error: BaseException) -> str:
    root = _root(error)
    if isinstance(root, ssl.SSLCertVerificationError):
        return f"its certificate is not valid ({root.verify_message})"
    return str(getattr(root, "strerror", None) or root)
