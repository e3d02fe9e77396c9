"""The last look: each step's resources are looked up once more, so that the report says what was seen."""

from kube_teardown.errors import TeardownError
from kube_teardown.gate.step import Steps
from kube_teardown.targets import notes


def take(steps: Steps) -> None:
    cluster, record = steps.cluster, steps.cluster.record
    gone = cluster.connected if cluster.loses_workload and not record.needs_workload else None
    for step in steps:
        try:
            step.rows.correct(step.existing(but=gone))
        except TeardownError as error:
            line = f"what {step.name} lists was not looked up again at the end: {error}"
            record.remember({notes.NOT_CHECKED: [line]})
