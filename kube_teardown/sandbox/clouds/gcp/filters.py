"""The `filter` of a list: comparisons that must all hold. `eq` and `ne` take a regular expression."""

import re
from collections.abc import Callable

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.objects import Object, dig

_COMPARISON = re.compile(r"([\w.-]+)(?: +(eq|ne) +| *(!=|=|:) *)(.+)")


def compile_filter(text: str) -> Callable[[Object], bool]:
    text = text.strip()
    if not text:
        return lambda found: True
    terms = re.split(r"\) *(?:AND *)?\(", text[1:-1]) if text.startswith("(") else [text]
    matches = [match for term in terms if (match := _COMPARISON.fullmatch(term.strip()))]
    if len(matches) < len(terms) or " OR " in text or len({bool(match[2]) for match in matches}) > 1:
        raise errors.invalid("filter", text, "Invalid list filter expression.")
    try:
        tests = [_test(match[1], match[2] or match[3], match[4].strip("\"'")) for match in matches]
    except re.error:
        raise errors.invalid("filter", text, "Invalid regular expression.") from None
    return lambda found: all(test(found) for test in tests)


def _test(field: str, operator: str, literal: str) -> Callable[[Object], bool]:
    if (operator, literal) == (":", "*"):
        return lambda found: dig(found, *field.split(".")) is not None
    pattern = re.compile(literal if operator in ("eq", "ne") else re.escape(literal))

    def test(found: Object) -> bool:
        value = dig(found, *field.split("."))
        text = str(value).lower() if isinstance(value, bool) else str("" if value is None else value)
        return bool(pattern.fullmatch(text)) != (operator in ("ne", "!="))

    return test
