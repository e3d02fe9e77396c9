"""Where a teardown stands: a plan, read in the light of what the record says is done."""

from kube_teardown.gate.plan import plan
from kube_teardown.gate.teardown import new_report
from kube_teardown.report import Report
from kube_teardown.targets.cluster import Cluster


def status(cluster: Cluster) -> Report:
    """Where a teardown stands. Its exit code is 0 whatever it finds, unless it could not look."""
    report = plan(cluster)
    if report.outcome in ("blocked", "refused"):
        report.exit_code = 0
    elif report.outcome == "planned" and cluster.record.is_being_deleted:
        report.steps[0].state = "done"
        first = next((blocker for step in report.steps for blocker in step.blockers), None)
        report.outcome, report.message = ("blocked", first.sentence) if first else ("in-progress", "")
    return report


def summary(cluster: Cluster) -> Report:
    """The status for a list of all records. A cluster that nobody has asked to delete is not contacted."""
    if cluster.record.is_being_deleted:
        return status(cluster)
    return new_report(str(cluster.target)).model_copy(update={"outcome": "planned"})
