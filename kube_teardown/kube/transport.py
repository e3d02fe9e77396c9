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

from kube_teardown.kube import errors
from kube_teardown.kube.brake import Brake

JSON = "application/json"
POOL_SIZE = 32
CONNECT_SECONDS = 5
READ_SECONDS = 20
ATTEMPTS = 10
RETRY_BUDGET_SECONDS = 30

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
        self._lock = threading.Lock()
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
        return Stream(
            self._send("GET", path, params, None, {"Accept": accept}, brake, read_seconds, stream=True)
        )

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
        give_up = time.monotonic() + RETRY_BUDGET_SECONDS
        refreshed = False
        failure: errors.ApiError
        for attempt in range(ATTEMPTS):
            brake.check() if method == "GET" else brake.before_write()
            pause = min(1.0, 0.05 * 2**attempt) * random.uniform(0.5, 1.0)
            config = self._config
            try:
                response = self._pool.request(
                    method,
                    url,
                    body=data,
                    headers=headers | self._identity(),
                    timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=read_seconds),
                    retries=False,
                    preload_content=not stream,
                )
                if response.status < 300:
                    return response
                failure = errors.from_answer(response.status, response.data)
            except urllib3.exceptions.HTTPError as error:
                failure = errors.UnreachableError(f"cannot reach {self.host}: {_cause(error)}")
                if _is_final(error):
                    break
            else:
                if response.status == 401:
                    failure = errors.UnreachableError(f"{self.host} does not accept our credentials", 401)
                    if refreshed:
                        break
                    self._refresh(config)
                    refreshed, pause = True, 0
                elif not isinstance(failure, errors.UnavailableError):
                    break
                elif (wanted := response.headers.get("Retry-After", "")).isdecimal():
                    pause += int(wanted)
                    # Whoever calls us next must not come back sooner than the server asked, either.
                    brake.sleep(min(pause, 10 * RETRY_BUDGET_SECONDS))
                    pause = 0
            if time.monotonic() + pause > give_up:
                break
            brake.sleep(pause)
        raise failure

    def _identity(self) -> dict[str, str]:
        with self._lock:  # The client runs an exec plugin here when its token is about to expire.
            token = self._config.get_api_key_with_prefix("BearerToken")
        return {"User-Agent": "kube-teardown"} | ({"Authorization": token} if token else {})

    def _refresh(self, rejected: Configuration) -> None:
        with self._lock:
            # Credentials for another server are another cluster's: we never follow them there.
            if self._config is rejected and (config := self._load()).host == self.host:
                self._use(config)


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
