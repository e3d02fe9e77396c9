"""One run on one machine. It only reads the cluster's record, and begins no teardown."""

from collections.abc import Callable

from kube_teardown.errors import NoSuchTargetError
from kube_teardown.gate import asker
from kube_teardown.gate.permissions import refuse_unless_permitted
from kube_teardown.gate.run import Run
from kube_teardown.gate.step import Steps
from kube_teardown.gate.wait_loop import WaitLoop
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.machines.options import MachineName, MachineOptions
from kube_teardown.report import Report, State, StepReport
from kube_teardown.run_context import RunContext
from kube_teardown.steps.machine.chosen import ChosenMachine
from kube_teardown.steps.machine.cordon import Cordon
from kube_teardown.steps.machine.delete import Delete
from kube_teardown.steps.machine.detach import Detach
from kube_teardown.steps.machine.drain import Drain
from kube_teardown.steps.machine.verify import VerifyNode
from kube_teardown.steps.preflight import Preflight
from kube_teardown.targets import lookup, siblings

FIRST = "preflight"
STEPS = {"cordon": Cordon, "drain": Drain, "detach": Detach, "delete": Delete, "verify": VerifyNode}


class MachineRun(Run):
    def __init__(
        self,
        machine: str,
        cluster: str,
        options: MachineOptions,
        ctx: RunContext | None = None,
        admit: Callable[[Object], None] = lambda _: None,
    ):
        """`admit` holds the guards of whoever started the run. It sees the machine before anything is written."""
        report = Report(target=machine, steps=[StepReport(name=name) for name in (FIRST, *STEPS)])
        super().__init__(report, options.for_cluster(), ctx)
        self.chosen: ChosenMachine | None = None
        self._cluster, self._uid, self._admit = cluster, options.uid, admit

    def earlier(self, name: str) -> list[str]:
        names = [FIRST, *STEPS]
        return names[: names.index(name)]

    def _pass(self, name: str) -> State:
        if name == FIRST:
            self._preflight()
        else:
            assert self.steps
            WaitLoop(self.steps.by_name[name]).run()
        return "done"

    def _preflight(self) -> None:
        if not (self.steps and self.chosen):
            name, cluster = MachineName.parse(self.target), lookup.open_cluster(self._cluster, self.options, self.ctx)
            asker.sign(self.report, cluster)
            self.steps = Steps(cluster, self.report)
            self.chosen = ChosenMachine(cluster, name, self._uid)
            self.steps.by_name = {name: step(name, self.steps, self.chosen) for name, step in STEPS.items()}
        chosen, preflight = self.chosen, Preflight(FIRST, self.steps)
        chosen.cluster.record.guard()
        preflight.guard()
        siblings.guard(chosen.cluster)
        refuse_unless_permitted(list(self.steps))
        with View() as view:
            machine = chosen.admit(view)
            chosen.system.prove_ownership(view)
            self._admit(machine.obj)
            if owner := chosen.system.owner(view, machine):
                preflight.remark(f"{owner} will replace this machine; to have fewer, scale that down instead")
            if machine.node and (why := chosen.system.own_drain(view, machine)):
                preflight.remark(f"{why}; the machine is deleted first, which cannot be undone, and drained after that")
        if not machine.node:
            preflight.remark("the machine has no Node, so there is nothing to drain")

    def preview(self, look: bool) -> Report:
        """The guards and, with `look`, each step's `find`. Writes nothing."""
        self.perform(FIRST)
        if self.errors or not self.steps:
            return self.conclude()
        with View() as view:
            for step in self.steps if look else ():
                step.report.resources = [finding.resource() for finding in step.find(view)]
        self.report.outcome = "planned"
        return self.report

    def _conclude(self) -> Report:
        report, error = self.report, self.failure()
        # A cluster that is not found may be misspelt, and its machine still there.
        if isinstance(error, NoSuchTargetError) and self.chosen and self.options.ignore_not_found:
            unseen = ["its Node: only the machine says which that was"]
            return Report(
                target=self.target, outcome="deleted", message=str(error), cause=error.cause, not_checked=unseen
            )
        if error:
            return report.end_with(error)
        denied = self.steps.cluster.not_permitted if self.steps else []
        report.outcome, report.not_checked = "deleted", ["the machine's instance: its provider was not asked", *denied]
        return report
