"""`plan` and `status`: each step's own `find`, once, with no write of any kind."""

from contextlib import suppress
from typing import Any

from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.record import Record
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TeardownError
from kube_teardown.kube.errors import AdmissionError, UnavailableError
from kube_teardown.kube.view import View
from kube_teardown.options import Options
from kube_teardown.report import Blocker, Report
from kube_teardown.tasks import second_look
from kube_teardown.tasks.preview import Preview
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
            _look_at_all(steps)
    except TeardownError as error:
        error = blockers.as_blocked(steps.cluster, error)
        if isinstance(error, BlockedError):
            steps.preflight.report.state, steps.preflight.report.blockers = "blocked", [Blocker.of(error)]
        elif steps.preflight.report.blockers:
            steps.preflight.report.state = "blocked"
        return report.end_with(error)
    finally:
        steps.cluster.close()
    report.outcome, report.not_checked = "planned", steps.not_checked()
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


def _look_at_all(steps: Steps) -> None:
    chosen, uses_workload = steps.cluster.options.step, steps.cluster.uses_workload
    with View() as view:
        preview = Preview(steps.preflight, view)
        for step in steps.all.values():
            is_repeated = uses_workload and second_look.is_repeated(step)
            if not (step.owed or is_repeated) or not step.reachable:
                step.report.state = "skipped"
            elif chosen in (None, step.name):
                _look(step, preview, view)
                if is_repeated and not step.report.remaining and not step.report.blockers:
                    step.report.state = "skipped"
            elif step.owed:
                with suppress(AdmissionError, UnavailableError):
                    preview.look_ahead(step)
        with suppress(AdmissionError, UnavailableError):  # The steps have named that.
            steps.preflight.rows.add(preview.look_at_signs())
        preview.refuse_for_vetoes()


def _look(step: Step, preview: Preview, view: View) -> None:
    report = step.report
    try:
        found = preview.look(step)
    except (RefusedError, BadInputError):
        raise
    except TeardownError as error:
        report.blockers = [blockers.of_error(step.cluster, error)]
    else:
        if found or step.polls:
            step.conclude(found)
        step.rows.add(found)
        report.blockers = blockers.standing(step.cluster, [f for f in found if not f.veto], _has_turn(step), view)
        if not step.record.needs_workload:
            report.blockers += [f.blocker(f.veto, f.remedy) for f in found if f.veto and f.outstanding]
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
