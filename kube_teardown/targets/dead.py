"""A cluster that is gone, of which only its remains in a cloud are left."""

from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import ClusterSpec
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.record import Record
from kube_teardown.targets.target import Target


class DeadCluster(Cluster):
    """It has no record, no lock and no workload, so every run begins again."""

    is_dead = True

    def __init__(
        self, target: Target, options: Options, ctx: RunContext, spec: ClusterSpec, record: Record | None = None
    ):
        options = options.model_copy(update={"workload_gone": False})  # It is, and there is no server to ask.
        super().__init__(target, options, ctx, spec, record=record)

    @property
    def why_no_workload(self) -> str:
        return "because the cluster is gone"
