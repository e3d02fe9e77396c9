"""The report says what was seen: each step's resources are looked up once more, as late as can be."""

from collections.abc import Iterable

from kube_teardown.clusters import notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.errors import TeardownError
from kube_teardown.tasks.step import Step


def loses_workload(cluster: Cluster) -> bool:
    """Whether its API server may go after `nodes`, so that the end of that step is the last chance to look."""
    return cluster.spec.control_plane is not None or cluster.record.takes_control_plane


def take(cluster: Cluster, steps: Iterable[Step]) -> None:
    record = cluster.record
    gone = cluster.connected if loses_workload(cluster) and not record.needs_workload else None
    for step in steps:
        try:
            step.rows.correct(step.existing(but=gone))
        except TeardownError as error:
            record.remember(
                {notes.NOT_CHECKED: [f"what {step.name} lists was not looked up again at the end: {error}"]}
            )
