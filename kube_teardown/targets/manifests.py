"""Reads ManagedClusters from a file, as users really save it. Nothing is applied unless all of it is valid."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from kube_teardown.errors import BadInputError
from kube_teardown.spec import ClusterSpec, Name, Strict
from kube_teardown.targets import control_plane, signs
from kube_teardown.validation import explain

MOST_BYTES = 1024 * 1024
MOST_DEPTH = 32
MOST_NODES = 200_000
"""Counted with every alias written out."""

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_HINTS = {
    "\t": "indent with spaces, not tabs",
    "```": "take the Markdown fence off",
    r"(?<!:)//": "JSON has no comments",
}
_NOT_BLANK = re.compile(r"\S")
_SET_BY_THE_SERVER = {
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    # Their UIDs are another object's or another cluster's: the garbage collector would delete the record.
    "ownerReferences",
    # A ManagedCluster has none, and kubectl ignores one too.
    "namespace",
}


def _cleaned(metadata: object) -> object:
    if not isinstance(metadata, dict):
        return metadata
    return {key: value for key, value in metadata.items() if key not in _SET_BY_THE_SERVER and value is not None}


class _Metadata(Strict):
    name: Name
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _signs_are_spelt_right(self) -> Self:
        for key in {*self.labels, *self.annotations} - {signs.PROTECT}:
            if signs.meant_by(key) == signs.PROTECT:
                raise ValueError(f"{key} would protect nothing: did you mean {signs.PROTECT}?")
        if mistake := signs.unclear_choice(self.annotations, self.labels):
            raise ValueError(mistake)
        return self


class _Spec(ClusterSpec):
    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not self.kubeconfig_secret_ref and not (self.host or self.service):
            raise ValueError("kubeconfigSecretRef is missing")
        return self


class Manifest(Strict):
    api_version: Literal["kube-teardown.dev/v1alpha1"]
    kind: Literal["ManagedCluster"]
    metadata: Annotated[_Metadata, BeforeValidator(_cleaned)]
    spec: _Spec
    status: Any = Field(None, exclude=True)


def read(stream: BinaryIO, origin: str) -> list[Manifest]:
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise BadInputError(f"{origin} is larger than the limit of {MOST_BYTES // 1024} KiB; split it")
    manifests: dict[str, Manifest] = {}
    for number, document in enumerate(_objects(_documents(_text(data, origin), origin)), start=1):
        manifest = _validated(document, f"{origin}, object {number}")
        if manifests.setdefault(manifest.metadata.name, manifest) != manifest:
            raise BadInputError(f"{origin} has two different ManagedClusters named {manifest.metadata.name}")
    if not manifests:
        raise BadInputError(f"{origin} holds no ManagedCluster")
    return list(manifests.values())


def _text(data: bytes, origin: str) -> str:
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8")
    try:
        # A mark is in the middle where files were joined; DOS leaves a Ctrl-Z.
        return data.decode(encoding).replace("\ufeff", "").rstrip("\x1a")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{origin}, line {line}: this is not {encoding.upper()} text; save it as UTF-8") from None


def _documents(text: str, origin: str) -> list[Any]:
    try:
        _check_limits(spaced := _as_yaml(text.replace("\xa0", " ")), origin)
        text = _with_quotes_as_in(text, spaced)
        nodes = list(yaml.compose_all(text, _Loader))
        for node in nodes:
            _refuse_repeated_keys(node, origin)
        return [yaml.constructor.SafeConstructor().construct_document(node) for node in nodes]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The scanner reads ahead, and may meet its own limit first.
            raise _too_deep(origin) from None
        line = error.problem_mark.line if error.problem_mark else 0
        rows = "\n".join(text.splitlines()[max(0, line - 1) : line + 1])
        hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, rows)), "")
        raise BadInputError(f"{origin}, line {line + 1}: not valid YAML or JSON: {error.problem}{hint}") from None
    except (LookupError, AttributeError):  # What PyYAML's constructors raise for `!!bool maybe` and the like.
        raise BadInputError(f"{origin} is not valid YAML or JSON: a value does not fit its !! tag") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInputError(f"{origin} is not valid YAML or JSON: {getattr(error, 'reason', error)}") from None


def _with_quotes_as_in(original: str, spaced: str) -> str:
    """Puts non-breaking spaces back between quotes, where they are the user's text and not a web page's indent."""
    if "\xa0" not in original:
        return spaced
    parts: list[str] = []
    at = end = 0
    flat = original.replace("\xa0", " ")
    for token in yaml.scan(spaced, _Loader):
        if getattr(token, "style", None) in ('"', "'"):
            start, stop = token.start_mark.index, token.end_mark.index
            at = flat.index(spaced[start:stop], at)
            parts += spaced[end:start], original[at : at + stop - start]
            at, end = at + stop - start, stop
    return "".join([*parts, spaced[end:]])


def _as_yaml(text: str) -> str:
    """Rewrites what JSON allows and YAML does not: tabs, and several objects in a row as jq writes them."""
    decoder, end, parts = json.JSONDecoder(), 0, []
    try:
        while first := _NOT_BLANK.search(text, end):
            if first[0] not in "{[":
                return text
            end = decoder.raw_decode(text, first.start())[1]
            parts.append(text[first.start() : end].replace("\t", " "))
    except (ValueError, RecursionError):
        return text
    return "\n---\n".join(parts)


def _check_limits(text: str, origin: str) -> None:
    """Goes by the parser's events, before anything is built from them."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            sizes[event.anchor] = MOST_NODES  # An alias to it from inside would never end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MOST_DEPTH:
            raise _too_deep(origin)
        if total > MOST_NODES:
            raise BadInputError(f"{origin} has more than the limit of {MOST_NODES} values, aliases written out")


def _too_deep(origin: str) -> BadInputError:
    return BadInputError(f"{origin} is nested deeper than the limit of {MOST_DEPTH} levels")


def _refuse_repeated_keys(node: yaml.Node, origin: str) -> None:
    """The last would win in silence. Most often, the `---` between two objects is missing."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, origin)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if (name := str(key.value)) in seen:
                line = key.start_mark.line + 1
                raise BadInputError(f"{origin}, line {line}: {name[:80]} is given twice; is a `---` missing?")
            seen.add(name)
            _refuse_repeated_keys(value, origin)


def _objects(documents: list[Any]) -> Iterator[Any]:
    for document in documents:
        if isinstance(document, dict) and document.get("kind") in ("List", "ManagedClusterList"):
            items = document.get("items") or []
            yield from _objects(items if isinstance(items, list) else [items])
        elif isinstance(document, list):
            yield from _objects(document)
        elif document is not None:
            yield document


def _validated(document: Any, where: str) -> Manifest:
    if isinstance(document, dict) and (kind := document.get("kind")) not in (None, "ManagedCluster"):
        raise BadInputError(f"{where} has the kind {str(kind)[:80]!r}; `register` takes only 'ManagedCluster'")
    try:
        manifest = Manifest.model_validate(document, by_alias=True, by_name=False)
    except ValidationError as error:
        raise BadInputError(f"{where}: {explain(error, Manifest)}") from None
    for system in control_plane.named_in(manifest.spec):
        system.check_spec(manifest.spec, manifest.metadata.name, where)
    return manifest
