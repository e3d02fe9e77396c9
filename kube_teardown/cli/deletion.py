"""From the command line to flow runs: find the records, show the plan, ask, run, and report."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from kube_teardown.cli import prompt
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.clusters import lookup
from kube_teardown.clusters.due import Unattended
from kube_teardown.clusters.record import Record
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError, TeardownError
from kube_teardown.flows.backend import Backend
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.tasks import survey
from kube_teardown.tasks.run import nothing_to_do
from kube_teardown.tasks.sweep import Sweep


class Deletion:
    def __init__(self, options: Options, printer: Printer, yes: bool, concurrency: int = 1, verbose: bool = False):
        self._options, self._printer = options, printer
        self._yes, self._concurrency, self._verbose = yes, concurrency, verbose
        self._exit_code = 0
        self._unattended: Unattended | None = None
        self._once_confirmed: Callable[[], list[Report]] = list
        """Writes that must wait for the user's answer. Returns their failures."""

    def of_targets(self, targets: Iterable[str]) -> int:
        """Returns the exit code."""
        targets = list(dict.fromkeys(targets))
        if self._options.aws and len(targets) > 1:
            raise BadInputError("the --aws-* options describe one cluster; give one target")
        with ThreadPoolExecutor(self._concurrency) as pool:
            opened = list(pool.map(self._open, targets))
        for report in (entry for entry in opened if isinstance(entry, Report)):
            self._end(report)
        return self.of_records([entry for entry in opened if isinstance(entry, Record)])

    def of_selector(self, selector: str) -> int:
        if not (records := lookup.all_records(lookup.connect(self._options), selector)):
            self._printer.line(f"no record matches {selector}")
        return self.of_records(records)

    def of_due(self, max_clusters: int) -> int:
        if not self._yes:
            prompt.require_terminal()
        self._unattended = Unattended(by="sweep", max_clusters=max_clusters)
        found = Sweep(lookup.connect(self._options), max_clusters, self._printer.line)
        idle = [] if found.refusal else found.idle()
        if self._yes or not (idle or found.refusal):
            found.faults += found.adopt()
        else:
            self._once_confirmed = found.adopt
        for report in found.faults:
            self._end(report)
        if found.refusal:
            self._printer.line(f"refused: {found.refusal}")
            self._end_all(found.due, RefusedError("the sweep started no teardown"))
            return max(self._exit_code, found.refusal.exit_code)
        return self.of_records(idle)

    def of_records(self, records: list[Record[Any]]) -> int:
        try:
            if records and not self._yes:
                prompt.require_terminal()
        except TeardownError as error:
            self._end_all(records, error)
            return self._exit_code
        if records:
            with Backend() as backend:
                self._run(self._planned(records, backend), backend)
            if backend.lost:
                leave_without_prefect(self._exit_code)
        return self._exit_code

    def _open(self, target: str) -> Record[Any] | Report:
        try:
            return lookup.open_record(target, self._options)
        except TeardownError as error:
            if isinstance(error, NoSuchTargetError) and self._options.ignore_not_found:
                return nothing_to_do(target, error)
            return Report(target=target).end_with(error)

    def _planned(self, records: list[Record[Any]], backend: Backend) -> list[Record[Any]]:
        """Those that pass the guards. With a server and --yes, a refusal is left to the run, where the UI shows it."""
        if self._yes and not backend.is_temporary:
            return records
        with ThreadPoolExecutor(self._concurrency) as pool:
            plans = list(pool.map(lambda record: survey.plan(record, self._options, look=not self._yes), records))
        for plan in plans:
            if plan.exit_code:
                self._end(plan)
            elif not self._yes:
                self._printer.plan_to_confirm(plan)
        return [record for record, plan in zip(records, plans, strict=True) if not plan.exit_code]

    def _run(self, records: list[Record[Any]], backend: Backend) -> None:
        if not records:
            return
        # With the UID, the run cannot meet another cluster than the one that was confirmed.
        runs = {str(r.target): self._options.model_copy(update={"uid": r.subject.uid}) for r in records}
        try:
            if not self._yes:
                what = str(records[0].target) if len(records) == 1 else f"{len(records)} clusters"
                expected = records[0].target.name if len(records) == 1 else what
                backend.warm_up()
                prompt.confirm(f"This deletes {what}, and cannot be undone.", expected)
                for report in self._once_confirmed():
                    self._end(report)
            with (
                backend.ready(self._printer.line, self._verbose),
                Progress(self._printer, len(runs) > 1) as progress,
            ):
                from kube_teardown.flows.fleet import Fleet

                fleet = Fleet(progress, self._unattended)
                with stopping_on_signals(fleet.stop):
                    for report in fleet.delete(runs, self._concurrency):
                        progress.ended(report.target)
                        self._end(report)
        except TeardownError as error:
            self._end_all(records, error)

    def _end_all(self, records: list[Record[Any]], error: TeardownError) -> None:
        for record in records:
            self._end(Report(target=str(record.target)).end_with(error))

    def _end(self, report: Report) -> None:
        self._printer.report(report, finished=True)
        self._exit_code = max(self._exit_code, report.exit_code)


def leave_without_prefect(exit_code: int) -> NoReturn:
    """Its exit handlers would wait for a server that has died."""
    click.echo("warning: the Prefect server stopped answering, and lacks the end of this run", err=True)
    sys.stdout.flush()
    os._exit(exit_code)


@contextmanager
def stopping_on_signals(stop: Callable[[str], None]) -> Iterator[None]:
    """The first signal lets the runs release their Leases and report. A second one ends the process."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop("interrupted; the same command goes on from here")

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
