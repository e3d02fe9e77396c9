"""Names, events and messages come from the cluster. Wherever we show them, they stay text."""

import re

_INVISIBLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """With no control character but the line break, so that a terminal only prints it."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def line(text: str) -> str:
    return plain(text).replace("\n", " ")


def markdown(text: str) -> str:
    """For a paragraph or a table's cell."""
    return re.sub(r"[\\`*_\[\]<>|#!~&$:@]", lambda match: f"&#{ord(match[0])};", line(text))


def code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}text\n{plain(text)}\n{fence}"
