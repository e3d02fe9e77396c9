"""The `teardown` command. Commands import what they need when they run, so that --help is quick."""

import sys

import click

from kube_teardown import heap, text
from kube_teardown.cli import delete, demo, inspect, machine, records, service
from kube_teardown.cli.flags import connection
from kube_teardown.errors import TeardownError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kube-teardown")
@connection
def teardown(kubeconfig: str | None, context: str | None) -> None:
    """Delete Kubernetes clusters in the right order, and leave nothing that bills.

    \b
    A TARGET is one of
      kubermatic/NAME             a Kubermatic Cluster
      managed/NAME                a ManagedCluster; see `register`
      cluster-api/NAMESPACE/NAME  a Cluster API Cluster
      kind/NAME                   a kind cluster
      context/NAME                a context of the kubeconfig; its control plane is left alone

    \b
    Exit codes: 0 done, 1 failed, 2 bad input, 3 blocked, 4 refused.
    """


for command in (
    inspect.plan,
    delete.delete,
    inspect.status,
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
    try:
        teardown()
    except TeardownError as error:
        click.echo(f"error: {text.plain(str(error))}", err=True)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
