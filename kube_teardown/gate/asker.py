"""Who asked for a run. Only what is known is said: `kubectl delete`, an event and a deployment's run name nobody."""

from kube_teardown.kube import access
from kube_teardown.report import TTL, Report
from kube_teardown.targets.cluster import Cluster


def sign(report: Report, cluster: Cluster) -> None:
    """Says in the report whose credentials the run has, and who asked. A look-up that fails leaves them empty."""
    record = cluster.stored
    name(report, access.username(record.api) if record else cluster.cloud_identity)
    if report.via == "sweep" and not cluster.record.is_being_deleted:
        report.actor = TTL


def name(report: Report, identity: str) -> None:
    """Only a command or a Python call runs with the credentials of whoever asked."""
    report.ran_as = identity
    if report.via == "direct":
        report.actor = identity
