"""The order in which a cluster is deleted."""

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from kube_teardown.flows.runtime import graphs
from kube_teardown.flows.runtime.parameters import TargetName
from kube_teardown.flows.runtime.task_runner import InTurnTaskRunner
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.targets.due import Unattended


def _run_name() -> str:
    given = flow_run.parameters
    options = given.get("options") or {}
    step = options.get("step") if isinstance(options, dict) else options.step
    return f"delete {given['target']}" + (f", only the step {step}" if step else "")


@flow(name="delete-cluster", flow_run_name=_run_name, task_runner=InTurnTaskRunner(), persist_result=False)
def delete_cluster(
    target: TargetName,
    options: Options = Options(),  # noqa: B008
    unattended: Unattended | None = None,
) -> Report | State:
    """Delete a cluster in order, and leave nothing that bills. Safe to run again.

    Args:
        options: How to run.
        unattended: Set by the trigger and by sweep, whose runs pass more guards. Leave it empty.
    """
    with graphs.of_cluster(target, options, unattended) as graph:
        preflight = graph.submit("preflight")
        fence = graph.submit("fence", wait_for=[preflight])
        load_balancers = graph.submit("load-balancers", wait_for=[fence])
        volumes = graph.submit("volumes", wait_for=[fence])
        image_registry = graph.submit("image-registry", wait_for=[fence])
        external_resources = graph.submit("external-resources", wait_for=[fence])
        emptied = [load_balancers, volumes, image_registry, external_resources]
        credentials_requests = graph.submit("credentials-requests", wait_for=emptied)
        nodes = graph.submit("nodes", wait_for=[credentials_requests])
        cloud = graph.submit("cloud", wait_for=[nodes])
        control_plane = graph.submit("control-plane", wait_for=[cloud])
        credentials = graph.submit("credentials", wait_for=[control_plane])
        graph.submit("verify", wait_for=[credentials])
        return graph.outcome()
