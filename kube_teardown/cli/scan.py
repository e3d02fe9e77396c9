"""`scan`. It neither writes, nor imports Prefect."""

import sys

import click

from kube_teardown import durations, text
from kube_teardown.cli import flags
from kube_teardown.tables.clouds import CLOUDS, FIRST_CLOUD


@click.command(context_settings={"allow_extra_args": True}, epilog=f"Only {FIRST_CLOUD} can be scanned.")
@click.argument("cloud", type=click.Choice(list(CLOUDS)))
@click.option("--region", "regions", metavar="REGION...", multiple=True, help="One or more regions to scan.")
@click.option("--all-regions", is_flag=True, help="Scan every region that the account has enabled.")
@click.option(
    "--min-age",
    type=durations.checked_or_zero,
    metavar="DURATION",
    default="1h",
    show_default=True,
    help="Leave out what is younger. 0 leaves out nothing.",
)
@flags.duration("--timeout", "30m", "Give up on the regions that are not done after this long.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    help="json: one line a cluster. csv: one row a resource.",
)
def scan(cloud: str, regions: tuple[str, ...], all_regions: bool, min_age: str, timeout: str, output: str) -> None:
    """Find what dead clusters left, and what it costs. Writes nothing.

    It uses the cloud's usual credentials, and needs no cluster.
    """
    if bool(regions) == all_regions:
        raise click.UsageError("give either --region or --all-regions")
    if (more := click.get_current_context().args) and all_regions:
        raise click.UsageError(f"unexpected argument {more[0]!r}")

    from kube_teardown import clouds
    from kube_teardown.cli import scan_printer
    from kube_teardown.cli.signals import say_aside, stopping_on_signals
    from kube_teardown.clouds import scan as scanning
    from kube_teardown.run_context import RunContext

    ctx = RunContext(durations.parse(timeout), say_aside)
    with stopping_on_signals(lambda _: ctx.stop("interrupted")):
        scanner = clouds.scanner(cloud, [*regions, *more], ctx)
        report = scanning.scan(scanner, min_age, lambda line: say_aside("", line))
    scan_printer.show(report, output)
    for line in report.errors:
        click.echo(f"error: {text.line(line)}", err=True)
    sys.exit(report.exit_code)
