"""`demo`: a sandbox with a populated cluster, and its teardown."""

import importlib.util

import click

from kube_teardown.errors import BadInputError
from kube_teardown.tables.clouds import CLOUDS, FIRST_CLOUD


@click.command()
@click.option("--keep", is_flag=True, help="Leave the populated sandbox up until Ctrl-C, to try commands on.")
@click.option(
    "--cloud",
    type=click.Choice(list(CLOUDS)),
    default=FIRST_CLOUD,
    show_default=True,
    help="The cloud to stand in for.",
)
def demo(keep: bool, cloud: str) -> None:
    """Tear down a cluster in a sandbox on this machine.

    It runs real Kubernetes control planes on loopback, and needs no Docker, kubeconfig or cloud account.
    """
    if not all(map(importlib.util.find_spec, ("rattler", "moto"))):
        raise BadInputError("the demo needs the extra kube-teardown[sandbox]; `make demo` installs it")

    from kube_teardown.sandbox import demo

    demo.keep_up(cloud) if keep else demo.run(cloud)
