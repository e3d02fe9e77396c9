"""Finishes the records that are being deleted, and starts those past their ttl."""

from collections.abc import Callable, Mapping
from typing import Annotated
from uuid import UUID

from prefect import flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from pydantic import Field

from kube_teardown import text
from kube_teardown.clusters import lookup
from kube_teardown.clusters.due import MAX_CLUSTERS, Unattended
from kube_teardown.errors import TeardownError
from kube_teardown.flows import environment, events, runs
from kube_teardown.flows.fleet import Fleet
from kube_teardown.options import Options
from kube_teardown.spec import Duration
from kube_teardown.tasks.sweep import Sweep

DELETE_CLUSTER = "delete-cluster/delete-cluster"


@flow(name="sweep", flow_run_name="sweep", persist_result=False)
def sweep(max_clusters: Annotated[int, Field(ge=1)] = MAX_CLUSTERS, timeout: Duration = "30m") -> State:
    """Finish the records that are being deleted, and start those past their ttl.

    Args:
        max_clusters: Start none when more clusters than this are due.
        timeout: How long each cluster's run waits before it names its blockers, such as 90s, 10m or 1h30m.
    """
    logger = get_run_logger()

    def say(line: str) -> None:
        logger.info("%s", text.line(line))

    options = Options(timeout=timeout)
    try:
        found = Sweep(lookup.connect(environment.with_defaults(options)), max_clusters, say)
        faults = [*found.faults, *found.adopt()]
        if found.refusal:
            events.refused(str(found.refusal))
            raise found.refusal
        targets = {str(r.target): options.model_copy(update={"uid": r.obj.uid}) for r in found.idle()}
    except TeardownError as error:
        return Failed(message=text.line(str(error)), data=error)

    unattended = Unattended(by="sweep", max_clusters=max_clusters)
    if runs.current().deployment_id:
        summary = f"runs handed over: {_hand_over(targets, unattended, say)}"
    else:
        faults += [report for report in Fleet(unattended=unattended).delete(targets) if report.exit_code]
        summary = f"runs: {len(targets)}"
    if faults:
        message = text.line("; ".join([summary, *(f"{r.target}: {r.message}" for r in faults[:20])]))
        return Failed(message=message, data=TeardownError(message))
    return Completed(message=summary)


def _hand_over(targets: Mapping[str, Options], unattended: Unattended, say: Callable[[str], None]) -> int:
    """Does not wait for the runs: a sweep that waited for a blocked one would hold up the next sweep."""
    if not targets:
        return 0
    with get_client(sync_client=True) as client:
        deployment: UUID = client.read_deployment_by_name(DELETE_CLUSTER).id
        waiting = runs.about_to_start(deployment)
        for target, options in targets.items():
            if target in waiting:
                say(f"{target} has a run already")
                continue
            chosen = options.model_dump(exclude_defaults=True)
            parameters = {"target": target, "options": chosen, "unattended": unattended.model_dump()}
            run = client.create_flow_run_from_deployment(deployment, parameters=parameters, name=f"delete {target}")
            say(f"{target} goes to the flow run {run.id}")
    return len(targets.keys() - waiting)
