"""The targets that exist, for suggestions and completion. It only reads, soon gives up, and never fails."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from kube_teardown.errors import BadInputError, TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext, Waits
from kube_teardown.tables import systems
from kube_teardown.targets import spelling
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import connect

SECONDS = 2
_NO_GRACE = Waits(late_call=0, late_calls=0)


def targets(options: Options, typed: str = "", only_its_type: bool = False) -> Iterator[Target]:
    """`typed` is what the user wrote. Only the type that it names may ask a cloud or run a program."""
    ctx, (named, slash, rest) = RunContext(SECONDS, waits=_NO_GRACE), typed.partition("/")

    @cache
    def management() -> Api:
        return connect(options, ctx)

    for entry in sorted(systems.with_targets(), key=lambda entry: entry.name != "context"):  # That one needs no server.
        its_rest = rest if slash and entry.name == named else None
        if its_rest is not None or not only_its_type:
            with suppress(TeardownError):
                found = entry.part("Targets")().names(options, ctx, management, its_rest)
                yield from (Target(entry.name, name, place) for place, name in found)


def suggest(error: BadInputError, typed: str, options: Options) -> None:
    """Ends the error's message with the existing targets that are nearest to what was typed."""
    existing = list(targets(options, typed))
    if typed not in map(str, existing) and (found := nearest(typed, existing)):
        error.args = (str(error).partition(spelling.ASKING)[0] + spelling.did_you_mean(found),)


def nearest(typed: str, existing: list[Target]) -> list[str]:
    """The same name under another type or namespace, or else similar names, if possible of the type that was typed."""
    named, _, rest = typed.partition("/")
    words = {typed.lower(), rest.lower(), typed.rpartition("/")[2].lower()}
    meant = spelling.near(named, {each.type for each in existing})[:1] if rest else []
    existing = sorted(existing, key=lambda each: (each.type not in meant, str(each)))
    if same := [each for each in existing if each.name.lower() in words]:
        return [str(each) for each in same if (each.type in meant) == (same[0].type in meant)][:3]
    for group in ([each for each in existing if each.type in meant], existing):
        for word in (typed.rpartition("/")[2], rest):  # A context's name may hold slashes.
            if names := spelling.near(word, {each.name for each in group}):
                return [str(each) for name in names for each in group if each.name == name][:3]
    return []
