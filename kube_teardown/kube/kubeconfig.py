"""Loads kubeconfigs. The user's own is trusted; one from a Secret may not read files or run programs unasked.

The client library's own error messages quote whole entries, keys included, so none of them is passed on.
"""

import base64
import os
import re
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config.incluster_config import load_incluster_config
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.credentials import Source
from kube_teardown.kube.exec_plugin import ExecPlugin
from kube_teardown.kube.transport import Server, Transport
from kube_teardown.run_context import RunContext

_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# With these, an allowed command could be made to run another.
_LOADER_VARIABLES = re.compile(r"PATH|HOME|BASH_ENV|ENV|(LD_|DYLD_|PYTHON|NODE_|XDG_).*|.*_(FILE|PYTHON|CONFIG)")

_WRITING_KEYS = threading.Lock()
"""Two threads would each make a folder, one of which goes at once, or be handed a file that is not yet written."""

Entry = dict[str, Any]


def from_files(path: str | None = None, context: str | None = None, ctx: RunContext | None = None) -> Transport:
    """Chooses as kubectl does: the path, else KUBECONFIG, else ~/.kube/config, else the pod's account."""
    return Transport(lambda ctx: _load_files(path, context, ctx), ctx)


def from_text(
    read: Callable[[], str], origin: str, allow_exec: Collection[str] = (), ctx: RunContext | None = None
) -> Transport:
    """Loads a kubeconfig that someone else wrote, which `read` returns. `origin` names it in messages."""

    def load(ctx: RunContext) -> Source:
        cluster, user = _choose([_parse(read(), origin)], None, origin)
        _refuse_side_effects(cluster, user, origin, allow_exec)
        return _source(cluster, user, origin, ctx)

    return Transport(load, ctx)


def server_in(text: str, origin: str) -> Server:
    """Returns the server that a kubeconfig names, without reading its credentials or running its plugin."""
    cluster, _ = _choose([_parse(text, origin)], None, origin)
    try:
        authority = base64.b64decode(str(cluster.get("certificate-authority-data") or ""))
    except ValueError:
        raise BadInputError(f"{origin} has a certificate-authority-data that is not base64") from None
    return Server(str(cluster["server"]).rstrip("/"), authority.strip())


def current_context(path: str | None = None) -> str | None:
    """Returns the current context's name, or None if there is none, as in a pod that has no kubeconfig."""
    return next(filter(None, (_read(file)["current"] for file in _files(path) if file.exists())), None)


@dataclass(frozen=True)
class Hints:
    """What a context says of where its cluster ran. Anyone may have written it, so it proves nothing."""

    names: tuple[str, ...]
    """The cluster entry's and the context's."""
    server: str
    arguments: tuple[str, ...]
    """Those of its exec plugin. They and `variables` may hold secrets."""
    variables: Mapping[str, str]


def hints(path: str | None, context: str) -> Hints:
    """Reads only regular files: a pipe has been emptied already. What is missing or malformed is left out."""
    documents = [_read(file) for file in _files(path) if file.is_file()]
    entry: Entry = next((doc["contexts"][context] for doc in documents if context in doc["contexts"]), {})
    names = (str(entry.get("cluster", "")), context)
    try:
        cluster, user = _choose(documents, context, "")
        plugin = user.get("exec") or {}
        variables = {str(each["name"]): str(each["value"]) for each in plugin.get("env") or []}
        return Hints(names, str(cluster["server"]), tuple(map(str, plugin.get("args") or [])), variables)
    except (BadInputError, AttributeError, KeyError, TypeError):
        return Hints(names, "", (), {})


@cache
def _key_folder() -> tempfile.TemporaryDirectory[str]:
    """Where the client library writes the certificates and keys that stand in a kubeconfig."""
    return tempfile.TemporaryDirectory(prefix="kube-teardown-")


def remove_keys() -> None:
    """Deletes those files now, for a process that is about to end without running its exit handlers."""
    _key_folder().cleanup()


def _files(path: str | None) -> list[Path]:
    listed = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    return [Path(name).expanduser() for name in listed if name] or [Path.home() / ".kube" / "config"]


def _load_files(path: str | None, context: str | None, ctx: RunContext) -> Source:
    wanted = _files(path)
    origin = "kubeconfig " + ", ".join(map(str, wanted))
    present = [file for file in wanted if file.exists()]
    if present:
        documents = ctx.call(origin, lambda: [_read(file) for file in present])  # A pipe may never end.
        return _source(*_choose(documents, context, origin), origin, ctx)
    if path or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise BadInputError(f"{origin} does not exist; name one with --kubeconfig or KUBECONFIG")
    config = Configuration()
    try:
        load_incluster_config(config)
    except Exception as error:
        raise BadInputError(f"{origin} does not exist, and the pod has no service account: {error}") from None
    return Source(config)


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
    """Returns the current context, and each section as a map by name."""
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
    """Returns the context's cluster and user. As with kubectl, and unlike the client library, the first file wins."""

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


def _source(cluster: Entry, user: Entry, origin: str, ctx: RunContext) -> Source:
    provider = f"the auth provider of {origin}" if user.get("auth-provider") else ""
    config = ctx.call(provider or origin, lambda: _configure(cluster, user | {"exec": None}, origin))
    # A token in the kubeconfig itself is used in place of the plugin.
    needs_plugin = user.get("exec") and not config.api_key
    return Source(config, provider, ExecPlugin(user["exec"], cluster, origin) if needs_plugin else None)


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
        with _WRITING_KEYS:  # Not around the loader, which may wait for an auth provider.
            folder = _key_folder().name
            for entry, field in (
                (cluster, "certificate-authority"),
                (user, "client-certificate"),
                (user, "client-key"),
            ):
                if data := entry.get(f"{field}-data"):
                    FileOrData({f"{field}-data": data}, field, temp_file_path=folder).as_file()
        KubeConfigLoader(document, active_context="it", temp_file_path=folder).load_and_set(config)
    except Exception as error:
        missing = str(error) if str(error).startswith("File does not exist") else type(error).__name__
        raise BadInputError(f"{origin} has certificates or credentials that cannot be used ({missing})") from None
    if not config.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return config
