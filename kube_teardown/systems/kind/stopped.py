"""The target `kind/NAME` while its containers are stopped. Its record is inside them, so a run keeps its own."""

from kube_teardown.kube.api import Api
from kube_teardown.kube.transport import Server
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import ClusterSpec, ControlPlaneSpec
from kube_teardown.systems.kind.containers import StoppedClusterError
from kube_teardown.targets import notes, siblings
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.context import ContextRecord
from kube_teardown.targets.record import Record
from kube_teardown.targets.target import Target

UNREAD = "the kind cluster was stopped: its keep and protect signs, and an earlier run's record in it, were not read"


class _UnreadRecord(Record):
    in_workload = True
    no_cloud = ContextRecord.no_cloud


class StoppedCluster(Cluster):
    def __init__(self, target: Target, options: Options, ctx: RunContext, stopped: StoppedClusterError):
        spec = ClusterSpec(cloud=options.named_cloud, control_plane=ControlPlaneSpec(type="kind"))
        super().__init__(target, options, ctx, spec, record=_UnreadRecord(str(target)))
        self._stopped, self._authority = stopped, stopped.authority(ctx)
        unknown = [] if self._authority else [f"{siblings.CHECK}: the stopped cluster's certificate cannot be read"]
        self.record.remember({notes.NOT_CHECKED: [UNREAD, *unknown]})

    @property
    def _has_way_in(self) -> bool:
        """It has one, so only --workload-gone skips the steps inside."""
        return True

    @property
    def workload(self) -> Api:
        raise self._stopped.with_traceback(None)

    @property
    def server(self) -> Server:
        return Server("", self._authority)
