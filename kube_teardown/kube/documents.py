"""YAML and JSON that someone else wrote, read within limits. No error quotes the text, which may hold a secret."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import yaml

from kube_teardown.errors import BadInputError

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
_SURROGATES = re.compile(r"\\\\|((?:\\ud[89a-f][0-9a-f]{2})+)", re.IGNORECASE)


@dataclass(frozen=True)
class Reader:
    origin: str
    """Names the text in messages."""
    most_bytes: int

    def read(self, stream: BinaryIO) -> bytes:
        """Stops just past the limit, which `parse` then refuses."""
        return stream.read(self.most_bytes + 1)

    def parse(self, data: bytes, most_documents: int | None = None) -> list[yaml.Node]:
        """What follows `most_documents` need not be valid."""
        if len(data) > self.most_bytes:
            raise self._too_large()
        text = self._text(data)
        flat = text.replace("\xa0", " ")
        spaced = _json_as_documents(flat, most_documents or MOST_NODES) or flat
        for_yaml = json_for_yaml if spaced.lstrip().startswith(("{", "[")) else str
        with self._explaining(spaced):
            self._check_limits(for_yaml(spaced), most_documents)
            return list(islice(yaml.compose_all(for_yaml(_with_quotes_as_in(text, spaced)), _Loader), most_documents))

    def build(self, node: yaml.Node, constructor: type[yaml.constructor.SafeConstructor]) -> object:
        try:
            return constructor().construct_document(node)
        except yaml.MarkedYAMLError as error:
            raise self._invalid("a tag or a key that cannot be read; put the value in quotes", error) from None
        except (LookupError, AttributeError):  # What PyYAML's constructors raise for `!!bool maybe` and the like.
            raise self._invalid("a value does not fit its !! tag") from None
        except ValueError:
            raise self._invalid("a value only looks like a date or a number; put it in quotes") from None

    def _text(self, data: bytes) -> str:
        encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8")
        try:
            # A mark is in the middle where files were joined; DOS leaves a Ctrl-Z.
            return data.decode(encoding).replace("\ufeff", "").rstrip("\x1a")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            message = f"{self.origin}, line {line}: this is not {encoding.upper()} text; save it as UTF-8"
            raise BadInputError(message) from None

    @contextmanager
    def _explaining(self, text: str) -> Iterator[None]:
        try:
            yield
        except yaml.composer.ComposerError as error:
            raise self._invalid("an alias has no anchor, or an anchor is given twice", error) from None
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):  # The scanner reads ahead, and may meet its own limit first.
                raise self._too_deep() from None
            line = error.problem_mark.line if error.problem_mark else 0
            rows = "\n".join(text.splitlines()[max(0, line - 2) : line + 1])
            hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, rows)), "")
            raise self._invalid(f"{error.problem}{hint}", error) from None
        except (yaml.YAMLError, ValueError) as error:
            raise self._invalid(getattr(error, "reason", "it cannot be read")) from None

    def _check_limits(self, text: str, most_documents: int | None) -> None:
        """Goes by the parser's events, before anything is built from them."""
        sizes: dict[str | None, tuple[int, int]] = {}
        open_collections: list[tuple[str | None, int, int]] = []
        nodes = characters = documents = 0
        for event in yaml.parse(text, _Loader):
            size = 1, 0
            if isinstance(event, yaml.ScalarEvent):
                size = sizes[event.anchor] = 1, len(event.value)
            elif isinstance(event, yaml.AliasEvent):
                size = sizes.get(event.anchor, size)
            elif isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, nodes, characters))
                sizes[event.anchor] = MOST_NODES, 0  # An alias to it from inside would never end.
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, nodes_before, characters_before = open_collections.pop()
                sizes[anchor] = nodes - nodes_before, characters - characters_before
            elif isinstance(event, yaml.DocumentEndEvent) and (documents := documents + 1) == most_documents:
                return
            nodes, characters = nodes + size[0], characters + size[1]
            self._refuse_beyond(len(open_collections), nodes, characters)

    def _refuse_beyond(self, depth: int, nodes: int, characters: int) -> None:
        if depth > MOST_DEPTH:
            raise self._too_deep()
        if nodes > MOST_NODES:
            raise BadInputError(f"{self.origin} has more than the limit of {MOST_NODES} values, aliases written out")
        if characters > self.most_bytes:
            raise self._too_large(", aliases written out")

    def _invalid(self, problem: str, error: yaml.MarkedYAMLError | None = None) -> BadInputError:
        where = f", line {error.problem_mark.line + 1}:" if error and error.problem_mark else " is"
        return BadInputError(f"{self.origin}{where} not valid YAML or JSON: {problem}")

    def _too_large(self, how: str = "") -> BadInputError:
        return BadInputError(f"{self.origin} is larger than the limit of {self.most_bytes >> 20} MiB{how}; split it")

    def _too_deep(self) -> BadInputError:
        return BadInputError(f"{self.origin} is nested deeper than the limit of {MOST_DEPTH} levels")


def json_for_yaml(text: str) -> str:
    """Makes JSON safe for a YAML parser, which refuses the pair of escapes that JSON has for an emoji.

    Other escapes stay, since YAML would refuse or fold some of those characters. Half a pair becomes U+FFFD.
    """

    def unescaped(match: re.Match[str]) -> str:
        return bytes.fromhex(match[1].replace("\\u", "")).decode("utf-16-be", "replace") if match[1] else match[0]

    return _SURROGATES.sub(unescaped, text)


def _with_quotes_as_in(original: str, spaced: str) -> str:
    """Puts non-breaking spaces back between quotes, where they are the user's text and not a web page's indent."""
    if "\xa0" not in original:
        return spaced
    parts: list[str] = []
    at = end = 0
    flat = original.replace("\xa0", " ")
    # With no backslash before a `u`, the scanner passes over JSON's pairs of escapes.
    for token in yaml.scan(spaced.replace("\\u", "\\n"), _Loader):
        if getattr(token, "style", None) in ('"', "'"):
            start, stop = token.start_mark.index, token.end_mark.index
            at = flat.index(spaced[start:stop], at)
            parts += spaced[end:start], original[at : at + stop - start]
            at, end = at + stop - start, stop
    return "".join([*parts, spaced[end:]])


def _json_as_documents(text: str, most: int) -> str | None:
    """Rewrites what JSON allows and YAML does not: tabs, and several objects in a row as jq writes them."""
    decoder, end = json.JSONDecoder(), 0
    parts: list[str] = []
    try:
        while len(parts) < most and (first := _NOT_BLANK.search(text, end)):
            if first[0] not in "{[":
                return None
            end = decoder.raw_decode(text, first.start())[1]
            parts.append(text[first.start() : end].replace("\t", " "))
    except (ValueError, RecursionError):
        return None
    return "\n---\n".join(parts)
