"""Finishes the records that are being deleted, and starts those past their ttl."""

from collections.abc import Callable, Mapping

from prefect import flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.deployments import run_deployment
from prefect.states import Completed, Failed

from kube_teardown import durations, text
from kube_teardown.errors import TeardownError
from kube_teardown.flows.calling.fleet import Fleet
from kube_teardown.flows.runtime import bulletin, environment, events, runs
from kube_teardown.flows.runtime.parameters import Count
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import Duration
from kube_teardown.targets import lookup
from kube_teardown.targets.due import MAX_CLUSTERS, Unattended
from kube_teardown.targets.sweep import Sweep

DELETE_CLUSTER = "delete-cluster/delete-cluster"


@flow(name="sweep", flow_run_name="sweep", persist_result=False)
def sweep(max_clusters: Count = MAX_CLUSTERS, timeout: Duration = "30m", dry_run: bool = False) -> State:
    """Finish the records that are being deleted, and start those past their ttl.

    Args:
        max_clusters: Start none when more clusters than this are due.
        timeout: How long each cluster's run waits before it names its blockers, such as 90s, 10m or 1h30m.
        dry_run: Only log what would be taken and what would be left, and why.
    """
    logger = get_run_logger()

    def say(line: str) -> None:
        logger.info("%s", text.line(line))

    options, ctx = Options(timeout=timeout), RunContext(durations.parse(timeout), lambda _, line: say(line))
    try:
        here = environment.with_defaults(options)
        found = Sweep(lookup.connect(here, ctx), max_clusters, (lambda _: None) if dry_run else say)
        if dry_run:
            return _preview(found, say)
        faults = [*found.faults, *found.adopt()]
        bulletin.publish(found, here, say, runs.current())
        if found.refusal:
            events.refused(str(found.refusal))
            raise found.refusal
        targets = {str(r.target): options.model_copy(update={"uid": r.obj.uid}) for r in found.idle()}
    except TeardownError as error:
        return Failed(message=text.line(str(error)), data=error)

    unattended = Unattended(by="sweep", max_clusters=max_clusters)
    if runs.current().deployment_id:
        handed = ctx.call(runs.server_name(), lambda: _hand_over(targets, unattended, say))
        summary = f"runs handed over: {handed}"
    else:
        faults += [report for report in Fleet(unattended=unattended).delete(targets) if report.exit_code]
        summary = f"runs: {len(targets)}"
    if faults:
        message = text.line("; ".join([summary, *(f"{r.target}: {r.message}" for r in faults[:20])]))
        return Failed(message=message, data=TeardownError(message))
    return Completed(message=summary)


def _preview(found: Sweep, say: Callable[[str], None]) -> State:
    taken = {str(record.target) for record in ([] if found.refusal else found.idle())}
    for target, why in found.why.items():
        say(f"would {'take' if target in taken else 'leave'} {target}: {why}")
    summary = f"a sweep would refuse: {found.refusal}" if found.refusal else f"a sweep would take {len(taken)}"
    return Completed(name="DryRun", message=text.line(summary))


def _hand_over(targets: Mapping[str, Options], unattended: Unattended, say: Callable[[str], None]) -> int:
    """Starts a run for each target, and does not wait: a blocked one would hold up the next sweep."""
    if not targets:
        return 0
    with get_client(sync_client=True) as client:
        waiting = runs.about_to_start(client.read_deployment_by_name(DELETE_CLUSTER).id)
    for target, options in targets.items():
        if target in waiting:
            say(f"{target} has a run already")
            continue
        chosen = options.model_dump(exclude_defaults=True)
        parameters = {"target": target, "options": chosen, "unattended": unattended.model_dump()}
        run = run_deployment(
            DELETE_CLUSTER, parameters=parameters, flow_run_name=f"delete {target}", timeout=0, as_subflow=False
        )
        assert isinstance(run, FlowRun)
        say(f"{target} goes to the flow run {run.id}")
    return len(targets.keys() - waiting)
