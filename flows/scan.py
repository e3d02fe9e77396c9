"""Finds what dead clusters left in a cloud, and what it costs. It only reads."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from pydantic import AfterValidator

from kube_teardown import clouds, durations, form, text
from kube_teardown.clouds import scan as scanning
from kube_teardown.clouds.scan import ScanReport
from kube_teardown.errors import TeardownError
from kube_teardown.flows.runtime.parameters import Region
from kube_teardown.run_context import RunContext
from kube_teardown.spec import Duration, OneOf
from kube_teardown.tables.clouds import CLOUDS, FIRST_CLOUD

MOST_ROWS = 1000


@flow(name="scan", flow_run_name="scan {cloud}", persist_result=False)
def scan(
    cloud: Annotated[str, OneOf(lambda: list(CLOUDS))] = FIRST_CLOUD,
    regions: list[Region] = [],  # noqa: B006
    min_age: Annotated[str, AfterValidator(durations.checked_or_zero), form.DURATION_OR_ZERO] = "1h",
    timeout: Duration = "30m",
) -> State:
    """Find what dead clusters left, and what it costs. Writes nothing to the cloud.

    Args:
        cloud: Which cloud. The run uses the credentials of the worker, or of `serve`.
        regions: Such as eu-central-1. Empty means every region that the account has enabled.
        min_age: Leave out what is younger, such as 90s, 10m or 1h30m. 0 leaves out nothing.
        timeout: Give up on the regions that are not done after this long, such as 90s, 10m or 1h30m.
    """
    logger = get_run_logger()

    def say(line: str) -> None:
        logger.info("%s", text.line(line))

    ctx = RunContext(durations.parse(timeout), lambda _, line: say(line))
    try:
        report = scanning.scan(clouds.scanner(cloud, regions, ctx), min_age, say)
    except TeardownError as error:
        return Failed(message=text.line(str(error)), data=error)
    _publish(report, cloud)
    message = text.line(" ".join([report.summary, *report.errors]))
    if report.exit_code:
        return Failed(message=message, data=TeardownError(message))
    return Completed(message=message, data=report)


def _publish(report: ScanReport, cloud: str) -> None:
    """Prefect shows a table's cells as text, and its description as Markdown."""
    clusters = [
        {
            "Cluster": each.target,
            "USD a month": each.monthly_cost_usd,
            "Age": each.age,
            "Resources": len(each.resources),
            "Account": each.account,
            "Evidence": each.evidence,
            "To clean up": each.command,
        }
        for each in report.clusters
    ]
    found = [(cluster, each) for cluster in report.clusters for each in cluster.resources]
    resources = [
        {
            "Cluster": cluster.target,
            "USD a month": each.monthly_cost_usd,
            "Action": each.action,
            "Resource": str(each),
            "Why": each.reason,
        }
        for cluster, each in sorted(found, key=lambda pair: -(pair[1].monthly_cost_usd or 0))
    ]
    unchecked = f"Not checked: {'; '.join(report.not_checked)}."
    _table(f"scan-{cloud}", clusters, report.summary, *report.errors, unchecked)
    _table(f"scan-{cloud}-resources", resources, "What probably dead clusters left. A cost is an estimate.")


def _table(key: str, rows: Sequence[Mapping[str, object]], *about: str) -> None:
    cut = f"These are the {MOST_ROWS} most costly of {len(rows)}." if len(rows) > MOST_ROWS else ""
    shown = [{k: text.line(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows[:MOST_ROWS]]
    create_table_artifact(shown, key, "\n\n".join(map(text.markdown, filter(None, (*about, cut)))))
