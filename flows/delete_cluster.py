"""The order in which a cluster is deleted."""

from prefect import flow
from prefect.client.schemas.objects import State

from kube_teardown.clusters.due import Unattended
from kube_teardown.flows import graphs
from kube_teardown.options import Options
from kube_teardown.report import Report


@flow(name="delete-cluster", flow_run_name="delete {target}", persist_result=False)
def delete_cluster(
    target: str,
    options: Options = Options(),  # noqa: B008
    unattended: Unattended | None = None,
) -> Report | State:
    """Delete a cluster in order, and leave nothing that bills. Safe to run again.

    Args:
        target: kubermatic/NAME, managed/NAME, cluster-api/NAMESPACE/NAME, kind/NAME or context/NAME.
        options: How to run.
        unattended: Set by the trigger and by sweep, whose runs pass more guards. Leave it empty.
    """
    with graphs.of_cluster(target, options, unattended) as graph:
        preflight = graph.step("preflight")
        fence = graph.step("fence", preflight)
        load_balancers = graph.step("load-balancers", fence)
        volumes = graph.step("volumes", fence)
        image_registry = graph.step("image-registry", fence)
        credentials_requests = graph.step("credentials-requests", load_balancers, volumes, image_registry)
        nodes = graph.step("nodes", credentials_requests)
        cloud = graph.step("cloud", nodes)
        control_plane = graph.step("control-plane", cloud)
        credentials = graph.step("credentials", control_plane)
        graph.step("verify", credentials)
        return graph.outcome()
