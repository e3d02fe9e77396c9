"""What a system offers if it runs control planes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from kube_teardown.findings import Finding
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.access import Need
from kube_teardown.kube.view import View
from kube_teardown.spec import ClusterSpec
from kube_teardown.tables import systems
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes


@dataclass(frozen=True)
class WayIn:
    """Where a workload cluster's kubeconfig comes from."""

    origin: str
    """How messages name the kubeconfig."""
    read: Callable[[], str]
    command: str
    """A shell command that prints it, for remedies."""
    addresses: Callable[[], Collection[str]] | None = None
    """The URLs of its server, where `read` would issue new credentials and so is not for merely looking."""

    @property
    def kubectl(self) -> str:
        return kubeconfig.kubectl_with(self.command)


class ControlPlane(ABC):
    """The first nine methods delete the control plane. The next three are asked of a cluster's `host`.

    The rest apply also where only the machines are the system's.
    """

    polls = False
    """Whether it reads something that cannot be watched."""
    leaves_remains = False
    """Whether its end leaves things in the cloud, which is then swept once more."""

    def __init__(
        self,
        cluster: Cluster,
        remark: Callable[[str], None] = lambda _: None,
        kept: Callable[[], list[Finding]] = list,
    ):
        """Must not connect to anything. `kept` looks at what is kept inside the cluster now."""
        self.cluster, self.remark, self.kept = cluster, remark, kept
        self.unchecked: set[str] = set()
        """Lines for `not_checked`, from its looks so far."""

    @abstractmethod
    def find(self, view: View) -> Iterable[Finding]: ...

    def needs(self) -> Iterable[Need]:
        return ()

    def guard(self) -> Notes:
        """Refuses before the first write, or returns what the record must note."""
        return {}

    def depends_on(self, view: View) -> Iterable[Finding]:
        """What goes with the control plane, and whose pause or protection would stop it."""
        return ()

    def ending_instances(self, view: View) -> Iterable[str]:
        """The provider IDs of all machines that would end with the control plane, workers too."""
        return ()

    def guard_cloud(self, view: View) -> None:  # noqa: B027
        """Refuses if what `cloud` would find under the record's cluster name may be another cluster's."""

    def name_in_tags(self) -> str:
        """The name with which its system tags what it owns in the cloud. Empty if it uses none."""
        return ""

    def own_resources(self) -> Iterable[str]:
        """With `leaves_remains`: the ids of what else it made in the cloud, and should remove by itself."""
        return ()

    def workers(self) -> Iterable[Finding]:
        """What `nodes` deletes last, where the system has workers that are no objects of any cluster."""
        return ()

    def wrap_up(self) -> None:  # noqa: B027
        """Called once the control plane and its remains are gone. Never in a plan."""

    def way_in(self) -> WayIn:
        """The kubeconfig that it issues."""
        raise NotImplementedError

    def is_gone(self, view: View) -> bool:
        """Whether the cluster's own object is absent."""
        return False

    def release(self) -> None:  # noqa: B027
        """Takes back what an abandoned teardown wrote on the system's own objects."""

    @classmethod  # noqa: B027
    def check_spec(cls, spec: ClusterSpec, name: str, origin: str) -> None:
        """Raises BadInputError if the spec of the record `name` does not say which of its clusters is meant."""

    def explain_loss(self) -> None:  # noqa: B027
        """Raises a BlockedError with the cause, if the system knows why the workload does not answer."""

    def instances(self, view: View) -> Iterable[str]:
        """The provider IDs of the machines that run the control plane, which `cloud` must leave."""
        return ()

    def guard_machines(self, view: View) -> Notes:
        """Refuses if no machine of this cluster may be deleted now. Returns what pins the cluster."""
        return {}

    def needs_for_machines(self) -> Iterable[Need]:
        return ()


def class_of(type_: str) -> type[ControlPlane]:
    found: type[ControlPlane] = systems.named(type_).part("ControlPlanes")
    return found


def named_in(spec: ClusterSpec) -> list[type[ControlPlane]]:
    """The classes of the systems that the spec names, for its control plane or for its machines."""
    types = dict.fromkeys(part.type for part in (spec.control_plane, spec.machines) if part)
    return [class_of(each) for each in types if each in systems.control_plane_types()]


def of(cluster: Cluster) -> list[ControlPlane]:
    return [each(cluster) for each in named_in(cluster.spec)]


def own(cluster: Cluster) -> ControlPlane | None:
    """The system that `spec.controlPlane` names, whether or not the control plane is to stay."""
    return class_of(plane.type)(cluster) if (plane := cluster.spec.control_plane) else None


def host(cluster: Cluster) -> ControlPlane | None:
    """The system that runs the whole cluster, if any. One that the spec names only for its machines is not it."""
    return class_of(cluster.spec.host)(cluster) if cluster.spec.host else None
