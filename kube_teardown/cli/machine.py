"""`delete-machine`: the options. The work is in `machine_deletion`."""

import sys
from typing import Any

import click

from kube_teardown import text
from kube_teardown.cli import flags
from kube_teardown.tables import systems


@click.command("delete-machine", epilog=f"TYPE is {text.either(systems.machine_types())}.")
@click.argument("machine", metavar="TYPE/[NAMESPACE/]NAME")
@click.option("--cluster", metavar="TARGET", required=True, help="The cluster that the machine belongs to.")
@flags.together(flags.yes, flags.timeout, flags.reason, flags.ignore_not_found, flags.allow_exec)
@flags.together(flags.output, flags.verbose, flags.connection)
def delete_machine(machine: str, cluster: str, yes: bool, output: str, verbose: bool, **given: Any) -> None:
    """Drain one machine, delete it, and confirm its Node gone."""
    from kube_teardown.cli.machine_deletion import MachineDeletion
    from kube_teardown.cli.printer import Printer
    from kube_teardown.machines.options import MachineOptions

    sys.exit(MachineDeletion(machine, cluster, MachineOptions(**given), Printer(output)).run(yes, verbose))
