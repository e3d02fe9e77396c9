"""The rest of a run's `preflight`: it looks at every step, tries its writes, and makes safe what is kept."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BlockedError, LostError, NoAnswerError, RefusedError, ReportedError, TransientError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.gate import standstill
from kube_teardown.gate.attempts import Attempts
from kube_teardown.gate.dry_runs import DryRuns
from kube_teardown.gate.preview import Preview, refuse
from kube_teardown.gate.step import Step
from kube_teardown.gate.wait_loop import counted
from kube_teardown.kube.errors import AdmissionError, ApiError, ExpiredError, UnavailableError
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker

R = TypeVar("R")
RETRY_SECONDS = 2


class Rehearsal:
    def __init__(self, preflight: Step):
        self._preflight, self._cluster, self._steps = preflight, preflight.cluster, list(preflight.steps)
        self._safeguards: list[Finding] = []
        self.unchecked: set[str] = set()

    def read_signs(self) -> None:
        if self._cluster.uses_workload and not self._cluster.record.is_deleting_nodes:
            self._patiently(self._preflight.keeper.look)

    def run(self) -> None:
        """Writes nothing but dry runs."""
        if self._cluster.record.needs_workload:
            self._patiently(self._rehearse)
        elif self._preflight.steps.binding.is_bound:
            self._patiently(self._compare)

    def _compare(self) -> None:
        """It is too late to refuse for a veto, but not for a stale plan."""
        with View() as view:
            _previewed(self._preflight, self._steps, view).refuse_for_vetoes()

    def make_safe(self) -> None:
        make_safe(self._preflight, self._safeguards)

    def _rehearse(self) -> None:
        """Looks at all steps, even with `--step`: that one's deletes may take along what another keeps."""
        chosen = self._cluster.options.step
        with View() as view:
            preview = _previewed(self._preflight, self._steps, view)
            preview.look_at_signs()
            preview.refuse_for_vetoes()
            tried = {
                name: [finding for finding in found if chosen in (None, name) or finding.stage == MAKE_SAFE]
                for name, found in preview.found.items()
            }
            trials = DryRuns(self._preflight, tried, view)
            trials.run()
        self._safeguards, self.unchecked = preview.safeguards, trials.unchecked

    def _patiently(self, attempt: Callable[[], R]) -> R:
        """Waits for an API or a webhook that does not answer, as the step that needs it would."""
        said, began = "", self._cluster.ctx.now()
        while True:
            try:
                result = attempt()
            except RefusedError:
                self._forget_blockers(but=self._preflight)
                raise
            except (AdmissionError, ExpiredError, UnavailableError, BlockedError) as error:
                if isinstance(error, LostError):
                    raise
                blocker, step = blockers.of_error(self._cluster, error), self._step_behind(error)
                self._forget_blockers()
                step.report.state, step.report.blockers = "blocked", [blocker]
                if blocker.sentence != said:
                    self._preflight.say(f"waiting, with nothing deleted yet, for {blocker.sentence}")
                said = blocker.sentence
                # A sweep's run holds no Lease yet, so each sweep would add another that waits.
                if self._cluster.ctx.is_late or standstill.has_waited_enough(self._cluster.ctx, began):
                    raise ReportedError(f"{step.name} is blocked by {blocker.sentence}") from None
                self._cluster.ctx.sleep(min(RETRY_SECONDS, self._cluster.ctx.seconds_left))
            else:
                self._forget_blockers()
                return result

    def _step_behind(self, error: Exception) -> Step:
        path = error.path if isinstance(error, ApiError) else ""
        steps = self._steps
        return next((s for s in steps if any(f"/apis/{k.group}/" in f"{path}/" for k in s.kinds)), self._preflight)

    def _forget_blockers(self, but: Step | None = None) -> None:
        for step in (step for step in self._steps if step is not but):
            step.report.state, step.report.blockers = "pending", []


def look_ahead(step: Step, steps: Iterable[Step]) -> None:
    """Looks for new vetoes and safeguards in these steps. Call it before something that cannot be undone."""
    with step.record.supposing(), View() as view:
        preview = _previewed(step, steps, view)
        preview.refuse_for_vetoes()
    make_safe(step, preview.safeguards)


def _previewed(asking: Step, steps: Iterable[Step], view: View) -> Preview:
    preview = Preview(asking, view)
    for step in steps:
        if (step.is_pending or step.is_repeated) and step.can_look:
            preview.look_ahead(step)
    return preview


def make_safe(step: Step, safeguards: list[Finding]) -> None:
    """Returns once all are in place. Refuses if a write is denied."""
    ctx = step.ctx
    for verb in dict.fromkeys(finding.verb for finding in safeguards):
        step.say(f"{verb}: {counted([finding for finding in safeguards if finding.verb == verb])}")
    attempts = Attempts(ctx, obeys_deadline=False)
    while safeguards:
        attempts.run(safeguards)
        failed = [(finding, error) for finding in safeguards if (error := attempts.error(finding))]
        passing = TransientError | NoAnswerError
        if denied := [_not_safe(finding, error) for finding, error in failed if not isinstance(error, passing)]:
            refuse(step, denied)
        if safeguards := [finding for finding, _ in failed]:
            step.report.blockers = [_not_safe(*each) for each in failed]
            if ctx.is_late:
                raise ReportedError(f"{step.name} is blocked by {step.report.blockers[0].sentence}")
            step.remark(f"waiting for {step.report.blockers[0].sentence}")
            ctx.sleep(RETRY_SECONDS)


def _not_safe(finding: Finding, error: Exception) -> Blocker:
    return finding.blocker(f"to spare what is kept we must {finding.verb}, and could not: {error}")
