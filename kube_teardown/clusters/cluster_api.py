"""A Cluster API Cluster: the record that we draft for it, and the guards of any record that names one."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from kube_teardown.clusters import managed, notes
from kube_teardown.clusters.managed import MANAGED_CLUSTERS, ManagedCluster, ManagedRecord
from kube_teardown.clusters.notes import Note, Notes
from kube_teardown.clusters.record import Record, refuse_if_signed
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.spec import AwsSpec, CloudSpec, ClusterSpec, ControlPlaneSpec, KubeconfigRef, MachinesSpec

GROUP = "cluster.x-k8s.io"
VERSIONS = ("v1beta2", "v1beta1")
PAUSED = f"{GROUP}/paused"
CLUSTER_UID = Note(notes.PREFIX + "cluster-api-uid", 128)
NO_CLUSTER = "none"
"""Pinned in place of a UID, so that a Cluster which takes the name later is not taken for ours."""
_SECRET_SUFFIX = "-kubeconfig"


class _Workers(Model):
    machine_deployments: tuple[Model, ...] | None = None
    machine_pools: tuple[Model, ...] | None = None


class _Topology(Model):
    workers: _Workers | None = None


class _Endpoint(Model):
    host: str = ""
    port: int = 0


class _Spec(Model):
    paused: bool | None = None
    control_plane_endpoint: _Endpoint = Field(default_factory=_Endpoint)
    control_plane_ref: Reference | None = None
    infrastructure_ref: Reference | None = None
    topology: _Topology | None = None


class ApiCluster(Object):
    spec: _Spec = Field(default_factory=_Spec)

    @property
    def makes_workers(self) -> bool:
        workers = self.spec.topology.workers if self.spec.topology else None
        return bool(workers and (workers.machine_deployments or workers.machine_pools))


CLUSTERS = Kind("Cluster", GROUP, "clusters", ApiCluster, VERSIONS)


def address(record: Record[Any]) -> tuple[str, str] | None:
    """The namespace and name of the record's Cluster, if it names one."""
    return address_in(record.spec, record.obj.name, str(record.obj))


def address_in(spec: ClusterSpec, name: str, origin: str) -> tuple[str, str] | None:
    if spec.machines and spec.machines.type == "cluster-api":
        return spec.machines.namespace or "", spec.machines.cluster_name or name
    if not spec.control_plane or spec.control_plane.type != "cluster-api":
        return None
    if where := owner_of_kubeconfig(spec):
        return where
    raise BadInputError(
        f"{origin} does not say which Cluster API Cluster it is: give it machines of type cluster-api, "
        f"or the Cluster's own Secret NAME{_SECRET_SUFFIX}"
    )


def owner_of_kubeconfig(spec: ClusterSpec) -> tuple[str, str] | None:
    """The Cluster for which Cluster API would keep the record's kubeconfig Secret."""
    ref = spec.kubeconfig_secret_ref
    return (ref.namespace, ref.name.removesuffix(_SECRET_SUFFIX)) if ref and ref.name.endswith(_SECRET_SUFFIX) else None


def guard(record: Record[Any]) -> Notes:
    """Refuses, or returns the pin."""
    if not (where := address(record)):
        return {}
    namespace, name = where
    if cluster := _checked(record, record.api.get(CLUSTERS, name, namespace)):
        return {CLUSTER_UID: [cluster.uid]}
    if record.noted(CLUSTER_UID):
        return {}
    absent = f"the Cluster API Cluster {namespace}/{name}: there was none when the teardown began"
    return {CLUSTER_UID: [NO_CLUSTER], notes.NOT_CHECKED: [absent]}


def current(record: Record[Any], view: View) -> ApiCluster | None:
    """Guarded at every look, so that a protection added during a run stops it."""
    where = address(record)
    return _checked(record, view.get(record.api, CLUSTERS, where[1], where[0])) if where else None


def _checked(record: Record[Any], cluster: ApiCluster | None) -> ApiCluster | None:
    if not cluster:
        return None
    if (pinned := record.noted(CLUSTER_UID)) and cluster.uid not in pinned:
        raise RefusedError(
            f"{cluster} is another than the one that this teardown began on (its UID is {cluster.uid}, "
            f"not {min(pinned)}), and is left alone; `teardown release {record.target}` lets the old record go"
        )
    refuse_if_signed(cluster)
    if cluster.spec.paused or PAUSED in cluster.annotations:
        sign = "spec.paused" if cluster.spec.paused else f"the annotation {PAUSED}"
        raise RefusedError(f"{cluster} was paused by someone else ({sign}); lift that to go on")
    return cluster


class _Draft(ManagedRecord):
    no_cloud = "no --aws-* option was given"

    def _create(self) -> None:
        if not self.api.version(MANAGED_CLUSTERS):
            raise BadInputError(managed.NOT_INSTALLED)
        super()._create()


def open_record(target: Target, api: Api, aws: AwsSpec | None) -> ManagedRecord:
    name = f"{target.namespace}.{target.name}"
    if len(target.name) > 63:
        raise BadInputError(f"{target} is not a target: a Cluster's name has at most 63 characters")
    if obj := api.get(MANAGED_CLUSTERS, name):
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
    if other := next((record for record in managed.records(api) if _names(record, target)), None):
        raise RefusedError(f"{target} has a record already; use the target {other.target}")
    return _draft(target, api, cluster, aws)


def drafts(api: Api) -> Iterator[ManagedRecord]:
    """Each Cluster, as the record that a run would make for it."""
    for cluster in api.list(CLUSTERS.metadata_only):
        yield _draft(Target("cluster-api", cluster.name, cluster.namespace), api, cluster, None)


def _draft(target: Target, api: Api, cluster: Object, aws: AwsSpec | None) -> ManagedRecord:
    spec = _spec(target, aws).model_dump(by_alias=True, exclude_defaults=True)
    draft = {"metadata": {"name": f"{target.namespace}.{target.name}"}, "spec": spec, "servedAs": MANAGED_CLUSTERS}
    return _Draft(target, api, ManagedCluster.model_validate(draft), cluster)


def _names(record: ManagedRecord, target: Target) -> bool:
    try:
        return address(record) == (target.namespace, target.name)
    except BadInputError:
        return False


def _spec(target: Target, aws: AwsSpec | None) -> ClusterSpec:
    return ClusterSpec(
        kubeconfig_secret_ref=KubeconfigRef(namespace=target.namespace, name=target.name + _SECRET_SUFFIX, key="value"),
        machines=MachinesSpec(type="cluster-api", namespace=target.namespace, cluster_name=target.name),
        cloud=CloudSpec(aws=aws) if aws else None,
        control_plane=ControlPlaneSpec(type="cluster-api"),
    )
