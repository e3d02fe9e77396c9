"""The order in which one machine is deleted."""

from prefect import flow
from prefect.client.schemas.objects import State

from kube_teardown.flows.runtime import graphs
from kube_teardown.flows.runtime.parameters import MachineName, TargetName
from kube_teardown.flows.runtime.task_runner import InTurnTaskRunner
from kube_teardown.machines.options import MachineOptions
from kube_teardown.report import Report


@flow(
    name="delete-machine",
    flow_run_name="delete {machine} of {cluster}",
    task_runner=InTurnTaskRunner(),
    persist_result=False,
)
def delete_machine(
    machine: MachineName,
    cluster: TargetName,
    options: MachineOptions = MachineOptions(),  # noqa: B008
) -> Report | State:
    """Drain one machine, delete it, and confirm that its Node is gone. Safe to run again.

    Args:
        options: How to run.
    """
    with graphs.of_machine(machine, cluster, options) as graph:
        preflight = graph.submit("preflight")
        cordon = graph.submit("cordon", wait_for=[preflight])
        drain = graph.submit("drain", wait_for=[cordon])
        detach = graph.submit("detach", wait_for=[drain])
        delete = graph.submit("delete", wait_for=[detach])
        graph.submit("verify", wait_for=[delete])
        return graph.outcome()
