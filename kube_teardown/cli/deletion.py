"""From the command line to flow runs: find the records, show the plan, ask, run, and report."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kube_teardown.cli import prompt
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.cli.reporting import leave_if_prefect_is_lost, reporting
from kube_teardown.cli.signals import command_context, stopping_on_signals
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError, TeardownError
from kube_teardown.flows.calling import sweep_news
from kube_teardown.flows.hosting.backend import Backend
from kube_teardown.gate import asker
from kube_teardown.gate.plan import plan
from kube_teardown.gate.teardown import nothing_to_do
from kube_teardown.options import Options
from kube_teardown.report import Report, now, worst
from kube_teardown.run_context import RunContext
from kube_teardown.targets import lookup
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.due import Unattended
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.sweep import Sweep
from kube_teardown.targets.target import Target


class Deletion:
    def __init__(self, options: Options, printer: Printer, yes: bool, concurrency: int = 1, verbose: bool = False):
        self._options, self._printer = options, printer
        self._yes, self._concurrency, self._verbose = yes, concurrency, verbose
        self._exit_code, self._started_at = 0, now()
        self._unattended: Unattended | None = None
        self._once_confirmed: Callable[[], list[Report]] = list
        """Writes that must wait for the user's answer. Returns their failures."""

    def of_targets(self, targets: Iterable[str]) -> int:
        """Returns the exit code."""
        targets = list(dict.fromkeys(targets))
        if self._options.named_cloud and len(targets) > 1:
            raise BadInputError(f"the {self._options.cloud_flags} options describe one cluster; give one target")
        with command_context(self._options) as ctx, ThreadPoolExecutor(self._concurrency) as pool:
            opened = list(pool.map(partial(self._open, ctx), targets))
        for report in (entry for entry in opened if isinstance(entry, Report)):
            self._end(report)
        return self._of_clusters([entry for entry in opened if isinstance(entry, Cluster)])

    def of_selector(self, selector: str) -> int:
        with command_context(self._options) as ctx:
            records = lookup.all_records(lookup.connect(self._options, ctx), selector)
        if not records:
            self._end(nothing_to_do(selector, NoSuchTargetError(f"no record matches {selector}")))
        return self._of_clusters([RecordedCluster(record, self._options) for record in records])

    def of_due(self, max_clusters: int) -> int:
        if not self._yes:
            prompt.require_terminal()
        self._unattended = Unattended(by="sweep", max_clusters=max_clusters)
        with command_context(self._options) as ctx:
            found = Sweep(lookup.connect(self._options, ctx), max_clusters, self._printer.line)
            idle = [] if found.refusal else found.idle()
            if self._yes or not (idle or found.refusal):
                found.faults += self._tend(found)
            elif found.refusal:
                sweep_news.publish(found, self._options, self._printer.line, warn=False)
            else:
                self._once_confirmed = partial(self._tend, found)
        for report in found.faults:
            self._end(report)
        if found.refusal:
            self._printer.line(f"refused: {found.refusal}")
            self._end_all([record.target for record in found.due], RefusedError("the sweep started no teardown"))
            return worst(self._exit_code, found.refusal.exit_code)
        return self._of_clusters([RecordedCluster(record, self._options) for record in idle])

    def _tend(self, found: Sweep) -> list[Report]:
        """A sweep's work on the records that it does not take. Returns the failures."""
        faults = found.adopt()
        sweep_news.publish(found, self._options, self._printer.line, warn=True)
        return faults

    def _of_clusters(self, clusters: list[Cluster]) -> int:
        try:
            if clusters and not self._yes:
                prompt.require_terminal()
        except TeardownError as error:
            self._end_all([cluster.target for cluster in clusters], error)
            return self._exit_code
        if clusters:
            with Backend() as backend:
                self._run(self._planned(clusters, backend), backend)
        return self._exit_code

    def _open(self, ctx: RunContext, target: str) -> Cluster | Report:
        ctx.restart()
        try:
            return lookup.open_cluster(target, self._options, ctx)
        except TeardownError as error:
            if isinstance(error, NoSuchTargetError) and self._options.ignore_not_found:
                return nothing_to_do(target, error)
            return Report(target=target).end_with(error)

    def _planned(self, clusters: list[Cluster], backend: Backend) -> list[Cluster]:
        """The clusters that pass the guards. With a server and --yes, the run refuses instead, so the UI shows it."""
        if self._yes and not backend.is_temporary:
            return clusters
        with stopping_on_signals(clusters[0].ctx.stop), ThreadPoolExecutor(self._concurrency) as pool:
            plans = list(pool.map(self._plan, clusters))
        for report in plans:
            if report.exit_code:
                self._end(report)
            elif not self._yes:
                self._printer.plan_to_confirm(report)
        return [cluster for cluster, report in zip(clusters, plans, strict=True) if not report.exit_code]

    def _plan(self, cluster: Cluster) -> Report:
        cluster.ctx.restart()
        report = plan(cluster, look=not self._yes)
        if report.exit_code:
            asker.sign(self._stamped(report), cluster)
        return report

    def _stamped(self, report: Report) -> Report:
        """Fills in the report of a target that has ended before it had a run."""
        if not report.started_at:
            report.started_at, report.ended_at, report.reason = self._started_at, now(), self._options.reason
            report.via = self._unattended.by if self._unattended else "direct"
        return report

    def _run(self, clusters: list[Cluster], backend: Backend) -> None:
        if not clusters:
            return
        # With the UID, the run cannot meet another cluster than the one that was confirmed.
        runs = {str(each.target): self._options.model_copy(update={"uid": each.uid}) for each in clusters}
        try:
            clusters[0].ctx.check()  # They share it. A signal while one was opened or planned stops them all.
            if not self._yes:
                backend.warm_up()
                self._confirm(clusters)
            backend.load(self._printer.line, self._verbose)

            from kube_teardown.flows.calling.fleet import Fleet

            fleet = Fleet(progress := Progress(self._printer, len(runs) > 1), self._unattended)
            with reporting(backend, fleet, self._options.timeout), progress:
                for report in fleet.delete(runs, self._concurrency):
                    progress.ended(report.target)
                    self._end(report)
            leave_if_prefect_is_lost(fleet, self._exit_code)
        except TeardownError as error:
            self._end_all([cluster.target for cluster in clusters], error)

    def _confirm(self, clusters: list[Cluster]) -> None:
        first, is_alone = clusters[0], len(clusters) == 1
        what = str(first.target) if is_alone else f"{len(clusters)} clusters"
        prompt.confirm(f"This deletes {what}, and cannot be undone.", first.target.name if is_alone else what)
        first.ctx.restart()
        for report in self._once_confirmed():
            self._end(report)

    def _end_all(self, targets: list[Target], error: TeardownError) -> None:
        for target in targets:
            self._end(Report(target=str(target)).end_with(error))

    def _end(self, report: Report) -> None:
        self._printer.report(self._stamped(report), finished=True)
        self._exit_code = worst(self._exit_code, report.exit_code)
