"""`install`, `register` and `release`."""

import sys
from typing import Any, BinaryIO

import click

from kube_teardown.cli import flags


@click.command()
@flags.connection
def install(**given: Any) -> None:
    """Apply the ManagedCluster CRD to the management cluster."""
    from kube_teardown.cli.signals import command_context
    from kube_teardown.targets import lookup, managed, registration

    with command_context(options := flags.options_from(given)) as ctx:
        change = registration.install(lookup.connect(options, ctx))
    click.echo(f"{managed.MANAGED_CLUSTERS.resource} {change}")


@click.command()
@click.argument("file", type=click.File("rb"))
@flags.connection
def register(file: BinaryIO, **given: Any) -> None:
    """Validate and apply the ManagedClusters in FILE, with their finalizers.

    FILE is YAML or JSON; - is standard input.
    """
    from kube_teardown.cli.signals import command_context
    from kube_teardown.targets import lookup, manifests, registration

    found = manifests.read(file, "standard input" if file.name == "<stdin>" else file.name)
    with command_context(options := flags.options_from(given)) as ctx:
        api = lookup.connect(options, ctx)
        for target, change in registration.register(api, found, lambda line: click.echo(f"warning: {line}", err=True)):
            click.echo(f"{target} {change}")


@click.command()
@click.argument("target")
@flags.together(flags.yes, flags.allow_exec, flags.output, flags.connection)
def release(target: str, yes: bool, output: str, **given: Any) -> None:
    """Let go of a cluster, and delete nothing in it.

    Takes away our finalizers, fence, pause and our own record. It prints a ManagedCluster's YAML, to register it again.
    """
    from kube_teardown.cli import releasing

    sys.exit(releasing.run(target, flags.options_from(given), yes, output == "json"))
