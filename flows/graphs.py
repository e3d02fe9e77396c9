"""Sets up the run behind each flow's graph, with the guards that depend on how the flow run came about."""

from typing import Any

from prefect.runtime import flow_run

from kube_teardown.clusters.due import Unattended
from kube_teardown.clusters.record import Record
from kube_teardown.flows import environment, runs
from kube_teardown.flows.admission import Admission
from kube_teardown.flows.steps import Graph
from kube_teardown.flows.story import Story
from kube_teardown.machines.options import MachineOptions
from kube_teardown.options import Options
from kube_teardown.tasks.machine_run import MachineRun
from kube_teardown.tasks.run import Teardown


def of_cluster(target: str, options: Options, unattended: Unattended | None) -> Graph:
    admission = Admission(runs.current(), unattended)
    run = Teardown(target, admission.pinned(environment.with_defaults(options)), f"the flow run {flow_run.id}")
    story = Story(run, admission, "cluster")

    def admit(record: Record[Any]) -> None:
        admission.admit(record, run.options)
        story.plan()

    run.admit = admit
    return Graph(run, story)


def of_machine(machine: str, cluster: str, options: MachineOptions) -> Graph:
    admission = Admission(runs.current(), None)
    options = admission.pinned(environment.with_defaults(options))
    run = MachineRun(machine, cluster, options)
    run.admit_machine = lambda obj: admission.pin(lambda: obj, options.uid)
    return Graph(run, Story(run, admission, "machine"))
