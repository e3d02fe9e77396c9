"""A kubeconfig's text as entries, read as kubectl reads it. Only the entries that are used must be well formed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kube_teardown.errors import BadInputError
from kube_teardown.kube.documents import Reader

MOST_BYTES = 16 * 1024 * 1024
FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}

Entry = dict[str, Any]


class _Fields(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # Nearly any field may hold a secret.


class Cluster(_Fields):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: Any = None


class User(_Fields):
    token: str = ""
    token_file: str = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Entry | None = None
    auth_provider: Entry | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = Field(default_factory=list)
    as_user_extra: dict[str, list[str]] = Field(default_factory=dict)


class Context(_Fields):
    cluster: str = ""
    user: str = ""


F = TypeVar("F", bound=_Fields)


@dataclass(frozen=True, repr=False)
class Document:
    origin: str
    current: str
    sections: dict[str, dict[str, list[Any]]]
    """By section and name, each entry that has the name."""
    folder: Path | None = None
    """Where its relative paths start."""
    is_empty: bool = False

    def entry(self, model: type[F], name: str) -> F:
        what = model.__name__.lower()
        first, *others = self.sections[f"{what}s"][name]
        if any(other != first for other in others):
            raise BadInputError(f"{self.origin} has two different {what}s named {name!r}")
        try:
            return model.model_validate(self._cleaned(first) if isinstance(first, dict) else first)
        except ValidationError as error:
            field = "".join(map(str, error.errors()[0]["loc"][:1])) or what
            raise BadInputError(f"{self.origin} has a malformed `{field}` in the {what} {name!r}") from None

    def _cleaned(self, entry: Entry) -> Entry:
        entry = {key: value for key, value in entry.items() if value not in (None, "")}
        if self.folder:
            entry |= {key: str(self.folder / entry[key]) for key in FILE_FIELDS if isinstance(entry.get(key), str)}
            plugin = entry.get("exec")
            if isinstance(plugin, dict) and isinstance(command := plugin.get("command"), str) and "/" in command:
                entry["exec"] = plugin | {"command": str(self.folder / command)}
        return entry


def reader(origin: str) -> Reader:
    return Reader(origin, MOST_BYTES)


def parse(data: bytes, origin: str, folder: Path | None = None) -> Document:
    """Like kubectl, it reads only the first document."""
    nodes = reader(origin).parse(data, most_documents=1)
    top = (reader(origin).build(nodes[0], _LikeGo) if nodes else None) or {}
    if not isinstance(top, dict):
        raise BadInputError(f"{origin} is not a valid kubeconfig: it is not a map of fields")
    sections: dict[str, dict[str, list[Any]]] = {section: {} for section in _SECTIONS}
    for section, key in _SECTIONS.items():
        items = top.get(section) or []
        if not isinstance(items, list) or not all(isinstance(item, dict | None) for item in items):
            raise BadInputError(f"{origin} is not a valid kubeconfig: `{section}` must be a list of named entries")
        for item in filter(None, items):
            sections[section].setdefault(_name(item, "name", origin), []).append(item.get(key) or {})
    return Document(origin, _name(top, "current-context", origin), sections, folder, is_empty=not top)


def current_context(documents: Sequence[Document]) -> str | None:
    return next((document.current for document in documents if document.current), None)


def find(documents: Sequence[Document], model: type[F], name: str) -> F | None:
    """As with kubectl, and unlike the client library, the first file that has the name wins."""
    section = f"{model.__name__.lower()}s"
    return next((each.entry(model, name) for each in documents if name in each.sections[section]), None)


def choose(documents: Sequence[Document], context: str | None, origin: str) -> tuple[Cluster, User]:
    if all(document.is_empty for document in documents):  # Most often, the command behind a pipe has failed.
        raise BadInputError(f"{origin} is empty")
    context = context or current_context(documents)
    names = ", ".join(sorted({name for document in documents for name in document.sections["contexts"]})) or "none"
    if not context:
        raise BadInputError(f"{origin} has no current context; its contexts are: {names}")
    if not (chosen := find(documents, Context, context)):
        raise BadInputError(f"{origin} has no context {context!r}; it has: {names}")
    cluster = find(documents, Cluster, chosen.cluster)
    if not cluster or not cluster.server:
        raise BadInputError(f"{origin} gives no server URL for the context {context!r}")
    return cluster, find(documents, User, chosen.user) or User()


def _name(entry: Entry, field: str, origin: str) -> str:
    if isinstance(name := entry.get(field), dict | list):
        raise BadInputError(f"{origin} is not a valid kubeconfig: `{field}` must be text")
    return "" if name is None else str(name)


class _LikeGo(yaml.constructor.SafeConstructor):
    """Go's parser knows no dates and no base 60 here, and passes over a tag that it does not know."""

    def untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return self.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value

    def number(self, node: yaml.Node) -> Any:
        """What would not be written the same again, such as 007 or 1.10, stays text."""
        kinds: tuple[Callable[[str], object], ...] = int, float
        for kind in kinds:
            with suppress(ValueError, TypeError):
                if str(number := kind(node.value)) == node.value:
                    return number
        return self.untagged(node)

    def decoded(self, node: yaml.ScalarNode) -> str:
        return str(self.construct_yaml_binary(node).decode())


_LikeGo.add_multi_constructor("", lambda constructor, _, node: constructor.untagged(node))
for _tag, _build in {
    "timestamp": _LikeGo.untagged,
    "int": _LikeGo.number,
    "float": _LikeGo.number,
    "binary": _LikeGo.decoded,
}.items():
    _LikeGo.add_constructor(f"tag:yaml.org,2002:{_tag}", _build)  # type: ignore[type-var]
