"""From the command line to the flow run of one machine: guard, show the plan, ask, run, and report."""

from kube_teardown.cli import prompt
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.cli.reporting import leave_if_prefect_is_lost, reporting
from kube_teardown.cli.signals import command_context
from kube_teardown.errors import TeardownError
from kube_teardown.flows.hosting.backend import Backend
from kube_teardown.machines.options import MachineName, MachineOptions
from kube_teardown.report import Report
from kube_teardown.steps.machine.run import MachineRun


class MachineDeletion:
    def __init__(self, machine: str, cluster: str, options: MachineOptions, printer: Printer):
        self._machine, self._cluster, self._options, self._printer = machine, cluster, options, printer

    def run(self, yes: bool, verbose: bool) -> int:
        """Returns the exit code."""
        try:
            return self._run(yes, verbose)
        except TeardownError as error:
            return self._end(Report(target=self._machine).end_with(error))

    def _run(self, yes: bool, verbose: bool) -> int:
        name = MachineName.parse(self._machine).name
        with command_context(self._options.for_cluster()) as ctx:
            look = MachineRun(self._machine, self._cluster, self._options, ctx)
            plan = look.preview(look=not yes)
        with look:
            if plan.outcome != "planned" or not look.chosen:
                return self._end(plan)
            ctx.check()  # A signal may have come during the last call.
        if not yes:
            prompt.require_terminal()
        with Backend() as backend:
            if not yes:
                self._printer.plan_to_confirm(plan)
                backend.warm_up()
                prompt.confirm(f"This drains and deletes {self._machine}, and cannot be undone.", name)
            backend.load(self._printer.line, verbose)
            # With the UID, the run cannot meet another machine than the one that was confirmed.
            return self._flow(backend, self._options.model_copy(update={"uid": look.chosen.uid}))

    def _flow(self, backend: Backend, options: MachineOptions) -> int:
        from kube_teardown.flows.calling.caller import Caller
        from kube_teardown.flows.delete_machine import delete_machine

        caller = Caller(progress := Progress(self._printer, several=False))
        machine, cluster = self._machine, self._cluster
        with reporting(backend, caller, options.timeout):
            with progress:
                report = caller.call(
                    Report(target=machine),
                    options.timeout,
                    lambda: delete_machine(machine, cluster, options, return_state=True),
                )
            self._end(report)
        leave_if_prefect_is_lost(caller, report.exit_code)
        return report.exit_code

    def _end(self, report: Report) -> int:
        self._printer.report(report, finished=True)
        return report.exit_code
