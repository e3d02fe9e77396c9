"""From the command line to the flow run of one machine: guard, show the plan, ask, run, and report."""

from kube_teardown.cli import prompt
from kube_teardown.cli.deletion import stopping_on_signals
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.errors import TeardownError
from kube_teardown.flows import observer
from kube_teardown.flows.backend import Backend
from kube_teardown.machines.options import MachineName, MachineOptions
from kube_teardown.report import Report
from kube_teardown.tasks.machine_run import MachineRun
from kube_teardown.tasks.run import Teardown


class _Follower(Progress):
    run: Teardown | None = None
    _reason = ""

    def started(self, run: Teardown) -> None:
        self.run = run
        super().started(run)
        if self._reason:
            self.stop(self._reason)

    def stop(self, reason: str) -> None:
        self._reason = reason
        if self.run:
            self.run.brake.pull(reason)


class MachineDeletion:
    def __init__(self, machine: str, cluster: str, options: MachineOptions, printer: Printer):
        self._machine, self._cluster, self._options, self._printer = machine, cluster, options, printer

    def run(self, yes: bool, verbose: bool) -> int:
        """Returns the exit code."""
        try:
            report = self._report(yes, verbose)
        except TeardownError as error:
            report = Report(target=self._machine).end_with(error)
        self._printer.report(report, finished=True)
        return report.exit_code

    def _report(self, yes: bool, verbose: bool) -> Report:
        name = MachineName.parse(self._machine).name
        with MachineRun(self._machine, self._cluster, self._options) as look:
            plan = look.preview(look=not yes)
        if plan.outcome != "planned" or not look.chosen:
            return plan
        if not yes:
            prompt.require_terminal()
        with Backend() as backend:
            if not yes:
                self._printer.plan_to_confirm(plan)
                backend.warm_up()
                prompt.confirm(f"This drains and deletes {self._machine}, and cannot be undone.", name)
            with backend.ready(self._printer.line, verbose):
                # With the UID, the run cannot meet another machine than the one that was confirmed.
                return self._flow(self._options.model_copy(update={"uid": look.chosen.uid}))

    def _flow(self, options: MachineOptions) -> Report:
        from kube_teardown.flows.delete_machine import delete_machine

        with _Follower(self._printer, several=False) as follower, stopping_on_signals(follower.stop):
            observer.current.set(follower)
            try:
                problem = delete_machine(self._machine, self._cluster, options, return_state=True).message
            except Exception as error:  # Prefect's server failed us; the steps' own errors are in the report.
                problem = repr(error)
        if not follower.run:
            raise TeardownError(f"Prefect did not start the run: {problem}")
        return follower.run.conclude()
