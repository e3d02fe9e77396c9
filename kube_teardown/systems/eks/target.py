"""The target `eks/REGION/NAME`. It needs no kubeconfig."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from kube_teardown.clouds import aws
from kube_teardown.clouds.aws.kind import Json
from kube_teardown.clouds.aws.settings import settings_for
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.systems.eks import access, guards, trail
from kube_teardown.systems.eks.api import GONE, Eks, eks_of, settings_of
from kube_teardown.systems.eks.record import EKS, EksRecord
from kube_teardown.targets import notes, signs, spelling
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.dead import DeadCluster
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import Names, TargetType


class _InEks(Cluster):
    needs_keep_tags = True


class Living(_InEks, RecordedCluster):
    """A cluster whose API server holds the record."""


class Closed(_InEks):
    """A cluster with no API server to ask: it is being deleted, or could not be created."""

    def __init__(self, target: Target, options: Options, ctx: RunContext, cloud: CloudSpec, status: str):
        super().__init__(target, options, ctx, ClusterSpec(cloud=cloud, control_plane=EKS))
        self._status = status

    @property
    def uid(self) -> str:
        """A run that was confirmed for the living cluster may see it to its end."""
        return (self._status == "DELETING" and self.options.uid) or eks_of(self).mark

    @property
    def why_no_workload(self) -> str:
        return f"because EKS says that the cluster is {self._status}"

    @property
    def keeps_control_plane(self) -> bool:
        return self._status != "DELETING" and super().keeps_control_plane

    @property
    def nodes_stay(self) -> bool:
        """No Node can show which instances are its own, or that one is protected."""
        return True


class Gone(_InEks, DeadCluster):
    guess = ""
    """Names the living clusters that may have been meant."""

    @property
    def uid(self) -> str:
        """A run that was confirmed for this one never meets a new cluster of the same name."""
        return self.options.uid or GONE

    @property
    def why_no_workload(self) -> str:
        return f"because EKS has no cluster of that name{self.guess}"

    @property
    def keeps_control_plane(self) -> bool:
        return False


class Targets(TargetType):
    def open(self, target: Target, options: Options, ctx: RunContext) -> Cluster:
        return _open(target, options, ctx, is_guarded=True)

    def open_to_release(self, target: Target, options: Options, ctx: RunContext) -> Cluster:
        """An owner or a protection is no reason to leave our fence up."""
        return _open(target, options, ctx, is_guarded=False)

    def names(self, options: Options, ctx: RunContext, management: Callable[[], Api], typed: str | None) -> Names:
        """Asks AWS only once a region has been typed."""
        region, slash, _ = (typed or "").partition("/")
        if not slash:
            return []
        client = aws.client_of(settings_for(region, "any", Options()), None, ctx)
        return [(region, str(name)) for name in client.pages("eks", "list_clusters", "clusters")]


def _open(target: Target, options: Options, ctx: RunContext, is_guarded: bool) -> Cluster:
    settings = settings_for(target.region, target.name, options)
    eks = Eks(settings, aws.client_of(settings, None, ctx))
    described = eks.describe()
    if described and is_guarded:
        guards.refuse_if_barred(eks, described, options.keep_control_plane)
        if described["status"] != "DELETING" and not options.keep_control_plane:
            guards.refuse_if_in_a_stack(eks)
    cluster = _existing(target, options, ctx, eks, described) if described else _gone(target, options, ctx, eks)
    eks_of(cluster, eks)
    return cluster


def _existing(target: Target, options: Options, ctx: RunContext, eks: Eks, described: Json) -> Cluster:
    status, cloud = described["status"], CloudSpec(aws=settings_of(described, eks.settings))
    if status in ("DELETING", "FAILED"):
        return _with_trail(Closed(target, options, ctx, cloud, status), _trails(eks))
    if options.workload_gone:
        raise RefusedError(f"--workload-gone was given, but {eks} is {status}; run without it")
    way, is_opted_in = access.way_in(eks, described), described.get("tags", {}).get(signs.AUTO) == "true"
    api = Api(kubeconfig.from_text(way.read, way.origin, ctx=ctx), ctx, way.kubectl)
    try:
        return Living(EksRecord(target, api, cloud, is_opted_in), options)
    except UnreachableError as error:
        raise access.explained(error, eks, described) from None


def _gone(target: Target, options: Options, ctx: RunContext, eks: Eks) -> Cluster:
    trails, settings = _trails(eks), eks.settings
    if len(trails) == 1 and not settings.vpc_id:
        settings = settings.model_copy(update={"vpc_id": trails[0].vpc})
    spec = ClusterSpec(cloud=CloudSpec(aws=settings), control_plane=EKS)
    gone = Gone(target, options, ctx, spec)
    if not trails and options.uid in (None, GONE):
        with suppress(TeardownError):
            living = spelling.near(target.name, map(str, eks.client.pages("eks", "list_clusters", "clusters")))
            gone.guess = spelling.did_you_mean(str(replace(target, name=name)) for name in living)
    return _with_trail(gone, trails)


def _trails(eks: Eks) -> list[trail.Trail]:
    with suppress(DeniedError):  # `cloud` needs the same permission, and names it.
        return trail.read(eks)
    return []


def _with_trail(cluster: Cluster, trails: list[trail.Trail]) -> Cluster:
    assert cluster.spec.cloud
    assert cluster.spec.cloud.aws
    for each in (each for each in trails if each.vpc == cluster.spec.cloud.aws.vpc_id):
        cluster.record.remember({**each.notes, notes.NETWORK: [each.vpc]})
        cluster.was_emptied = True
    return cluster
