"""Names, events and messages come from the cluster. Wherever we show them, they stay text."""

import re
from collections.abc import Iterable

LONGEST_REASON = 400
"""In characters, for --reason."""
_INVISIBLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|#!~&$]")
_WORD_OR_MARKUP = re.compile(rf"[-\w.+:/@%=?&#~]+|{_MARKUP.pattern}")
_ADDRESS = re.compile(r"://|www\.|@", re.IGNORECASE)


def plain(text: str) -> str:
    """Escapes every control character but the line break, so that a terminal only prints the text."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def line(text: str) -> str:
    return plain(text).replace("\n", " ")


def markdown(text: str) -> str:
    """Escapes text for a Markdown paragraph or table cell."""
    return _WORD_OR_MARKUP.sub(_as_text, line(text))


def _as_text(match: re.Match[str]) -> str:
    """Prefect's old UI shows an entity as it is written. Its new one links any address that is not code."""
    if _ADDRESS.search(match[0]):
        return f"`{match[0]}`"
    return _MARKUP.sub(r"\\\g<0>", match[0])


def code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}text\n{plain(text)}\n{fence}"


def either(words: Iterable[str]) -> str:
    """`a, b or c`."""
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
