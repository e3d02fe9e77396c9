"""Durations as users write them: `90s`, `10m`, `1h30m`, `7d`. A day is 24 hours."""

import re

PATTERN = r"^([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$"


def parse(text: str) -> int:
    """The duration in seconds."""
    match = re.fullmatch(PATTERN, text)
    if not text or not match:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 10m, 1h30m or 7d")
    days, hours, minutes, seconds = (int(part[:-1]) for part in match.groups("0s"))
    if not (total := days * 86400 + hours * 3600 + minutes * 60 + seconds):
        raise ValueError(f"{text!r} is no time at all; the shortest duration is 1s")
    return total


def checked(text: str) -> str:
    parse(text)
    return text


def parse_or_zero(text: str) -> int:
    """An age, which may also be 0."""
    return 0 if re.fullmatch("0[dhms]?", text) else parse(text)


def checked_or_zero(text: str) -> str:
    parse_or_zero(text)
    return text


def show(seconds: float) -> str:
    """Its two largest units, rounded down."""
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours}h" if hours else f"{days}d"
    if hours:
        return f"{hours}h{minutes}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m{rest}s" if rest else f"{minutes}m"
    return f"{rest}s"


def of_step(seconds: float) -> str:
    """A step's time, as the report shows it. Empty for a step that has not run."""
    return "" if not seconds else f"{seconds:.1f}s" if seconds < 60 else show(seconds)
