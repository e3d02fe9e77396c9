"""`sweep` and `serve`."""

import signal
import sys
import time
from contextlib import suppress
from typing import Any

import click

from kube_teardown import durations, text
from kube_teardown.cli import flags
from kube_teardown.cli.delete import concurrency
from kube_teardown.errors import BadInputError
from kube_teardown.tables.clouds import FIRST_CLOUD

max_clusters = click.option(
    "--max-clusters",
    type=click.IntRange(1),
    metavar="N",
    default=10,
    show_default=True,
    help="Start none when more than this are due.",
)


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what it would take and leave, and why. Writes nothing.")
@flags.together(flags.yes, flags.timeout, max_clusters, concurrency)
@flags.together(flags.allow_exec, flags.output, flags.verbose, flags.connection)
def sweep(yes: bool, max_clusters: int, concurrency: int, output: str, verbose: bool, **given: Any) -> None:
    """Finish the records that are being deleted, and start those past their ttl and any `extend`.

    A record that is not a ManagedCluster is touched only if it has the label kube-teardown.dev/auto=true.
    """
    if given.pop("dry_run"):
        from kube_teardown.cli.sweep_preview import preview

        sys.exit(preview(flags.options_from(given), max_clusters, output))

    from kube_teardown.cli.deletion import Deletion
    from kube_teardown.cli.printer import Printer

    sys.exit(Deletion(flags.options_from(given), Printer(output), yes, concurrency, verbose).of_due(max_clusters))


@click.command()
@flags.duration("--interval", "5m", "The time between sweeps.")
@flags.together(flags.timeout, max_clusters, concurrency)
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="For the server that it starts. Default: 4200."
)
@click.option("--watch-only", is_flag=True, help="Only emit the events; workers run the deployments.")
@click.option("--scan-region", metavar="REGION", multiple=True, help="Schedule `scan` for it. `all` is every region.")
@flags.duration("--scan-interval", "24h", "The time between scans.")
@flags.together(flags.allow_exec, flags.connection)
def serve(interval: str, max_clusters: int, concurrency: int, port: int | None, watch_only: bool, **given: Any) -> None:
    """Run the deployments: the schedule, the triggers and manual runs.

    `kubectl delete` of a record then starts its teardown. Unless PREFECT_API_URL names a server, this starts one
    on loopback, with the UI.
    """
    if watch_only:
        unused = ("interval", "timeout", "concurrency", "port", "allow_exec", "scan_region", "scan_interval")
        _refuse_unused("with --watch-only, which runs nothing", *unused)
    scans = _scans(given.pop("scan_interval"), given.pop("scan_region"))

    from kube_teardown.kube import kubeconfig
    from kube_teardown.run_context import RunContext
    from kube_teardown.targets import due, lookup
    from kube_teardown.targets.cluster import identity

    # A later `kubectl config use-context` must not turn the service on another cluster.
    options = flags.options_from(
        given | {"context": given["context"] or kubeconfig.current_context(given["kubeconfig"])}
    )
    api = lookup.connect(options, RunContext(output=lambda _, line: _say(line)))
    _say(f"records at {api.transport.host}: {len(due.candidates(api))}")

    from kube_teardown.flows.runtime import settings

    settings.load()

    from kube_teardown.flows.deployments import deployments
    from kube_teardown.flows.hosting import service
    from kube_teardown.flows.hosting.watcher import Watcher
    from kube_teardown.flows.runtime import environment

    if watch_only and not service.is_configured():
        raise BadInputError("--watch-only needs PREFECT_API_URL, the server of the workers")
    environment.export(options)
    watcher = Watcher(api, max_clusters, _say)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), service.server(port, _say):
        if watch_only:
            _say("watching the records")
            watcher.run()
        else:
            served = deployments(durations.parse(interval), max_clusters, options.timeout, *scans)
            service.serve(served, identity(api).uid, watcher, concurrency, _say)


def _scans(interval: str, regions: tuple[str, ...]) -> tuple[int, list[str]]:
    """The interval and the regions of the scans. A mistake in them shows now, and not in the first night."""
    if not regions:
        _refuse_unused("without --scan-region", "scan_interval")
        return 0, []

    from kube_teardown import clouds
    from kube_teardown.run_context import RunContext

    named = [region for region in regions if region != "all"]
    clouds.scanner(FIRST_CLOUD, named, RunContext())
    return durations.parse(interval), [] if "all" in regions else named


def _refuse_unused(when: str, *names: str) -> None:
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} has no use {when}")


def _say(line: str) -> None:
    click.echo(f"{time.strftime('%H:%M:%S')} {text.line(line)}")
