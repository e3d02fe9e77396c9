"""From the command line to the flow run of one machine: guard, show the plan, ask, run, and report."""

from kube_teardown.cli import prompt
from kube_teardown.cli.deletion import leave_without_prefect, stopping_on_signals
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.errors import TeardownError
from kube_teardown.flows.backend import Backend
from kube_teardown.machines.options import MachineName, MachineOptions
from kube_teardown.report import Report
from kube_teardown.tasks.machine_run import MachineRun


class MachineDeletion:
    def __init__(self, machine: str, cluster: str, options: MachineOptions, printer: Printer):
        self._machine, self._cluster, self._options, self._printer = machine, cluster, options, printer
        self._backend: Backend | None = None

    def run(self, yes: bool, verbose: bool) -> int:
        """Returns the exit code."""
        try:
            report = self._report(yes, verbose)
        except TeardownError as error:
            report = Report(target=self._machine).end_with(error)
        self._printer.report(report, finished=True)
        if self._backend and self._backend.lost:
            leave_without_prefect(report.exit_code)
        return report.exit_code

    def _report(self, yes: bool, verbose: bool) -> Report:
        name = MachineName.parse(self._machine).name
        with MachineRun(self._machine, self._cluster, self._options) as look:
            plan = look.preview(look=not yes)
        if plan.outcome != "planned" or not look.chosen:
            return plan
        if not yes:
            prompt.require_terminal()
        self._backend = Backend()
        with self._backend as backend:
            if not yes:
                self._printer.plan_to_confirm(plan)
                backend.warm_up()
                prompt.confirm(f"This drains and deletes {self._machine}, and cannot be undone.", name)
            with backend.ready(self._printer.line, verbose):
                # With the UID, the run cannot meet another machine than the one that was confirmed.
                return self._flow(self._options.model_copy(update={"uid": look.chosen.uid}))

    def _flow(self, options: MachineOptions) -> Report:
        from kube_teardown.flows.caller import Caller
        from kube_teardown.flows.delete_machine import delete_machine

        machine, cluster = self._machine, self._cluster
        with Progress(self._printer, several=False) as progress, stopping_on_signals((caller := Caller(progress)).stop):
            unstarted = Report(target=machine)
            return caller.call(unstarted, lambda: delete_machine(machine, cluster, options, return_state=True))
