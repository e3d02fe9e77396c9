"""When `delete-machine` leaves the drain to Cluster API: where its hooks, labels or rules have a say in it."""

from pydantic import Field

from kube_teardown.errors import RefusedError
from kube_teardown.kube.core import PODS, LabelSelector
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View, field_is
from kube_teardown.machines.identity import Machine
from kube_teardown.systems.cluster_api import clusters
from kube_teardown.systems.cluster_api.clusters import GROUP, VERSIONS, ApiCluster
from kube_teardown.systems.cluster_api.members import CONTROL_PLANE, members
from kube_teardown.systems.cluster_api.providers import hooks
from kube_teardown.targets.cluster import Cluster

LABEL = f"{GROUP}/drain"
NO_DRAIN = f"machine.{GROUP}/exclude-node-draining"


class _Reach(Model):
    selector: LabelSelector = Field(default_factory=LabelSelector)
    cluster_selector: LabelSelector = Field(default_factory=LabelSelector)


class _RuleSpec(Model):
    machines: tuple[_Reach, ...] = ()


class _Rule(Object):
    spec: _RuleSpec = Field(default_factory=_RuleSpec)

    def covers(self, machine: Object, cluster: Object) -> bool:
        reaches = self.spec.machines or (_Reach(),)
        return any(r.selector.matches(machine.labels) and r.cluster_selector.matches(cluster.labels) for r in reaches)


RULES = Kind("MachineDrainRule", GROUP, "machinedrainrules", _Rule, VERSIONS)


class _Status(Model):
    external_managed_control_plane: bool | None = None


class _ControlPlane(Object):
    status: _Status = Field(default_factory=_Status)


_CONTROL_PLANES = Kind("", f"controlplane.{GROUP}", "*", Object)


def why_its_own(cluster: Cluster, view: View, machine: Machine) -> str:
    """Empty if nothing of Cluster API's bears on the drain. Refuses if Cluster API would pass over what does."""
    if not (sign := _sign(cluster, view, machine)):
        return ""
    if not machine.obj.terminating and NO_DRAIN in machine.obj.annotations:
        raise RefusedError(f"{sign}, but Cluster API does not drain a Machine with {NO_DRAIN}; remove one to go on")
    if not machine.obj.terminating and not _drains(cluster, view, sign):
        raise RefusedError(
            f"{sign}, but Cluster API skips its hooks and its drain while the Cluster is being deleted or shows no "
            "control plane; remove that to go on"
        )
    return f"{sign}, so the drain is left to Cluster API"


def _sign(cluster: Cluster, view: View, machine: Machine) -> str:
    assert machine.node
    if hook := next((each for each in hooks(machine.obj) if each.startswith("pre-drain.")), None):
        return f"{machine.obj} has the hook {hook}"
    pods = view.list(cluster.workload, PODS, fields=field_is("spec.nodeName", machine.node.name))
    if pod := next((each for each in pods if LABEL in each.labels), None):
        return f"{pod} has the label {LABEL}"
    with cluster.if_permitted("Cluster API's drain rules", "list", RULES):
        obj, rules = clusters.current(cluster, view), view.list(cluster.management, RULES, machine.obj.namespace)
        return next((f"{rule} covers {machine.obj}" for rule in rules if obj and rule.covers(machine.obj, obj)), "")
    return ""


def _drains(cluster: Cluster, view: View, sign: str) -> bool:
    """Whether Cluster API would drain a worker's Node. Refuses if that cannot be seen."""
    if not (obj := clusters.current(cluster, view)) or obj.terminating:
        return False
    has_machines = any(CONTROL_PLANE in each.labels and not each.terminating for each in members(cluster, view))
    with cluster.if_permitted("whether Cluster API would drain the Node", "list", _CONTROL_PLANES):
        plane = _control_plane(cluster, view, obj)
        if plane and (plane.terminating or plane.status.external_managed_control_plane):
            return not plane.terminating
        return has_machines
    if not has_machines:
        raise RefusedError(
            f"{sign}, but whether Cluster API would drain the Node cannot be told: not allowed to list "
            f"{_CONTROL_PLANES.resource}. Apply deploy/systems/cluster-api-management.yaml"
        )
    return True


def _control_plane(cluster: Cluster, view: View, obj: ApiCluster) -> _ControlPlane | None:
    if not (ref := obj.spec.control_plane_ref) or not (found := find_kind(cluster.management, ref.group, ref.kind)):
        return None
    kind = Kind(found.name, found.group, found.plural, _ControlPlane, found.versions)
    return view.get(cluster.management, kind, ref.name, obj.namespace)
