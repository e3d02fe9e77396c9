"""Cluster API's Cluster object: which one a spec names, and the guards on it."""

from pydantic import Field

from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.spec import ClusterSpec
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Note, Notes
from kube_teardown.targets.signs import refuse_if_signed

GROUP = "cluster.x-k8s.io"
VERSIONS = ("v1beta2", "v1beta1")
PAUSED = f"{GROUP}/paused"
CLUSTER_UID = Note(notes.PREFIX + "cluster-api-uid", 128)
NO_CLUSTER = "none"
"""Pinned in place of a UID, so that a Cluster which takes the name later is not taken for ours."""
SECRET_SUFFIX = "-kubeconfig"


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


CLUSTERS = Kind("Cluster", GROUP, "clusters", ApiCluster, VERSIONS)


def address(ours: Cluster) -> tuple[str, str] | None:
    """The namespace and name of the record's Cluster, if it names one."""
    return address_in(ours.spec, ours.target.name, str(ours.record))


def address_in(spec: ClusterSpec, name: str, origin: str) -> tuple[str, str] | None:
    if spec.machines and spec.machines.type == "cluster-api":
        return spec.machines.namespace or "", spec.machines.cluster_name or name
    if not spec.control_plane or spec.control_plane.type != "cluster-api":
        return None
    if where := owner_of_kubeconfig(spec):
        return where
    raise BadInputError(
        f"{origin} does not say which Cluster API Cluster it is: give it machines of type cluster-api, "
        f"or the Cluster's own Secret NAME{SECRET_SUFFIX}"
    )


def owner_of_kubeconfig(spec: ClusterSpec) -> tuple[str, str] | None:
    """The Cluster for which Cluster API would keep the record's kubeconfig Secret."""
    ref = spec.kubeconfig_secret_ref
    return (ref.namespace, ref.name.removesuffix(SECRET_SUFFIX)) if ref and ref.name.endswith(SECRET_SUFFIX) else None


def guard(ours: Cluster) -> Notes:
    """Refuses for the Cluster's protection or pause. Returns the note that pins the teardown to it."""
    if not (where := address(ours)):
        return {}
    namespace, name = where
    cluster = _checked(ours, ours.management.get(CLUSTERS, name, namespace))
    if cluster or ours.record.noted(CLUSTER_UID):
        return pin(ours, cluster)
    absent = f"the Cluster API Cluster {namespace}/{name}: there was none when the teardown began"
    return {**pin(ours, None), notes.NOT_CHECKED: [absent]}


def pin(ours: Cluster, cluster: ApiCluster | None) -> Notes:
    return {CLUSTER_UID: ours.record.noted(CLUSTER_UID) or [cluster.uid if cluster else NO_CLUSTER]}


def current(ours: Cluster, view: View) -> ApiCluster | None:
    """The Cluster as it is now. It is guarded at every look, so that a protection added during a run stops it."""
    where = address(ours)
    return _checked(ours, view.get(ours.management, CLUSTERS, where[1], where[0])) if where else None


def _checked(ours: Cluster, cluster: ApiCluster | None) -> ApiCluster | None:
    if not cluster:
        return None
    if (pinned := ours.record.noted(CLUSTER_UID)) and cluster.uid not in pinned:
        raise RefusedError(
            f"{cluster} is another than the one that this teardown began on (its UID is {cluster.uid}, "
            f"not {min(pinned)}), and is left alone; `teardown release {ours.target}` lets the old record go"
        )
    refuse_if_signed(cluster)
    if cluster.spec.paused or PAUSED in cluster.annotations:
        sign = "spec.paused" if cluster.spec.paused else f"the annotation {PAUSED}"
        raise RefusedError(f"{cluster} was paused by someone else ({sign}); lift that to go on")
    return cluster
