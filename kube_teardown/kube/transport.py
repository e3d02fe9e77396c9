"""One HTTP exchange with an API server: credentials, time-outs and retries.

The client library supplies the credentials and the connection pool. Its model objects are skipped: building
them costs more than the request.
"""

import json
import random
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject

from kube_teardown.errors import BadInputError
from kube_teardown.kube import errors
from kube_teardown.kube.brake import Brake

JSON = "application/json"
POOL_SIZE = 32
CONNECT_SECONDS = 5
READ_SECONDS = 20
TOKEN_SECONDS = 5
"""Asking the client for the token costs a fifth of a request, and it renews one minutes before its end."""
ATTEMPTS = 10
RETRY_BUDGET_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120

Params = Mapping[str, str | int | None]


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
        self._use(load())
        self.host: str = self._config.host

    def _use(self, config: Configuration) -> None:
        config.connection_pool_maxsize = POOL_SIZE
        self._config = config
        self._pool: urllib3.PoolManager = RESTClientObject(config).pool_manager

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
                    return response
                failure = errors.from_answer(response.status, response.data)
            except urllib3.exceptions.HTTPError as error:
                failure = errors.UnreachableError(f"cannot reach {self.host}: {_cause(error)}", host=self.host)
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
            if self._config is rejected and (config := self._load()).host == self.host:
                self._use(config)
            return self._config is not rejected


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
