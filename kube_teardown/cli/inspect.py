"""Looking at one target for a command, whose errors become the report."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kube_teardown.errors import TeardownError

if TYPE_CHECKING:
    from kube_teardown.options import Options
    from kube_teardown.report import Report
    from kube_teardown.targets.cluster import Cluster


def look_at(target: str, options: "Options", look: Callable[["Cluster"], "Report"]) -> "Report":
    from kube_teardown.cli.signals import command_context
    from kube_teardown.report import Report
    from kube_teardown.targets import lookup

    try:
        with command_context(options) as ctx:
            return look(lookup.open_cluster(target, options, ctx))
    except TeardownError as error:
        return Report(target=target).end_with(error)
