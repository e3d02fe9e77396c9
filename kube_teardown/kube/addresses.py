"""The URLs of a server and of its proxy, and which proxy kubectl would choose. Their passwords are kept apart."""

import base64
import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from kube_teardown.errors import BadInputError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_FORM = "SCHEME://[USER:PASSWORD@]HOST[:PORT], with USER and PASSWORD percent-encoded"


@dataclass(frozen=True)
class Address:
    scheme: str
    netloc: str
    """The host and any port, as they were written."""
    host: str
    port: int
    path: str = ""
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str, what: str, schemes: tuple[str, ...] = tuple(_PORTS)) -> "Address":
        """With no scheme it is http. `what` names the URL in errors, which never quote it."""
        try:
            parts = urlsplit(url.strip() if re.match(r"\s*\w+://", url) else f"http://{url.strip()}")
            host, port = parts.hostname, parts.port
            # An `@` further on ends a password whose `/`, `?` or `#` was not encoded.
            is_cut = ":" in parts.netloc and "@" in parts.path + parts.query + parts.fragment
            if not host or not host.encode("idna") or is_cut or re.search(r"[\x00-\x20]", host):
                raise ValueError
        except ValueError:
            raise BadInputError(f"{what} is not a URL; write it as {_FORM}") from None
        if parts.scheme not in schemes:
            raise BadInputError(f"{what} must begin with one of {', '.join(f'{each}://' for each in schemes)}")
        login = unquote(parts.username or ""), unquote(parts.password or "")
        netloc = parts.netloc.rpartition("@")[2]
        return cls(parts.scheme, netloc, host, port or _PORTS[parts.scheme], parts.path.rstrip("/"), *login)

    @property
    def url(self) -> str:
        """Without the user and the password, since messages and records name it."""
        return f"{self.scheme}://{self.netloc}{self.path}"

    @property
    def endpoint(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authorization(self) -> str:
        return basic(self.user, self.password)


def basic(user: str, password: str) -> str:
    """The value of an Authorization header, or nothing without a user."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode() if user else ""


def proxy_in_environment(server: Address) -> Address | None:
    """Follows Go's rules. Python's differ: they read ALL_PROXY, prefer lower case, and proxy loopback."""
    name, url = _variable(f"{server.scheme}_proxy")
    exempt = (entry.strip() for entry in f"127.0.0.0/8,::1,{_variable('no_proxy')[1]}".lower().split(","))
    if not url or server.host == "localhost" or any(_exempts(entry, server) for entry in exempt):
        return None
    return Address.parse(url, name)


def _variable(name: str) -> tuple[str, str]:
    return next(((each, value) for each in (name.upper(), name) if (value := os.environ.get(each))), (name, ""))


def _exempts(entry: str, server: Address) -> bool:
    """An entry of NO_PROXY is `*`, a network, or an address or a domain with an optional port."""
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(?:\[(.*)\]|([^:]*)):(\d+)", entry):
        if with_port[3] != str(server.port):
            return False
        entry = with_port[1] or with_port[2] or ""
    try:
        address = ipaddress.ip_address(server.host)
    except ValueError:
        if entry.startswith((".", "*.")):  # Only what is under the domain.
            return server.host.endswith(entry.removeprefix("*"))
        return bool(entry) and f".{server.host}".endswith(f".{entry}")
    with suppress(ValueError):
        return address in ipaddress.ip_network(entry, strict=False)
    return False
