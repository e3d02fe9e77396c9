"""Loading Prefect, which reads its settings from the environment and from files as it is imported.

A mistake in any of them would be a traceback that quotes values, some of them secret. Here it becomes one error.
"""

import io
import os
import re
import sys
import tomllib
import traceback
import urllib.request
from collections.abc import Iterator
from contextlib import redirect_stderr
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kube_teardown.errors import BadInputError
from kube_teardown.kube.addresses import Address

_LOOPBACK = "127.0.0.1", "localhost", "::1"
_PROXIES = "http_proxy", "https_proxy", "all_proxy"


def share_proxies() -> None:
    """Rewrites the proxy variables so that Prefect's clients can use what was written for kubectl.

    They read the lower-case names first, and our own client the upper-case ones, whose meaning stays.
    """
    given = urllib.request.getproxies_environment()
    for name in _PROXIES:
        if (url := given.get(name.removesuffix("_proxy"))) and "://" not in url:
            os.environ[name] = f"http://{url}"
    if not given or (listed := given.get("no", "")) == "*":
        return
    if listed and not os.environ.get("NO_PROXY"):
        os.environ["NO_PROXY"] = listed
    # httpx fails on an IPv6 network or port, and sends even loopback through the proxy.
    entries = [each.strip() for each in listed.split(",") if not re.search(r"\[|:.*:.*/", each)]
    os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, (*entries, *_LOOPBACK))))


def read() -> None:
    """Has Prefect read its settings. It borrows standard error, so nothing else may be printing."""
    share_proxies()
    with redirect_stderr(io.StringIO()) as said:  # Prefect prints a failure too, with the values.
        _import("prefect.context")
    print(said.getvalue(), end="", file=sys.stderr)


def names_a_server() -> bool:
    read()
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def load() -> None:
    """Also imports Prefect itself, and makes a client that connects to nothing yet."""
    read()
    _import("prefect.main")  # It sets up logging.
    _try_client()


def _import(module: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise
    except Exception as error:
        raise BadInputError(_unreadable_file() or _bad_setting(error)) from None


def without_passwords(message: str) -> str:
    return re.sub(r"(?<=://)\S*@", "", message)


def _try_client() -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    if url := get_current_settings().api.url:
        where = _places("api_url", url) or "PREFECT_API_URL"
        if not url.lower().startswith(("http://", "https://")):
            raise BadInputError(f"{where} must begin with http:// or https://")
        Address.parse(url, where)
    try:
        with temporary_settings({PREFECT_API_URL: url or f"http://{_LOOPBACK[0]}/api"}):
            get_client(sync_client=True)
    except Exception as error:
        for name in sorted(name for name in os.environ if name.lower() in _PROXIES and os.environ[name]):
            Address.parse(os.environ[name], name)
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        names = ("api_ssl_cert_file",) if isinstance(error, OSError) else ("api_key", "auth_string", "custom_headers")
        suspects = " or ".join(filter(None, map(_places, names))) or "SSL_CERT_FILE and the proxy variables"
        raise BadInputError(f"Prefect cannot make a client ({cause}); check {suspects}") from None


def _files() -> Iterator[Path]:
    yield from map(Path, (".env", "prefect.toml", "pyproject.toml"))
    yield Path(os.environ.get("PREFECT_PROFILES_PATH") or _home() / "profiles.toml")


def _home() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or Path.home() / ".prefect")


def _unreadable_file() -> str:
    for file in _files():
        try:
            _settings_in(file)
        except UnicodeDecodeError:
            problem = "it is not UTF-8 text"
        except tomllib.TOMLDecodeError as error:
            problem = "it is not valid TOML" + "".join(re.findall(r" \(at [^()]*\)$", str(error)))
        except OSError as error:
            problem = str(error.strerror)
        else:
            continue
        way_out = "fix it" if file.parent.name else "fix it, or run this in another folder"
        return f"Prefect looks for its settings in {file.absolute()}, but {problem}; {way_out}"
    return ""


def _settings_in(file: Path) -> dict[str, Any]:
    """By the names that they would have in the environment."""
    if not file.exists() or (file.name == ".env" and not file.is_file()):
        return {}
    text = file.read_text("utf-8")
    if file.name == ".env":
        return dict(re.findall(r"""^\s*(?:export\s+)?(PREFECT_\w+)\s*=\s*["']?([^"'\n]*)""", text, re.MULTILINE))
    return dict(_flattened("", tomllib.loads(text)))


def _flattened(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}".lstrip("."), inner)
    else:
        yield name, value


def _places(field: str, value: object = None) -> str:
    """Where a setting whose name has `field` in it is set, to `value` if that is given."""
    sources: dict[str, dict[str, Any]] = {"": {n: v for n, v in os.environ.items() if n.startswith("PREFECT_")}}
    sources |= {f" in {file.absolute()}": _settings_in(file) for file in _files() if os.access(file, os.R_OK)}
    return " or ".join(
        f"{name}{source}"
        for source, settings in sources.items()
        for name, given in settings.items()
        if field.lower().removeprefix("prefect_") in name.lower().replace(".", "_")
        and (not source.endswith("pyproject.toml") or name.startswith("tool.prefect."))
        and (value is None or str(value) == str(given))
    )


def _bad_setting(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = str(first["loc"][-1]) if first["loc"] else ""
        where = _places(field, first["input"]) or (field and _places(field)) or f"Prefect's setting {field}".strip()
        # A validator's own message may quote the value.
        why = first["msg"] if first["type"] != "value_error" else "Prefect does not take this value"
        return f"{where} is not valid: {why}"
    if parsed := re.match(r'error parsing value for field "(\w+)"', str(error)):
        return f"{_places(parsed[1]) or parsed[1]} is not valid: it must be JSON"
    if any("prefect/logging" in str(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)):
        file = _home() / "logging.yml"
        suspects = " or ".join(filter(None, (_places("logging"), str(file) if file.exists() else "")))
        cause = str(error.__cause__ or error) if isinstance(error, ValueError) else type(error).__name__
        return f"Prefect cannot set up its logging ({cause}); check {suspects or 'its logging settings'}"
    files = ", ".join(str(file.absolute()) for file in _files() if file.exists())
    return f"Prefect cannot load its settings ({type(error).__name__}); check {files and f'{files} and '}PREFECT_*"
