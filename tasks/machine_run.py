"""One run on one machine. It only reads the cluster's record, and begins no teardown."""

from collections.abc import Callable

from kube_teardown.clusters import lookup, siblings
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import NoSuchTargetError, TeardownError
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.machines.options import MachineName, MachineOptions
from kube_teardown.report import Report, State, StepReport
from kube_teardown.tasks.chosen_machine import ChosenMachine
from kube_teardown.tasks.clearing import Clearing
from kube_teardown.tasks.machine_steps import STEPS, MachineStep
from kube_teardown.tasks.preflight import Preflight
from kube_teardown.tasks.run import Teardown


class MachineRun(Teardown):
    def __init__(self, machine: str, cluster: str, options: MachineOptions):
        super().__init__(machine, options.for_cluster())
        names = ("preflight", *(step.name for step in STEPS))
        self.report = Report(target=machine, steps=[StepReport(name=name) for name in names])
        self.admit_machine: Callable[[Object], None] = lambda _: None
        self.chosen: ChosenMachine | None = None
        self._cluster, self._uid = cluster, options.uid
        self._steps: dict[str, MachineStep] = {}

    def _pass(self, name: str, say: Callable[[str], None]) -> State:
        try:
            if name == "preflight":
                self._preflight(say)
            else:
                self._steps[name].listener = say
                Clearing(self._steps[name], self.until).run()
        except TeardownError as error:
            raise (blockers.as_blocked(self.chosen.cluster, error) if self.chosen else error) from None
        return "done"

    def _preflight(self, say: Callable[[str], None]) -> None:
        if not self.chosen:
            name = MachineName.parse(self.target)
            cluster = Cluster(lookup.open_record(self._cluster, self.options, self.brake), self.options)
            self._closing.callback(cluster.close)
            self.chosen = ChosenMachine(cluster, name, self._uid)
            self._steps = {step.name: step(self.chosen, self.report.step(step.name)) for step in STEPS}
        chosen = self.chosen
        preflight = Preflight(chosen.cluster, self.report.step("preflight"))
        preflight.listener = say
        chosen.cluster.record.guard()
        preflight.guard()
        siblings.guard(chosen.cluster)
        preflight.check_permissions(self._steps.values())
        with View() as view:
            machine = chosen.admit(view)
            chosen.system.refuse_anothers(view)
            self.admit_machine(machine.obj)
            if owner := chosen.system.owner(view, machine):
                preflight.remark(f"{owner} will replace this machine; to have fewer, scale that down instead")
        if not machine.node:
            preflight.remark("the machine has no Node, so there is nothing to drain")

    def preview(self, look: bool) -> Report:
        """The guards and, with `look`, each step's `find`. Writes nothing."""
        self.perform("preflight", lambda _: None)
        if self.errors:
            return self.conclude()
        with View() as view:
            for step in self._steps.values() if look else ():
                step.report.resources = [finding.resource() for finding in step.find(view)]
        self.report.outcome = "planned"
        return self.report

    def conclude(self) -> Report:
        report, error = self.report, next(iter(self.errors.values()), None)
        # A cluster that is not found may be a slip of the pen, and its machine still there.
        if isinstance(error, NoSuchTargetError) and self.chosen and self.options.ignore_not_found:
            unseen = ["its Node: only the machine says which that was"]
            return Report(target=self.target, outcome="deleted", message=str(error), not_checked=unseen)
        if error:
            return report.end_with(error)
        if unfinished := [step.name for step in report.steps if step.state == "pending"]:
            return report.end_with(TeardownError(f"the step {unfinished[0]} did not run"))
        report.outcome, report.not_checked = "deleted", ["the machine's instance: its provider was not asked"]
        return report
