"""The `teardown` command. Commands import what they need when they run, so that --help is quick."""

import io
import sys
import threading

import click

from kube_teardown import call_threads, heap, text
from kube_teardown.cli import delete, demo, machine, plan, records, scan, service, status
from kube_teardown.cli.flags import connection
from kube_teardown.cli.leaving import leave
from kube_teardown.errors import TeardownError
from kube_teardown.tables import systems


def _help() -> str:
    width = max(len(entry.usage) for entry in systems.with_targets())
    targets = "\n".join(f"  {entry.usage:<{width}}  {entry.summary}" for entry in systems.with_targets())
    return (
        "Delete Kubernetes clusters in the right order, and leave nothing that bills.\n\n"
        f"\b\nA TARGET is one of\n{targets}\n\n"
        "\b\nExit codes: 0 done, 1 failed, 2 bad input, 3 blocked, 4 refused."
    )


@click.group(help=_help(), context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kube-teardown")
@connection
def teardown(kubeconfig: str | None, context: str | None) -> None:
    """The group of all commands."""


for command in (
    plan.plan,
    delete.delete,
    status.status,
    scan.scan,
    records.install,
    records.register,
    records.release,
    machine.delete_machine,
    service.sweep,
    service.serve,
    demo.demo,
):
    teardown.add_command(command)


def main() -> None:
    heap.collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run()
    except SystemExit as end:
        if call_threads.any_is_busy() and threading.current_thread() is threading.main_thread():
            leave(int(end.code or 0))
        raise


def _run() -> None:
    try:
        teardown()
    except TeardownError as error:
        click.echo(f"error: {text.plain(str(error))}", err=True)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
