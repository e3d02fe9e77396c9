"""Durations as users write them: `90s`, `10m`, `1h30m`."""

import re

PATTERN = r"^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$"


def parse(text: str) -> int:
    """The duration in seconds."""
    match = re.fullmatch(PATTERN, text)
    if not text or not match:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 10m or 1h30m")
    hours, minutes, seconds = (int(part[:-1]) for part in match.groups("0s"))
    if not (total := hours * 3600 + minutes * 60 + seconds):
        raise ValueError(f"{text!r} is no time at all; the shortest duration is 1s")
    return total


def checked(text: str) -> str:
    parse(text)
    return text


def parse_or_zero(text: str) -> int:
    """An age, which may also be whole days."""
    if re.fullmatch("[0-9]{1,5}d", text):
        return int(text[:-1]) * 86400
    return 0 if re.fullmatch("0[hms]?", text) else parse(text)


def checked_or_zero(text: str) -> str:
    parse_or_zero(text)
    return text


def show(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m{rest}s" if rest else f"{minutes}m"
    return f"{rest}s"


def of_step(seconds: float) -> str:
    """A step's time, as the report shows it. Empty for a step that has not run."""
    return "" if not seconds else f"{seconds:.1f}s" if seconds < 60 else show(seconds)
