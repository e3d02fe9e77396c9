"""`plan` and `status`: each step's own `find`, once, with no write of any kind."""

from typing import Any

from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.record import Record
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TeardownError
from kube_teardown.kube.view import View
from kube_teardown.options import Options
from kube_teardown.report import Blocker, Report
from kube_teardown.tasks.run import Steps, new_report
from kube_teardown.tasks.step import Step, refuse_out_of_turn


def plan(record: Record[Any], options: Options, look: bool = True) -> Report:
    """With `look` off, only the guards are run."""
    report = new_report(str(record.target))
    try:
        steps = Steps(Cluster(record, options), report)
    except TeardownError as error:
        return report.end_with(error)
    try:
        record.remember(steps.preflight.check(steps.all.values()))
        if look:
            steps.preflight.look_at_nodes()
            for step in steps.all.values():
                _look(step, options.step in (None, step.name))
    except TeardownError as error:
        error = blockers.as_blocked(steps.cluster, error)
        if isinstance(error, BlockedError):
            steps.preflight.report.state, steps.preflight.report.blockers = "blocked", [Blocker.of(error)]
        return report.end_with(error)
    finally:
        steps.cluster.close()
    report.outcome, report.not_checked = "planned", list(steps.verify.not_checked())
    return report


def status(record: Record[Any], options: Options) -> Report:
    """Its exit code is 0 whatever it finds, unless it could not look."""
    report = plan(record, options)
    if report.outcome in ("blocked", "refused"):
        report.exit_code = 0
    elif report.outcome == "planned" and record.obj.terminating:
        report.step("preflight").state = "done"
        first = next((blocker for step in report.steps for blocker in step.blockers), None)
        report.outcome, report.message = ("blocked", first.sentence) if first else ("in-progress", "")
    return report


def _look(step: Step, chosen: bool) -> None:
    report = step.report
    if not step.owed or not step.reachable:
        report.state = "skipped"
    elif chosen:
        try:
            with View() as view:
                found = list(step.find(view))
        except (RefusedError, BadInputError):
            raise
        except TeardownError as error:
            report.blockers = [blockers.of_error(step.cluster, error)]
        else:
            step.record.remember(step.notes(found))
            if found or step.polls:
                step.conclude(found)
            report.resources = list({str(finding): finding.resource() for finding in found}.values())
            report.remaining = sum(finding.outstanding for finding in found)
            report.blockers = blockers.standing(step.cluster, found, _has_turn(step))
        report.state = "blocked" if report.blockers else "pending"


def _has_turn(step: Step) -> bool:
    try:
        refuse_out_of_turn(step)
    except RefusedError:
        return False
    return bool(step.record.obj.terminating)


def summary(record: Record[Any], options: Options) -> Report:
    """For a list of all records: a cluster that nobody has asked to delete is not contacted."""
    if record.obj.terminating:
        return status(record, options)
    return Report(target=str(record.target), outcome="planned", steps=new_report("").steps)
