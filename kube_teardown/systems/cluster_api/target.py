"""The target `cluster-api/NAMESPACE/NAME`. Its record is a ManagedCluster that the run makes."""

from collections.abc import Iterator

from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Object
from kube_teardown.options import NO_CLOUD, Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec, ControlPlaneSpec, KubeconfigRef, MachinesSpec
from kube_teardown.systems.cluster_api.clusters import CLUSTER_UID, CLUSTERS, SECRET_SUFFIX, address_in
from kube_teardown.targets import managed
from kube_teardown.targets.managed import MANAGED_CLUSTERS, ManagedCluster, ManagedRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType, connect


class _Draft(ManagedRecord):
    no_cloud = NO_CLOUD

    def _create(self) -> None:
        if not self.api.version(MANAGED_CLUSTERS):
            raise BadInputError(managed.NOT_INSTALLED)
        super()._create()


class Targets(TargetType):
    draft_kinds = (CLUSTERS,)
    pins = (CLUSTER_UID,)

    def open(self, target: Target, options: Options, ctx: RunContext) -> RecordedCluster:
        return RecordedCluster(_record(target, connect(options, ctx), options.named_cloud), options)

    def drafts(self, api: Api) -> Iterator[ManagedRecord]:
        for cluster in api.list(CLUSTERS.metadata_only):
            yield _draft(Target("cluster-api", cluster.name, cluster.namespace), api, cluster, None)


def _record(target: Target, api: Api, cloud: CloudSpec | None) -> ManagedRecord:
    if len(target.name) > 63:
        raise BadInputError(f"{target} is not a target: a Cluster's name has at most 63 characters")
    if obj := api.get(MANAGED_CLUSTERS, _record_name(target)):
        record = ManagedRecord(target, api, obj)
        if not _names(record, target) or record.spec.control_plane != ControlPlaneSpec(type="cluster-api"):
            raise RefusedError(f"{obj} has the name that {target} needs, but is not its record; it is left alone")
        return record
    if not (cluster := api.get(CLUSTERS, target.name, target.namespace)):
        absent = f"{target} does not exist: {api.transport.host}"
        if not api.version(CLUSTERS):
            raise BadInputError(f"{absent} does not serve Cluster API; check --context")
        raise NoSuchTargetError(f"{absent} has no such Cluster")
    # A second record would know nothing of the first one's protection, choices or Lease.
    if other := next((record for record in managed.Targets().records(api) if _names(record, target)), None):
        raise RefusedError(f"{target} has a record already; use the target {other.target}")
    return _draft(target, api, cluster, cloud)


def _record_name(target: Target) -> str:
    return f"{target.namespace}.{target.name}"


def _draft(target: Target, api: Api, cluster: Object, cloud: CloudSpec | None) -> ManagedRecord:
    spec = ClusterSpec(
        kubeconfig_secret_ref=KubeconfigRef(namespace=target.namespace, name=target.name + SECRET_SUFFIX, key="value"),
        machines=MachinesSpec(type="cluster-api", namespace=target.namespace, cluster_name=target.name),
        cloud=cloud,
        control_plane=ControlPlaneSpec(type="cluster-api"),
    ).model_dump(by_alias=True, exclude_defaults=True)
    draft = {"metadata": {"name": _record_name(target)}, "spec": spec, "servedAs": MANAGED_CLUSTERS}
    return _Draft(target, api, ManagedCluster.model_validate(draft), cluster)


def _names(record: ManagedRecord, target: Target) -> bool:
    try:
        return address_in(record.spec, record.obj.name, str(record)) == (target.namespace, target.name)
    except BadInputError:
        return False
