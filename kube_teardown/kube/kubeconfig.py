"""Kubeconfigs: the user's own, which is trusted, and one read from a Secret, which is only data.

The client library's own error messages quote whole entries, keys included, so none of them is passed on.
"""

import base64
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config.incluster_config import load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.transport import Server, Transport

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# With these, an allowed command could be made to run another.
_LOADER_VARIABLES = re.compile(r"PATH|HOME|BASH_ENV|ENV|(LD_|DYLD_|PYTHON|NODE_|XDG_).*|.*_(FILE|PYTHON|CONFIG)")

Entry = dict[str, Any]


def from_files(path: str | None = None, context: str | None = None) -> Transport:
    """Chooses as kubectl does: the path, else KUBECONFIG, else ~/.kube/config, else the pod's account."""
    return Transport(lambda: _load_files(path, context))


def from_text(read: Callable[[], str], origin: str, allow_exec: Collection[str] = ()) -> Transport:
    """For a kubeconfig that someone else wrote. `origin` names it in messages."""

    def load() -> Configuration:
        cluster, user = _choose([_parse(read(), origin)], None, origin)
        _refuse_side_effects(cluster, user, origin, allow_exec)
        return _configure(cluster, user, origin)

    return Transport(load)


def server_in(text: str, origin: str) -> Server:
    """Reads no credentials, and runs no plugin."""
    cluster, _ = _choose([_parse(text, origin)], None, origin)
    try:
        authority = base64.b64decode(str(cluster.get("certificate-authority-data") or ""))
    except ValueError:
        raise BadInputError(f"{origin} has a certificate-authority-data that is not base64") from None
    return Server(str(cluster["server"]).rstrip("/"), authority.strip())


def current_context(path: str | None = None) -> str | None:
    """None inside a pod that has no kubeconfig."""
    return next(filter(None, (_read(file)["current"] for file in _files(path) if file.exists())), None)


def _files(path: str | None) -> list[Path]:
    listed = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    return [Path(name).expanduser() for name in listed if name] or [Path.home() / ".kube" / "config"]


def _load_files(path: str | None, context: str | None) -> Configuration:
    wanted = _files(path)
    origin = "kubeconfig " + ", ".join(map(str, wanted))
    present = [file for file in wanted if file.exists()]
    if present:
        return _configure(*_choose([_read(file) for file in present], context, origin), origin)
    if path or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise BadInputError(f"{origin} does not exist; name one with --kubeconfig or KUBECONFIG")
    config = Configuration()
    try:
        load_incluster_config(config)
    except Exception as error:
        raise BadInputError(f"{origin} does not exist, and the pod has no service account: {error}") from None
    return config


def _read(file: Path) -> Entry:
    try:
        document = _parse(file.read_bytes(), f"kubeconfig {file}")
    except OSError as error:
        raise BadInputError(f"cannot read kubeconfig {file}: {error.strerror}") from None
    # Paths in a kubeconfig start from its own folder.
    for entry in (*document["clusters"].values(), *document["users"].values()):
        for field in _FILE_FIELDS:
            if entry.get(field):
                entry[field] = str(file.absolute().parent / str(entry[field]))
        if isinstance(plugin := entry.get("exec"), dict) and os.sep in str(plugin.get("command")):
            plugin["command"] = str(file.absolute().parent / plugin["command"])
    return document


def _parse(text: str | bytes, origin: str) -> Entry:
    """The current context, and each section as a map by name."""
    try:
        document = yaml.safe_load(text) or {}
        sections = {
            section: {str(item["name"]): dict(item.get(key) or {}) for item in document.get(section) or []}
            for section, key in _SECTIONS.items()
        }
        return {"current": str(document.get("current-context") or ""), **sections}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise BadInputError(f"{origin} is not a valid kubeconfig{where}") from None


def _choose(documents: list[Entry], context: str | None, origin: str) -> tuple[Entry, Entry]:
    """The first file to set a value wins. The client library lets the last one pick the current context."""

    def lookup(section: str, name: object) -> Entry | None:
        return next((doc[section][str(name)] for doc in documents if str(name) in doc[section]), None)

    context = context or next((doc["current"] for doc in documents if doc["current"]), None)
    names = sorted({name for doc in documents for name in doc["contexts"]})
    if not context:
        raise BadInputError(f"{origin} has no current context; its contexts are: {', '.join(names) or 'none'}")
    if (chosen := lookup("contexts", context)) is None:
        raise BadInputError(f"{origin} has no context {context!r}; it has: {', '.join(names) or 'none'}")
    cluster = lookup("clusters", chosen.get("cluster"))
    if not cluster or not re.match(r"https?://[^/]", str(cluster.get("server"))):
        raise BadInputError(f"{origin} gives no server URL for the context {context!r}")
    return cluster, lookup("users", chosen.get("user")) or {}


def _refuse_side_effects(cluster: Entry, user: Entry, origin: str, allow_exec: Collection[str]) -> None:
    if "auth-provider" in user:
        raise RefusedError(f"{origin} names an auth provider, which a kubeconfig from a Secret may not")
    for field in _FILE_FIELDS:
        if cluster.get(field) or user.get(field):
            raise RefusedError(f"{origin} names a local file in {field}, which a kubeconfig from a Secret may not")
    if plugin := user.get("exec"):
        try:
            command, variables = str(plugin["command"]), [str(v["name"]) for v in plugin.get("env") or []]
        except (KeyError, TypeError):
            raise BadInputError(f"{origin} has a malformed exec plugin") from None
        if command not in allow_exec:
            raise RefusedError(f"{origin} would run {command!r}; if you trust it, name it with --allow-exec")
        if risky := [name for name in variables if _LOADER_VARIABLES.fullmatch(name)]:
            raise RefusedError(f"{origin} would run {command!r} with {risky[0]} set, which it may not")


def _configure(cluster: Entry, user: Entry, origin: str) -> Configuration:
    if user.get("as"):
        raise BadInputError(f"{origin} impersonates a user (`as`), which is not supported")
    document = {
        "clusters": [{"name": "it", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "it", "user": {key: value for key, value in user.items() if value}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    config = Configuration()
    try:
        KubeConfigLoader(document, active_context="it").load_and_set(config)
    except Exception as error:
        missing = str(error) if str(error).startswith("File does not exist") else type(error).__name__
        raise BadInputError(f"{origin} has certificates or credentials that cannot be used ({missing})") from None
    if user.get("exec") and not (config.api_key or config.cert_file):
        # The client library swallows the failure, and would go on as nobody.
        raise UnreachableError(f"the exec plugin of {origin} gave no credentials")
    if not config.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return config
