"""A plan: each step's own `find`, once, with no write of any kind."""

from collections.abc import Callable
from contextlib import suppress

from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TeardownError
from kube_teardown.gate import cloud_lookup, left_over, standstill
from kube_teardown.gate.preview import Preview
from kube_teardown.gate.step import OpeningStep, Step, Steps
from kube_teardown.gate.teardown import new_report
from kube_teardown.gate.turn import refuse_out_of_turn
from kube_teardown.kube.errors import AdmissionError, UnavailableError
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker, Report
from kube_teardown.targets.cluster import Cluster


def plan(cluster: Cluster, look: bool = True, prepare: Callable[[Steps], None] = lambda _: None) -> Report:
    """What a teardown would do. With `look` off, only the guards are run. `prepare` sees the steps before they look."""
    report = new_report(str(cluster.target))
    try:
        cluster = cloud_lookup.with_cloud(cluster)
        steps = Steps.from_table(cluster, report)
        prepare(steps)
        first = steps.of(OpeningStep)
        cluster.record.remember(first.check_all())
        if look:
            first.warn()
            if advice := cloud_lookup.advice(cluster):
                first.remark(advice)
            _look_at_all(steps, first)
    except TeardownError as error:
        error, opening = blockers.as_blocked(cluster, error), report.steps[0]
        if isinstance(error, BlockedError):
            opening.blockers = [Blocker.of(error)]
        if opening.blockers:
            opening.state = "blocked"
        return report.end_with(error)
    finally:
        cluster.close()
    report.outcome, report.not_checked = "planned", steps.not_checked()
    left_over.add_up(steps, report)
    return report


def _look_at_all(steps: Steps, first: Step) -> None:
    chosen, uses_workload = steps.cluster.options.step, steps.cluster.uses_workload
    with View() as view:
        preview = Preview(first, view)
        for step in steps:
            is_repeated = uses_workload and step.is_repeated
            if not (step.is_pending or is_repeated) or not step.can_look:
                step.report.state = "skipped"
            elif chosen in (None, step.name):
                _look(step, preview, view)
                if is_repeated and not step.report.remaining and not step.report.blockers:
                    step.report.state = "skipped"
            elif step.is_pending:
                with suppress(AdmissionError, UnavailableError):
                    preview.look_ahead(step)
        with suppress(AdmissionError, UnavailableError):  # The steps have named that.
            first.rows.add(preview.look_at_signs())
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
        unvetoed, gave_up = [f for f in found if not f.veto], step.name in standstill.steps_noted(step.record)
        report.blockers = blockers.standing(step.cluster, unvetoed, _has_turn(step), view, gave_up)
        if not step.record.needs_workload:
            report.blockers += [f.blocker(f.veto, f.remedy) for f in found if f.veto and f.outstanding]
    report.state = "blocked" if report.blockers else "pending"


def _has_turn(step: Step) -> bool:
    try:
        refuse_out_of_turn(step)
    except RefusedError:
        return False
    return step.record.is_being_deleted
