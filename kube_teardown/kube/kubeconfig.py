"""Loads kubeconfigs. The user's own is trusted; one from a Secret may not read files or run programs unasked."""

import base64
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube import addresses, pipes
from kube_teardown.kube import kubeconfig_format as form
from kube_teardown.kube.addresses import Address
from kube_teardown.kube.credentials import Source
from kube_teardown.kube.exec_plugin import ExecPlugin
from kube_teardown.kube.kubeconfig_format import Cluster, Context, Document, User
from kube_teardown.kube.transport import Server, Transport
from kube_teardown.run_context import RunContext

SAVED = "SAVED_KUBECONFIG"
"""The shell variable that a printed command reads in place of a pipe."""
_POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_NO_PATH = re.compile(r"[\n\0]|^(\{|YXBpVmVyc2lvbj|.{1024})")
"""YAML, JSON, or either in base64."""
# With these, an allowed command could be made to run another.
_LOADER_VARIABLES = re.compile(r"PATH|HOME|BASH_ENV|ENV|(LD_|DYLD_|PYTHON|NODE_|XDG_).*|.*_(FILE|PYTHON|CONFIG)")


def from_files(path: str | None = None, context: str | None = None, ctx: RunContext | None = None) -> Transport:
    """Chooses as kubectl does: the path, else KUBECONFIG, else ~/.kube/config, else the pod's account."""
    return Transport(lambda ctx: _load_files(path, context, ctx), ctx)


def from_text(
    read: Callable[[], str], origin: str, allow_exec: Collection[str] = (), ctx: RunContext | None = None
) -> Transport:
    """Loads a kubeconfig that someone else wrote, which `read` returns. `origin` names it in messages."""

    def load(ctx: RunContext) -> Source:
        cluster, user = _current_in(read(), origin)
        _refuse_side_effects(cluster, user, origin, allow_exec)
        return _source(cluster, user, origin, ctx)

    return Transport(load, ctx)


def server_in(text: str, origin: str) -> Server:
    """Returns the server that a kubeconfig names, without reading its credentials or running its plugin."""
    cluster, _ = _current_in(text, origin)
    return Server(_server(cluster, origin).url, _pem(cluster.certificate_authority_data, "", origin))


def current_context(path: str | None = None) -> str | None:
    """Returns the current context's name, or None if there is none, as in a pod that has no kubeconfig."""
    return form.current_context(_documents(path))


def contexts(path: str | None, ctx: RunContext) -> list[str]:
    documents = ctx.call("the kubeconfig", lambda: _documents(path))  # A pipe may never end.
    return sorted({name for document in documents for name in document.sections["contexts"]})


def flag(path: str | None) -> list[str]:
    """`--kubeconfig` for a printed command, quoted for a shell.

    A pipe is gone by then. With no flag at all the command would go to the default cluster, so it fails instead until
    the user has set a variable.
    """
    if is_piped(path):
        return [f'--kubeconfig="${{{SAVED}:?}}"']
    return [shlex.quote(f"--kubeconfig={path}")] if path else []


def kubectl_with(command: str) -> str:
    """The start of a printed kubectl command whose kubeconfig another command prints.

    If that one fails, kubectl gets what it cannot read. An empty file would send it to a pod's own cluster, or to
    localhost:8080.
    """
    return f"kubectl --kubeconfig <( ({command}) || echo failed)"


def is_piped(path: str | None) -> bool:
    return any(map(pipes.is_pipe, _files(path)))


def takes_standard_input(path: str | None) -> bool:
    return any(map(pipes.is_standard_input, _files(path)))


def for_children(path: str | None) -> str:
    """KUBECONFIG for processes that this one starts, once it has been loaded. They may have another working folder."""
    return os.pathsep.join(str(pipes.for_children(file)) for file in _files(path))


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
    """What is missing or malformed is left out."""
    documents = _documents(path)
    names = ((form.find(documents, Context, context) or Context()).cluster, context)
    try:
        cluster, user = form.choose(documents, context, "")
        plugin = user.exec or {}
        variables = {str(each["name"]): str(each["value"]) for each in plugin.get("env") or []}
        return Hints(names, _server(cluster, "").url, tuple(map(str, plugin.get("args") or [])), variables)
    except (BadInputError, KeyError, TypeError):
        return Hints(names, "", (), {})


def _files(path: str | None) -> list[Path]:
    listed = [path] if path else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    if any(map(_NO_PATH.search, listed)):  # Messages name a path, and this one would be full of secrets.
        given = "--kubeconfig" if path else "KUBECONFIG"
        raise BadInputError(f"{given} takes a path, not the kubeconfig itself; a pipe will do, as in <(COMMAND)")
    # Path's own expanduser raises an error for a user whom it does not know.
    return [Path(os.path.expanduser(name)) for name in listed if name] or [Path.home() / ".kube" / "config"]  # noqa: PTH111


def _documents(path: str | None) -> list[Document]:
    """Those of the files that exist."""
    return list(filter(None, map(_read, _files(path))))


def _read(file: Path) -> Document | None:
    origin = f"kubeconfig {file}"
    try:
        return form.parse(pipes.content(file, form.reader(origin).read), origin, file.absolute().parent)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BadInputError(f"cannot read {origin}: {error.strerror}") from None


def _current_in(text: str, origin: str) -> tuple[Cluster, User]:
    return form.choose([form.parse(text.encode(errors="replace"), origin)], None, origin)


def _load_files(path: str | None, context: str | None, ctx: RunContext) -> Source:
    origin = "kubeconfig " + ", ".join(map(str, _files(path)))
    if documents := ctx.call(origin, lambda: _documents(path)):  # A pipe may never end.
        return _source(*form.choose(documents, context, origin), origin, ctx)
    if path or context or not (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        raise BadInputError(f"{origin} does not exist; name one with --kubeconfig or KUBECONFIG")
    if not (_POD_ACCOUNT / "token").is_file():
        raise BadInputError(f"{origin} does not exist, and the pod has no service account")
    server = f"https://{f'[{host}]' if ':' in host else host}:{os.environ.get('KUBERNETES_SERVICE_PORT') or 443}"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": str(_POD_ACCOUNT / "ca.crt")})
    user = User.model_validate({"tokenFile": str(_POD_ACCOUNT / "token")})
    return _source(cluster, user, "the pod's service account", ctx)


def _refuse_side_effects(cluster: Cluster, user: User, origin: str, allow_exec: Collection[str]) -> None:
    if user.auth_provider is not None:
        raise RefusedError(f"{origin} names an auth provider, which a kubeconfig from a Secret may not")
    fields = cluster.model_dump(by_alias=True) | user.model_dump(by_alias=True)
    for field in form.FILE_FIELDS:
        if fields[field]:
            raise RefusedError(f"{origin} names a local file in {field}, which a kubeconfig from a Secret may not")
    if plugin := user.exec:
        try:
            command, variables = str(plugin["command"]), [str(v["name"]) for v in plugin.get("env") or []]
        except (KeyError, TypeError):
            raise BadInputError(f"{origin} has a malformed exec plugin") from None
        if command not in allow_exec:
            raise RefusedError(f"{origin} would run {command!r}; if you trust it, name it with --allow-exec")
        if risky := [name for name in variables if _LOADER_VARIABLES.fullmatch(name)]:
            raise RefusedError(f"{origin} would run {command!r} with {risky[0]} set, which it may not")


def _server(cluster: Cluster, origin: str) -> Address:
    """With no scheme, kubectl speaks plain HTTP. After a slip, a closed port 80 would look like a lost cluster."""
    what = f"the server in {origin}"
    server = Address.parse(cluster.server, what, ("https", "http"))
    has_tls = cluster.certificate_authority or cluster.certificate_authority_data or cluster.insecure_skip_tls_verify
    if "://" not in cluster.server and (has_tls or server.netloc.lower() != server.endpoint):
        raise BadInputError(f"{what} must begin with https://")
    return server


def _source(cluster: Cluster, user: User, origin: str, ctx: RunContext) -> Source:
    server = _server(cluster, origin)
    if "://" not in cluster.server:
        user = User()  # Nobody asked for credentials to be sent in the clear.
    if cluster.proxy_url:
        proxy: Address | None = Address.parse(cluster.proxy_url, f"the proxy-url in {origin}")
    else:
        proxy = addresses.proxy_in_environment(server)
    provider = f"the auth provider of {origin}" if user.auth_provider else ""
    authorization = ctx.call(provider or origin, lambda: _authorization(user, server, origin))
    # A token in the kubeconfig itself is used in place of the plugin.
    needs_plugin = user.exec and not (user.token or user.token_file or provider)
    authority = certificate = key = b""
    if server.scheme == "https":
        authority = _pem(cluster.certificate_authority_data, cluster.certificate_authority, origin)
        certificate = _pem(user.client_certificate_data, user.client_certificate, origin)
        key = _pem(user.client_key_data, user.client_key, origin)
    return Source(
        server,
        authority,
        authorization,
        certificate=(certificate + b"\n" + key).decode(errors="ignore") if certificate else "",
        is_verified=not cluster.insecure_skip_tls_verify,
        server_name=cluster.tls_server_name,
        proxy=proxy,
        impersonation=_impersonation(user),
        provider=provider,
        plugin=ExecPlugin(user.exec, cluster.model_dump(by_alias=True), origin) if needs_plugin else None,
    )


def _pem(data: str, file: str, origin: str) -> bytes:
    try:
        return (base64.b64decode(data) if data or not file else _small_file(file, origin)).strip()
    except ValueError:
        raise _unusable(origin, "a field that ends in -data is not base64") from None


def _small_file(name: str, origin: str) -> bytes:
    try:
        return pipes.content(Path(name), form.reader(name).read)
    except (OSError, ValueError) as error:
        # What is no path may be the key itself, under the wrong field.
        shown = f"{name}: " if len(name) < 200 and name.isprintable() else ""
        raise _unusable(origin, shown + getattr(error, "strerror", "not a path")) from None


def _unusable(origin: str, why: str) -> BadInputError:
    return BadInputError(f"{origin} has certificates or credentials that cannot be used ({why})")


def _authorization(user: User, server: Address, origin: str) -> Callable[[], str]:
    """Returns what gives the Authorization header as of now."""
    if user.auth_provider and (from_provider := _auth_provider(user.auth_provider, origin)):
        return from_provider
    if user.token_file and (not user.token or os.access(user.token_file, os.R_OK)):

        def from_file() -> str:
            return "Bearer " + _small_file(user.token_file, origin).decode(errors="replace")

        from_file()  # A missing file is bad input now, and a failed renewal later.
        return from_file
    fixed = f"Bearer {user.token}" if user.token else addresses.basic(user.username, user.password)
    return lambda: fixed or server.authorization


def _auth_provider(settings: form.Entry, origin: str) -> Callable[[], str] | None:
    """The legacy providers are the client library's. Its messages quote whole entries, so none is passed on."""
    from kubernetes.client.configuration import Configuration  # Most of a second, which few need.
    from kubernetes.config.kube_config import KubeConfigLoader

    document = {
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": settings}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    config = Configuration()
    try:
        KubeConfigLoader(document, active_context="it").load_and_set(config)
    except Exception as error:
        raise _unusable(origin, type(error).__name__) from None
    return (lambda: config.get_api_key_with_prefix("BearerToken") or "") if config.api_key else None


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", group) for group in user.as_groups)]
    headers += [(f"Extra-{quote(key, safe='')}", each) for key, values in user.as_user_extra.items() for each in values]
    return tuple((f"Impersonate-{name}", value) for name, value in headers if value)
