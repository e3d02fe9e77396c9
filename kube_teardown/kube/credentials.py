"""The token and the client certificate for one API server, renewed when they expire or are rejected."""

import math
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import urllib3

from kube_teardown.errors import BadInputError, NoAnswerError
from kube_teardown.kube.addresses import Address
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.exec_plugin import Credential, ExecPlugin
from kube_teardown.run_context import RunContext

POOL_SIZE = 64
TOKEN_SECONDS = 5
"""The shortest time for which a token is used before its source is asked again."""


@dataclass(frozen=True, repr=False)
class Source:
    """One context of a kubeconfig, loaded: the way to the server, and where its credentials come from."""

    server: Address
    authority: bytes
    """The certificates to trust, as PEM. With none, the system's are trusted."""
    authorization: Callable[[], str]
    """Gives the header's value. It may read a token file again, or ask an auth provider."""
    certificate: str = ""
    """The client's certificate and key, as PEM."""
    is_verified: bool = True
    server_name: str = ""
    proxy: Address | None = None
    impersonation: tuple[tuple[str, str], ...] = ()
    """Headers. A name may be repeated."""
    provider: str = ""
    """Names the legacy auth provider, if there is one. The client library calls it with no time limit."""
    plugin: ExecPlugin | None = None

    @property
    def host(self) -> str:
        return self.server.url


@dataclass(frozen=True)
class Login:
    """What a request is sent with. The pool holds the client certificate."""

    source: Source
    pool: urllib3.PoolManager
    authorization: str = field(repr=False)
    certificate: str = field(repr=False)
    """A plugin's certificate and key, as PEM."""
    expires: float

    @property
    def headers(self) -> urllib3.HTTPHeaderDict:
        # The HTTP library's own error would quote the value.
        if not (self.authorization.isascii() and self.authorization.isprintable()):
            raise BadInputError(f"the token for {self.source.host} has characters that no token has")
        headers = urllib3.HTTPHeaderDict({"Authorization": self.authorization} if self.authorization else {})
        for name, value in self.source.impersonation:
            if not value.isprintable():
                raise BadInputError(f"the user to impersonate at {self.source.host} has a control character")
            headers.add(
                name, value.encode().decode("latin-1")
            )  # The library writes Latin-1, and the server reads UTF-8.
        return headers


class Credentials:
    def __init__(self, load: Callable[[RunContext], Source], ctx: RunContext):
        """`load` is called again when the server rejects our credentials."""
        self._load, self._renewing = load, threading.Lock()
        with _as_unreachable():
            self.latest = _log_in(load(ctx), ctx)

    def current(self, ctx: RunContext) -> Login:
        login = self.latest
        if ctx.now() >= login.expires:
            with self._turn(ctx):
                if self.latest is login:
                    self.latest = _log_in(login.source, ctx, login)
        return self.latest

    def replace(self, rejected: Login, ctx: RunContext) -> bool:
        """Loads the kubeconfig again, unless another thread just has. Returns whether there are credentials to try."""
        with self._turn(ctx):
            # Credentials for another server are another cluster's: we never follow them there.
            if self.latest.source is rejected.source and (source := self._load(ctx)).host == rejected.source.host:
                self.latest = _log_in(source, ctx)
            return self.latest.source is not rejected.source

    @contextmanager
    def _turn(self, ctx: RunContext) -> Iterator[None]:
        """Lets one thread renew at a time, so that a plugin prompts once. The others wait under their own deadlines."""
        source = self.latest.source
        party = source.plugin.party if source.plugin else source.provider or f"new credentials for {source.host}"
        with _as_unreachable():
            while not self._renewing.acquire(blocking=False):
                ctx.call(party, self._wait_for_renewal)
            try:
                yield
            finally:
                self._renewing.release()

    def _wait_for_renewal(self) -> None:
        with self._renewing:
            pass


@contextmanager
def _as_unreachable() -> Iterator[None]:
    """Makes credentials that do not come in time look like those that fail. Neither shows that a cluster is gone."""
    try:
        yield
    except NoAnswerError as error:
        raise UnreachableError(str(error)) from None


def _log_in(source: Source, ctx: RunContext, previous: Login | None = None) -> Login:
    if source.plugin:
        given = source.plugin.run(ctx)
        authorization, seconds = f"Bearer {given.token}" if given.token else "", _lifetime(given)
        certificate = f"{given.client_certificate_data}\n{given.client_key_data}" if given.client_key_data else ""
    else:
        authorization = ctx.call(source.provider, lambda: _token(source)) if source.provider else _token(source)
        seconds, certificate = 0, ""
    pool = previous.pool if previous and previous.certificate == certificate else _pool(source, certificate)
    # A token file ends with a line break.
    return Login(source, pool, authorization.strip(), certificate, ctx.now() + max(seconds, TOKEN_SECONDS))


def _token(source: Source) -> str:
    try:
        return source.authorization()
    except Exception as error:  # Its message may quote the credentials.
        raise UnreachableError(f"the token for {source.host} could not be renewed ({type(error).__name__})") from None


def _lifetime(credential: Credential) -> float:
    expiry = credential.expiration_timestamp
    return (expiry - datetime.now(UTC)).total_seconds() if expiry else math.inf


def _pool(source: Source, certificate: str) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"maxsize": POOL_SIZE}
    certificate = certificate or source.certificate
    if source.server.scheme == "https":
        settings |= {"ssl_context": _tls_context(source, certificate), "server_hostname": source.server_name or None}
    if not source.is_verified:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        settings["cert_reqs"] = ssl.CERT_NONE
    if not (proxy := source.proxy):
        return urllib3.PoolManager(**settings)
    if proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # As with kubectl, the proxy looks names up under either scheme: a bastion may know more of them than we do.
        return SOCKSProxyManager(f"socks5h://{proxy.endpoint}", proxy.user, proxy.password, **settings)
    if proxy.scheme == "https":
        # kubectl expects the cluster's authority to vouch for the proxy too. Others expect the system's.
        settings["proxy_ssl_context"] = context = _tls_context(source, certificate)
        context.load_default_certs()
    headers = {"Proxy-Authorization": proxy.authorization} if proxy.user else {}
    return urllib3.ProxyManager(f"{proxy.scheme}://{proxy.endpoint}", proxy_headers=headers, **settings)


def _tls_context(source: Source, certificate: str) -> ssl.SSLContext:
    """Verifies as kubectl does. Python 3.13's strict mode rejects the certificates of older EKS and GKE clusters."""
    try:
        context = ssl.create_default_context(cadata=source.authority.decode("ascii", "ignore") or None)
        if certificate:
            with tempfile.NamedTemporaryFile() as file:  # The ssl module reads keys only from files.
                file.write(certificate.encode() + b"\n")
                file.flush()
                context.load_cert_chain(file.name, password="")  # Or OpenSSL would ask on the terminal.
    except OSError as error:
        raise BadInputError(f"the certificates for {source.host} cannot be used ({error.strerror or error})") from None
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not source.is_verified:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
