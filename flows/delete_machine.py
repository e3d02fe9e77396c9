"""The order in which one machine is deleted."""

from prefect import flow
from prefect.client.schemas.objects import State

from kube_teardown.flows import graphs
from kube_teardown.machines.options import MachineOptions
from kube_teardown.report import Report


@flow(name="delete-machine", flow_run_name="delete {machine} of {cluster}", persist_result=False)
def delete_machine(
    machine: str,
    cluster: str,
    options: MachineOptions = MachineOptions(),  # noqa: B008
) -> Report | State:
    """Drain one machine, delete it, and confirm that its Node is gone. Safe to run again.

    Args:
        machine: TYPE/[NAMESPACE/]NAME, where TYPE is gardener, tke, cluster-api, karpenter or kubermatic.
        cluster: The cluster that it belongs to, as a target of delete-cluster.
        options: How to run.
    """
    with graphs.of_machine(machine, cluster, options) as graph:
        preflight = graph.step("preflight")
        cordon = graph.step("cordon", preflight)
        drain = graph.step("drain", cordon)
        detach = graph.step("detach", drain)
        delete = graph.step("delete", detach)
        graph.step("verify", delete)
        return graph.outcome()
