"""The target `kind/NAME`. Its record lives in the cluster, and goes just before it."""

from collections.abc import Callable

from kube_teardown.errors import NoSuchTargetError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import ClusterSpec, ControlPlaneSpec
from kube_teardown.systems.kind import containers, program
from kube_teardown.systems.kind.stopped import StoppedCluster
from kube_teardown.targets import context
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import Names, TargetType


class KindRecord(context.ContextRecord):
    """The ConfigMap that `context/` uses too. It is the target, not the ConfigMap, that makes the cluster go."""

    _deleted = False

    @property
    def spec(self) -> ClusterSpec:
        return super().spec.model_copy(update={"control_plane": ControlPlaneSpec(type="kind")})

    def is_pending(self, step: str) -> bool:
        return not self._deleted if step == "control-plane" else super().is_pending(step)

    def finish(self, step: str) -> None:
        super().finish(step)
        self._deleted |= step == "control-plane"

    def leave(self) -> None:
        """Takes the record away. After this, nothing asks its server about it again."""
        if not self.gone:
            self.release()
            self.gone = True


class Targets(TargetType):
    def open(self, target: Target, options: Options, ctx: RunContext) -> Cluster:
        if target.name not in program.clusters(ctx):
            raise NoSuchTargetError(f"{target} does not exist: `kind get clusters` does not list it")
        try:
            api = containers.connect(ctx, target.name)
        except containers.StoppedClusterError as stopped:
            if options.uid:  # The run is for one particular cluster, and this one cannot show its UID.
                raise
            return StoppedCluster(target, options, ctx, stopped)
        return RecordedCluster(KindRecord(target, api, *context.read_or_draft(api, options.named_cloud)), options)

    def names(self, options: Options, ctx: RunContext, management: Callable[[], Api], typed: str | None) -> Names:
        """Without asking kind, they are known by the contexts that it writes."""
        if typed is not None:
            return [("", name) for name in program.clusters(ctx)]
        known = kubeconfig.contexts(options.kubeconfig, ctx)
        return [("", name.removeprefix("kind-")) for name in known if name.startswith("kind-")]
