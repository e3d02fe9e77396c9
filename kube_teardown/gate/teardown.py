"""One run on one cluster, and the gate that each of its steps passes."""

from collections.abc import Callable

from kube_teardown.errors import LostError, NoAnswerError, NoSuchTargetError
from kube_teardown.gate import asker, cloud_lookup, last_look, left_over
from kube_teardown.gate.run import Run
from kube_teardown.gate.step import Step, Steps
from kube_teardown.gate.turn import check_record, refuse_out_of_turn
from kube_teardown.gate.wait_loop import WaitLoop
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.options import Options
from kube_teardown.report import Report, State, StepReport
from kube_teardown.run_context import RunContext
from kube_teardown.tables import order
from kube_teardown.targets import lookup
from kube_teardown.targets.cluster import Cluster


def pass_gate(step: Step) -> State:
    """Takes the step's finalizer off only when its turn has come and all that it finds is gone."""
    record = step.record
    record.refresh()
    if not step.is_pending:
        return "skipped"
    check_record(step)
    if not record.gone:
        refuse_out_of_turn(step)
    if step.can_look:
        step.prepare()
        if step.has_findings:
            WaitLoop(step).run()
        step.wrap_up()
    else:
        step.remark(f"not looked at, {step.cluster.why_no_workload}")
        step.steps.account.passed_unseen(step.name)
    if record.is_pending(step.name):
        step.steps.account.write()
        record.finish(step.name)
    return "done" if step.can_look and step.name not in record.overtaken_steps() else "skipped"


class Teardown(Run):
    def __init__(
        self,
        target: str,
        options: Options,
        ctx: RunContext | None = None,
        admit: Callable[[Cluster], None] = lambda _: None,
    ):
        """`admit` holds the guards of whoever started the run. It sees the cluster before any step does."""
        super().__init__(new_report(target), options, ctx)
        self._admit = admit
        self._has_looked_last = self._is_looking = False

    @property
    def is_busy(self) -> bool:
        return self._is_looking or super().is_busy

    def includes(self, name: str) -> bool:
        return self.options.step in (None, name) or not order.before(name)

    def earlier(self, name: str) -> list[str]:
        return order.before(name)

    def _pass(self, name: str) -> State:
        if not self.steps:
            cluster = lookup.open_cluster(self.target, self.options, self.ctx)
            asker.sign(self.report, cluster)
            self._admit(cluster := cloud_lookup.with_cloud(cluster))
            self.steps = Steps.from_table(cluster, self.report)
            self.steps.account.open()
            self.steps.keeper.follow()
        return pass_gate(self.steps.by_name[name])

    def _conclude(self) -> Report:
        report, steps = self.report, self.steps
        if steps:
            self._look_last(steps)
            report.not_checked = steps.not_checked()
            left = left_over.add_up(steps, report)
            steps.account.add_up()
        if isinstance(error := self.failure(), NoSuchTargetError) and self.options.ignore_not_found:
            return nothing_to_do(self.target, error)
        if error:
            return report.end_with(error)
        assert steps
        record = steps.cluster.record
        is_over = report.steps[-1].state == "done" or not record.finalizers
        report.outcome = "deleted" if is_over else "in-progress"
        if not is_over:
            rest = ", ".join(filter(record.is_pending, order.with_finalizer()))
            report.message = f"only the step {self.options.step} was run" + (rest and f"; still to do: {rest}")
        if is_over and self.options.strict:
            left_over.be_strict(report, left)
        return report

    def _look_last(self, steps: Steps) -> None:
        """Takes the last look once. A run that was stopped or has lost a server skips it, and ends at once."""
        lost = UnreachableError | LostError | NoAnswerError
        is_cut_off = self.ctx.is_stopped or any(isinstance(error, lost) for error in self.errors.values())
        if not (self._has_looked_last or self.began or is_cut_off):
            self._has_looked_last = True
            self._is_looking = True
            try:
                last_look.take(steps)
                if self.report.steps[-1].state == "done":
                    steps.account.look_at_the_kubeconfig()
            finally:
                self.last_active, self._is_looking = self.ctx.now(), False


def new_report(target: str) -> Report:
    return Report(target=target, steps=[StepReport(name=name) for name in order.names()])


def nothing_to_do(target: str, error: NoSuchTargetError) -> Report:
    unchecked = ["anything: there is no record"]
    return Report(target=target, outcome="deleted", message=str(error), cause=error.cause, not_checked=unchecked)
