"""The `teardown` command. Commands import what they need when they run, so that --help is quick."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from kube_teardown import call_threads, heap, text
from kube_teardown.cli import (
    completion,
    delete,
    demo,
    extend,
    history,
    machine,
    plan,
    records,
    scan,
    service,
    status,
    streams,
)
from kube_teardown.cli.flags import connection
from kube_teardown.cli.leaving import leave
from kube_teardown.errors import TeardownError
from kube_teardown.tables import systems

ACTING = {"delete", "delete-machine", "sweep", "serve", "demo", "install", "register", "extend", "release"}
"""The commands that change something. For the others, the output is the result."""


def _help() -> str:
    width = max(len(entry.usage) for entry in systems.with_targets())
    targets = "\n".join(f"  {entry.usage:<{width}}  {entry.summary}" for entry in systems.with_targets())
    return (
        "Delete Kubernetes clusters in the right order, and leave nothing that bills.\n\n"
        f"\b\nA TARGET is one of\n{targets}\n\n"
        "\b\nExit codes: 0 done, 1 failed, 2 bad input, 3 blocked, 4 refused, 5 left over (--strict)."
    )


@click.group(help=_help(), context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kube-teardown")
@connection
def teardown(kubeconfig: str | None, context: str | None) -> None:
    """The group of all commands."""


def _act(callback: Callable[..., None], /, **given: Any) -> None:
    if not given.get("dry_run"):
        streams.only_comment()
    callback(**given)


for command in (
    plan.plan,
    delete.delete,
    status.status,
    history.history,
    scan.scan,
    records.install,
    records.register,
    extend.extend,
    records.release,
    machine.delete_machine,
    service.sweep,
    service.serve,
    demo.demo,
    completion.completion,
):
    if command.name in ACTING and command.callback:
        command.callback = partial(_act, command.callback)
    completion.teach(command)
    teardown.add_command(command)
completion.teach(teardown)


def main() -> None:
    heap.collect_rarely()
    heap.share_among_threads()
    streams.protect()
    code = streams.exit_code(_run())
    if call_threads.any_is_busy() and threading.current_thread() is threading.main_thread():
        leave(code)
    sys.exit(code)


def complete_for_kubectl() -> None:
    """The program `kubectl_complete-teardown`, which kubectl's own completion asks."""
    streams.protect()
    click.echo(completion.for_kubectl(teardown, sys.argv[1:]))


def _run() -> int:
    try:
        teardown()
    except TeardownError as error:
        click.echo(f"error: {text.plain(str(error))}", err=True)
        return error.exit_code
    except SystemExit as end:
        return int(end.code or 0)
    return 0


if __name__ == "__main__":
    main()
