"""Sets up the run behind each flow, with the guards that depend on how the flow run came about."""

from contextlib import suppress

from prefect import get_run_logger
from prefect.exceptions import MissingContextError
from prefect.runtime import flow_run

from kube_teardown import durations, text
from kube_teardown.flows.runtime import environment, observer, runs
from kube_teardown.flows.runtime.admission import Admission
from kube_teardown.flows.runtime.graph import Graph
from kube_teardown.flows.runtime.reporter import Reporter
from kube_teardown.gate.run import Run
from kube_teardown.gate.teardown import Teardown
from kube_teardown.kube.objects import Object
from kube_teardown.machines.options import MachineOptions
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.steps.machine.run import MachineRun
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.due import Unattended


def of_cluster(target: str, options: Options, unattended: Unattended | None) -> Graph:
    admission = Admission(runs.current(), unattended)
    options, reporter = admission.pinned(environment.with_defaults(options)), Reporter(admission, "cluster")

    def admit(cluster: Cluster) -> None:
        admission.admit(cluster)
        reporter.write_plan(after_preflight=cluster.uses_workload)

    run = Teardown(target, options, _context(target, options.timeout, unattended), admit)
    return Graph(_placed(run, unattended), reporter)


def of_machine(machine: str, cluster: str, options: MachineOptions) -> Graph:
    admission = Admission(runs.current(), None)
    options = admission.pinned(environment.with_defaults(options))

    def admit(obj: Object) -> None:
        admission.pin(lambda: obj, options.uid)

    run = MachineRun(machine, cluster, options, _context(machine, options.timeout), admit)
    return Graph(_placed(run, None), Reporter(admission, "machine"))


def _placed(run: Run, unattended: Unattended | None) -> Run:
    """Says in the report which flow run this is, and how it came about."""
    current = runs.current()
    run.report.flow_run_id = str(current.id)
    run.report.via = unattended.by if unattended else "deployment" if current.deployment_id else "direct"
    return run


def _context(target: str, timeout: str, unattended: Unattended | None = None) -> RunContext:
    """The run's context, whose output goes to Prefect's log and to the command that started the run."""
    flows_logger, listener = get_run_logger(), observer.current.get()

    def say(step: str, line: str) -> None:
        logger = flows_logger
        with suppress(MissingContextError):  # A step's worker threads belong to no task run.
            logger = get_run_logger()
        logger.info("%s", text.line(f"{step}: {line}" if step else line))
        listener.said(target, step, line)

    whose = f"the {unattended.by}'s" if unattended else "the"
    ctx = RunContext(durations.parse(timeout), say, f"{whose} flow run {flow_run.id}")
    ctx.unattended = unattended.by if unattended else ""
    return ctx
