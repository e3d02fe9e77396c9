"""`completion`, and the answers for a shell or kubectl. Click finds what is being completed; this adds the values."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    ShellComplete,
    add_completion_class,
    get_completion_class,
    split_arg_string,
)

from kube_teardown.tables import order, systems

PROGRAM, VARIABLE = "teardown", "_TEARDOWN_COMPLETE"
LAST_RESORT_SECONDS = 10
"""The look-up gives up by itself much sooner."""
_PLAIN = re.compile(r"[\w@%+=:./-]+", re.ASCII)
"""Bash puts a completion on the command line as it is, so a name that needs quotes is not offered."""
_NO_SPACE, _NO_FILES = 2, 4
"""What kubectl takes as the answer's last line."""

Values = Callable[[click.Context, str], Iterable[str]]


@click.command()
@click.argument("shell", metavar="SHELL", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the completion script for bash, zsh or fish.

    \b
    bash, zsh:  eval "$(teardown completion SHELL)"
    fish:       teardown completion fish | source

    `kubectl teardown` needs only kubectl's own completion.
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(click.get_current_context().find_root().command, {}, PROGRAM, VARIABLE).source())


class _Completed(click.types.StringParamType):
    """Any text, with values to offer. None stands for the names of files."""

    def __init__(self, values: Values | None):
        self._values = values

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if not self._values:
            return [CompletionItem(incomplete, type="file")]
        values = dict.fromkeys(self._values(ctx, incomplete))
        return [CompletionItem(each) for each in values if each.startswith(incomplete) and _PLAIN.fullmatch(each)]


def _existing(ctx: click.Context, typed: str) -> list[str]:
    """Asks in a session of its own, where an exec plugin has no terminal to prompt on."""
    given = ctx.find_root().params | {name: value for name, value in ctx.params.items() if value}
    connection = (given.get(name) or "" for name in ("kubeconfig", "context"))
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return subprocess.run(
            [sys.executable, "-P", "-m", "kube_teardown.cli.list_targets", typed, *connection],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            timeout=LAST_RESORT_SECONDS,
            errors="replace",
            check=False,
        ).stdout.splitlines()
    return []


def _targets(ctx: click.Context, typed: str) -> list[str]:
    """A type stands for its targets until it is the only one that fits, so that the first Tab asks no server."""
    types = [f"{entry.name}/" for entry in systems.with_targets()]
    fitting = [each for each in types if each.startswith(typed) or typed.startswith(each)]
    if len(fitting) != 1:
        return fitting
    return _existing(ctx, max(typed, fitting[0], key=len)) or ([] if "/" in typed else fitting)


_BY_NAME: dict[str | None, Values] = {
    **dict.fromkeys(("target", "targets", "cluster"), _targets),
    "step": lambda *_: order.names(),
    "machine": lambda *_: (f"{name}/" for name in systems.machine_types()),
    "context": lambda ctx, _: (each.removeprefix("context/") for each in _existing(ctx, "context/")),
}


def teach(command: click.Command) -> None:
    """Goes by the parameters' names, so that a new command needs nothing."""
    for parameter in command.params:
        if parameter.type is click.STRING and (parameter.name in _BY_NAME or parameter.metavar == "FILE"):
            parameter.type = _Completed(_BY_NAME.get(parameter.name))


@add_completion_class
class _Bash(BashComplete):
    """Bash also breaks words at `:` and `=`. Those are in `--context=NAME`, and in the ARN of an EKS context."""

    source_template = BashComplete.source_template.replace(
        "COMPREPLY+=($value)", "COMPREPLY+=($value)\n            [[ $value == */ ]] && compopt -o nospace 2>/dev/null"
    )
    _typed = 0
    """How much of each value stands before the last break, and stays on the line."""

    def get_completion_args(self) -> tuple[list[str], str]:
        pieces = [*split_arg_string(os.environ["COMP_WORDS"]), ""][: int(os.environ["COMP_CWORD"]) + 1]
        words = pieces[:1]
        for before, piece in pairwise(pieces):
            if {before, piece} & {":", "::", "="}:
                words[-1] += piece
            else:
                words.append(piece)
        if words[-1] != pieces[-1]:
            self._typed = re.sub(r"^-[^=]*=", "", words[-1]).rfind(":") + 1
        return words[1:-1], words[-1]

    def format_completion(self, item: CompletionItem) -> str:
        return f"{item.type},{item.value[self._typed :]}"


def for_kubectl(command: click.Command, words: list[str]) -> str:
    """The last of `words` is the one to complete."""
    *before, typed = words or [""]
    items = ShellComplete(command, {}, PROGRAM, VARIABLE).get_completions(before, typed)
    if any(item.type != "plain" for item in items):
        return ":0"
    lines = (f"{item.value}\t{item.help}" if item.help else item.value for item in items)
    is_unfinished = any(item.value.endswith("/") for item in items)
    return "\n".join([*lines, f":{_NO_FILES | (_NO_SPACE if is_unfinished else 0)}"])
