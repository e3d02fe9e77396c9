"""What a mistyped word may have meant. A suggestion is only ever shown, and never acted on."""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches

from kube_teardown import text

ASKING = ". Did you mean "


def near(word: str, known: Iterable[str]) -> list[str]:
    """The likeliest first. Letter case does not count."""
    by_lower = {each.lower(): each for each in sorted(known)}
    return [by_lower[each] for each in get_close_matches(word[:300].lower(), by_lower, cutoff=0.66)]


def did_you_mean(words: Iterable[str]) -> str:
    """The end of a message. Empty if there are no words."""
    quoted = [shlex.quote(word) for word in words]
    return f"{ASKING}{text.either(quoted)}?" if quoted else ""
